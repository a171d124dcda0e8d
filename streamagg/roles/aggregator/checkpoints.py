"""Saves a partition's state, and loads it."""

import hashlib
import logging
import platform
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import version

from streamagg.contract.errors import CorruptError
from streamagg.engine.partition import LiveCampaign, Partition
from streamagg.engine.version import OUTPUT_VERSION
from streamagg.journal.policy import Policy
from streamagg.log.background import in_background
from streamagg.roles.aggregator.gauges import CampaignGauges, gauges_of
from streamagg.store.checkpoints import PartitionMeta, check_format, load_campaign, pack_campaign
from streamagg.store.store import Manifest, Store, StoreError

_MOST_AT_ONCE = 8
_CAMPAIGNS_PER_THREAD = 10
_logger = logging.getLogger(__name__)


@cache
def fingerprint() -> str:
    """Differs wherever the same journal might give different numbers."""
    libraries = [version(name) for name in ("numba", "numpy", "river")]
    parts = [OUTPUT_VERSION, platform.machine(), platform.libc_ver(), libraries]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass
class Restored:
    state: Partition
    manifest: Manifest | None = None
    build: str | None = None  # what published its outputs, if that is known
    gauges: dict[str, CampaignGauges] = field(default_factory=dict)


class Checkpoints:
    """The checkpoints of one partition. A manifest's offset is the next one to apply."""

    def __init__(self, store: Store, journal: str, partition: int) -> None:
        self._store = store
        self._journal = journal
        self._partition = partition
        self.cancelled = threading.Event()

    def restore(self, committed: int, policy: Policy, room: int) -> Restored:
        """The newest valid state at or below `committed`, or an empty one. Blocks.

        Campaigns that do not fit in `room` bytes are left evicted.
        """
        try:
            self._store.discard_after(self._journal, self._partition, committed)
            for manifest in self._store.manifests(self._journal, self._partition, committed):
                try:
                    return self._read(manifest, policy, room)
                except CorruptError as error:
                    _logger.warning("skipping a checkpoint: %s", error)
        except StoreError as error:
            _logger.warning("replaying journal partition %d whole: %s", self._partition, error)
        return Restored(Partition(policy))

    def load(self, manifest: Manifest, names: list[str]) -> dict[str, LiveCampaign]:
        """Blocks, and raises what the store does."""
        return dict(self._load(manifest, names))

    def prepare(
        self,
        state: Partition,
        offset: int,
        build: str | None,
        latest: Manifest | None,
        changed: Collection[str],
    ) -> Callable[[], Manifest]:
        """Copy the state now, and return what writes it. `offset` must already be committed."""
        blobs = {name: pack_campaign(state.campaigns[name]) for name in changed}
        meta = PartitionMeta(build, sorted(state.evicted)).stored()
        where = self._journal, self._partition, offset
        unchanged = latest.blobs if latest else {}
        return partial(self._store.save_checkpoint, *where, meta, blobs, unchanged)

    def _read(self, manifest: Manifest, policy: Policy, room: int) -> Restored:
        meta = check_format(manifest)
        evicted = set(meta.evicted)
        restored = Restored(Partition(policy), manifest, meta.fingerprint)
        # Evicted ones are read too: a damaged blob must rule out its checkpoint now.
        for name, campaign in self._load(manifest, list(manifest.blobs)):
            gauges = gauges_of(campaign)
            restored.gauges[name] = gauges
            restored.state.admit(name, campaign)
            if name in evicted or gauges.size > room:
                restored.state.evict(name)
            else:
                room -= gauges.size
        return restored

    def _load(self, manifest: Manifest, names: list[str]) -> Iterator[tuple[str, LiveCampaign]]:
        # Many campaigns are small ones, whose time goes on round trips. A few may be huge.
        width = min(1 + len(names) // _CAMPAIGNS_PER_THREAD, _MOST_AT_ONCE)
        load = partial(load_campaign, self._store, manifest)
        for start in range(0, len(names), width):
            if self.cancelled.is_set():
                raise CancelledError
            batch = names[start : start + width]
            loading = {name: in_background(partial(load, name)) for name in batch}
            for name, future in loading.items():
                yield name, future.result()
