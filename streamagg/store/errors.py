"""How the store fails."""

from collections.abc import Collection, Iterable

from streamagg.contract.errors import FormatError, StreamaggError


class StoreError(StreamaggError):
    """The store cannot be reached, read or written."""


class StoreFullError(StoreError):
    """The store's disk has no room."""


class MissingBlobError(StoreError):
    """The blobs of `campaigns`, which a new checkpoint would reuse, are gone. Save them afresh."""

    def __init__(self, message: str, campaigns: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.campaigns = frozenset(campaigns)


def refuse_unknown(what: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raises `FormatError`: whatever was passed over would be missing from the next save."""
    for name in names:
        if name not in known:
            raise FormatError(f"{what} {name!r:.80} needs a newer streamagg")
