"""Moves a partition's campaigns between memory and the store, and never waits for the store."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from itertools import islice

from streamagg.contract.errors import CorruptError
from streamagg.engine.footprint import footprint
from streamagg.engine.partition import LiveCampaign
from streamagg.log.background import in_background
from streamagg.roles.aggregator.checkpoints import Checkpoints, Restored
from streamagg.roles.aggregator.gauges import Figures, figures_of
from streamagg.roles.runtime.metrics import Metrics
from streamagg.store.store import Manifest, MissingBlobError, StoreError

_RETRY_SECONDS = 5.0
_COPY_SHARE = 0.1  # of the time, at most, goes to copying state, during which nothing is published
_PORTION_CAMPAIGNS, _PORTION_BYTES = 50, 64 << 20
_logger = logging.getLogger(__name__)


class StateLostError(Exception):
    """An evicted campaign cannot be had from the store. Only the journal can bring it back."""


class Keeper:
    def __init__(self, checkpoints: Checkpoints, restored: Restored, metrics: Metrics) -> None:
        self.state = restored.state
        self._checkpoints, self._metrics = checkpoints, metrics
        self._latest, self._figures = restored.manifest, restored.figures
        self._sizes = {name: figures.size for name, figures in self._figures.items()}
        self.size = sum(self._sizes[name] for name in self.state.campaigns)  # of those in memory
        self._saved_at = time.monotonic()  # when the last save began, or ended
        self._used_at = dict.fromkeys(self.state.campaigns, self._saved_at)
        self._unsaved: set[str] = set()
        self._unshown: set[str] = set()
        self._being_saved: set[str] = set()
        self._failed = False
        self._pause = 0.0  # the least time until the next save
        self._saving: Future[Manifest] | None = None
        self._loading: Future[dict[str, LiveCampaign]] | None = None

    @property
    def offset(self) -> int:
        """Of the latest checkpoint."""
        return self._latest.offset if self._latest else 0

    def size_of(self, name: str) -> int:
        return self._sizes.get(name, 0)

    def note(self, changed: Iterable[str]) -> None:
        for name in changed:
            self._unsaved.add(name)
            self._unshown.add(name)
            self._use(name)

    def figures(self) -> dict[str, Figures]:
        while self._unshown:
            name = self._unshown.pop()
            self._figures[name] = figures_of(self.state.campaigns[name])
        return self._figures

    def portion(self, names: Iterable[str]) -> list[str]:
        """The first of some campaigns: as many as one step can load and publish."""
        taken, size = [], 0
        for name in islice(names, _PORTION_CAMPAIGNS):
            taken.append(name)
            if (size := size + self._sizes[name]) >= _PORTION_BYTES:
                break
        return taken

    def fetch(self, needed: list[str], coming: Iterable[str]) -> bool:
        """Start to load evicted campaigns, and say whether they are in memory yet."""
        if self._loading is None:
            ahead = self.portion(name for name in coming if name in self.state.evicted)
            latest, names = self._latest, dict.fromkeys([*needed, *ahead])
            assert latest is not None
            self._loading = in_background(lambda: self._checkpoints.load(latest, names))
        if not self._loading.done():
            return False
        loading, self._loading = self._loading, None
        try:
            loaded = loading.result()
        except (StoreError, CorruptError) as error:
            raise StateLostError(error) from error
        for name, campaign in loaded.items():
            self.state.admit(name, campaign)
            self.size += self._sizes[name]
            self._use(name)
        return True

    def evictable(self) -> list[tuple[float, str]]:
        """The campaigns that the latest checkpoint holds as they are, with their last use."""
        if self._loading:
            return []
        kept = self._unsaved | self._being_saved
        return [(used_at, name) for name, used_at in self._used_at.items() if name not in kept]

    def evict(self, name: str) -> None:
        self.figures()
        self.state.evict(name)
        self.size -= self._sizes[name]
        del self._used_at[name]

    def due(self, every: float) -> bool:
        pause = max(_RETRY_SECONDS if self._failed else every, self._pause)
        return time.monotonic() - self._saved_at >= pause

    def save(self, offset: int, build: str | None) -> None:
        """Begin a checkpoint, unless one is under way or nothing is new."""
        if self._saving is None and offset > self.offset:
            self._saved_at = time.monotonic()
            self._being_saved, self._unsaved = self._unsaved, set()
            self._saving = in_background(
                self._checkpoints.prepare(
                    self.state, offset, build, self._latest, self._being_saved
                )
            )
            self._pause = (time.monotonic() - self._saved_at) / _COPY_SHARE

    def finish(self, timeout: float) -> None:
        """Take note of the end of the checkpoint under way, if it comes in time."""
        if self._saving is None or not wait([self._saving], timeout).done:
            return
        saving, self._saving = self._saving, None
        names, self._being_saved = self._being_saved, set()
        began, self._saved_at = self._saved_at, time.monotonic()
        try:
            self._latest, self._failed = saving.result(), False
        except StoreError as error:
            _logger.warning("a checkpoint failed: %s", error)
            self._metrics.checkpoints.labels("failed").inc()
            missing = error.campaigns if isinstance(error, MissingBlobError) else frozenset()
            if missing & self.state.evicted:
                raise StateLostError(error) from error
            self._unsaved |= names | missing
            self._failed = True
        else:
            self._metrics.checkpoints.labels("saved").inc()
            self._metrics.checkpoint_seconds.observe(self._saved_at - began)

    def _use(self, name: str) -> None:
        size = footprint(self.state.campaigns[name].engine)
        self.size += size - self._sizes.get(name, 0)
        self._sizes[name], self._used_at[name] = size, time.monotonic()
