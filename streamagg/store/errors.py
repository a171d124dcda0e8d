"""How the store fails."""

from streamagg.errors import StreamaggError


class StoreError(StreamaggError):
    """The store cannot be reached, read or written."""


class MissingBlobError(StoreError):
    """A blob that a new checkpoint would reuse is gone. Save every campaign afresh."""
