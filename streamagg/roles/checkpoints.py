"""Saves a partition's state in the background, and restores it."""

import hashlib
import logging
import platform
from concurrent.futures import Executor, Future
from functools import cache
from importlib.metadata import version
from pathlib import Path

from streamagg import core
from streamagg.core.partition import LiveCampaign, Partition
from streamagg.errors import CorruptError, FormatError
from streamagg.store.blob import pack
from streamagg.store.store import Manifest, Store, StoreError

FORMAT = 1
_logger = logging.getLogger(__name__)


@cache
def fingerprint() -> str:
    """Differs wherever the same journal might give different numbers."""
    digest = hashlib.sha256()
    for source in sorted(Path(core.__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    libraries = [version(name) for name in ("numba", "numpy", "river")]
    digest.update(repr([platform.machine(), platform.libc_ver(), libraries]).encode())
    return digest.hexdigest()[:16]


def load_campaign(store: Store, manifest: Manifest, name: str) -> LiveCampaign:
    _check_format(manifest)
    return LiveCampaign.restore(*store.load_blob(manifest, name))


def _check_format(manifest: Manifest) -> None:
    if (found := manifest.meta.get("format")) != FORMAT:
        raise FormatError(f"checkpoint format {found!r} needs a newer streamagg")


class Checkpoints:
    """The checkpoints of one partition. A manifest's offset is the next one to apply."""

    def __init__(self, store: Store, journal: str, partition: int, executor: Executor) -> None:
        self.latest: Manifest | None = None
        self.saving: Future[Manifest] | None = None
        self._store, self._journal, self._partition = store, journal, partition
        self._executor = executor

    @property
    def offset(self) -> int:
        return self.latest.offset if self.latest else 0

    def restore(self, committed: int) -> Partition:
        """The newest valid state at or below `committed`, or an empty one to replay into."""
        try:
            for manifest in self._store.manifests(self._journal, self._partition, committed):
                try:
                    _check_format(manifest)
                    loaded = {n: load_campaign(self._store, manifest, n) for n in manifest.blobs}
                except CorruptError as error:
                    _logger.warning("skipping a checkpoint: %s", error)
                else:
                    self.latest = manifest
                    return Partition(loaded)
        except StoreError as error:
            _logger.warning("replaying journal partition %d whole: %s", self._partition, error)
        return Partition()

    def same_build(self) -> bool:
        return self.latest is not None and self.latest.meta["fingerprint"] == fingerprint()

    def begin(self, state: Partition, offset: int) -> None:
        """Copy the state now and write it later. `offset` must already be committed."""
        unchanged = self.latest.blobs if self.latest else {}
        blobs = {
            name: pack(*campaign.snapshot())
            for name, campaign in state.campaigns.items()
            if name in state.changed or name not in unchanged
        }
        state.changed.clear()
        meta = {"format": FORMAT, "fingerprint": fingerprint()}
        where = self._journal, self._partition, offset
        self.saving = self._executor.submit(
            self._store.save_checkpoint, *where, meta, blobs, unchanged
        )

    def finish(self, timeout: float | None = None) -> bool:
        """Wait for the save in progress, and say whether it worked."""
        assert self.saving is not None
        saving, self.saving = self.saving, None
        try:
            self.latest = saving.result(timeout)
        except (StoreError, TimeoutError) as error:
            _logger.warning("no checkpoint of partition %d: %s", self._partition, error)
            self.latest = None  # the store may have lost anything, so the next one is whole
        return self.latest is not None
