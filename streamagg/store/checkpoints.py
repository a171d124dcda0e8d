"""Reads a campaign out of a checkpoint."""

from streamagg.contract.errors import CorruptError, FormatError
from streamagg.engine.partition import LiveCampaign
from streamagg.store.store import Manifest, Store

FORMAT = 1


def load_campaign(store: Store, manifest: Manifest, name: str) -> LiveCampaign:
    """Blocks. Raises StoreError, CorruptError, or FormatError if a newer streamagg wrote it."""
    check_format(manifest)
    meta, arrays = store.load_blob(manifest, name)
    try:
        return LiveCampaign.restore(meta, arrays)
    except KeyError as error:
        raise CorruptError(f"the blob of {name!r:.80} lacks {error}") from None


def check_format(manifest: Manifest) -> None:
    """Raises FormatError if a newer streamagg wrote the checkpoint."""
    found = manifest.meta.get("format")
    if found != FORMAT:
        raise FormatError(f"checkpoint format {found!r} needs a newer streamagg")
