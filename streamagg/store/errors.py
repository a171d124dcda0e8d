"""How the store fails."""

from collections.abc import Iterable

from streamagg.contract.errors import StreamaggError


class StoreError(StreamaggError):
    """The store cannot be reached, read or written."""


class StoreFullError(StoreError):
    """The store's disk has no room."""


class MissingBlobError(StoreError):
    """The blobs of `campaigns`, which a new checkpoint would reuse, are gone. Save them afresh."""

    def __init__(self, message: str, campaigns: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.campaigns = frozenset(campaigns)
