"""Moves a partition's campaigns between memory and the store, and never waits for the store."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait

from streamagg.background import in_background
from streamagg.core.footprint import footprint
from streamagg.core.partition import LiveCampaign
from streamagg.errors import CorruptError
from streamagg.roles.checkpoints import Checkpoints, Restored
from streamagg.roles.figures import Figures, figures_of
from streamagg.roles.metrics import Metrics
from streamagg.store.store import Manifest, MissingBlobError, StoreError

_RETRY_SECONDS = 5.0
_logger = logging.getLogger(__name__)


class StateLostError(Exception):
    """An evicted campaign cannot be had from the store. Only the journal can bring it back."""


class Keeper:
    def __init__(self, checkpoints: Checkpoints, restored: Restored, metrics: Metrics) -> None:
        self.state = restored.state
        self._checkpoints, self._metrics = checkpoints, metrics
        self._latest, self._figures = restored.manifest, restored.figures
        self._sizes = {name: footprint(c.engine) for name, c in self.state.campaigns.items()}
        self.size = sum(self._sizes.values())
        self._saved_at = time.monotonic()  # when the last save began, or ended
        self._used_at = dict.fromkeys(self.state.campaigns, self._saved_at)
        self._unsaved: set[str] = set()
        self._unshown: set[str] = set()
        self._failed = False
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

    def fetch(self, names: list[str]) -> bool:
        """Start to load evicted campaigns, and say whether they are in memory yet."""
        if self._loading is None:
            latest = self._latest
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
            self._use(name)
        return True

    def evict(self, idle_seconds: float, but: str | None) -> None:
        """Drop the idle campaigns that the latest checkpoint holds as they are."""
        if self._saving or self._loading:
            return
        before, kept = time.monotonic() - idle_seconds, self._unsaved | {but}
        self.figures()
        for name, used_at in list(self._used_at.items()):
            if used_at <= before and name not in kept and self.state.idle(name):
                self.state.evict(name)
                self.size -= self._sizes.pop(name)
                del self._used_at[name]

    def due(self, every: float) -> bool:
        return time.monotonic() - self._saved_at >= (_RETRY_SECONDS if self._failed else every)

    def save(self, offset: int, build: str | None) -> None:
        """Begin a checkpoint, unless one is under way or nothing is new."""
        if self._saving is None and offset > self.offset:
            self._saved_at = time.monotonic()
            write = self._checkpoints.prepare(
                self.state, offset, build, self._latest, self._unsaved
            )
            self._saving, self._unsaved = in_background(write), set()

    def finish(self, timeout: float) -> None:
        """Take note of the end of the checkpoint under way, if it comes in time."""
        if self._saving is None or not wait([self._saving], timeout).done:
            return
        saving, self._saving = self._saving, None
        began, self._saved_at = self._saved_at, time.monotonic()
        try:
            self._latest, self._failed = saving.result(), False
        except StoreError as error:
            _logger.warning("a checkpoint failed: %s", error)
            self._metrics.checkpoints.labels("failed").inc()
            # The store may have lost anything, so the next one reuses no more than it must.
            self._unsaved = set(self.state.campaigns)
            self._failed = True
            if isinstance(error, MissingBlobError) and error.campaigns & self.state.evicted:
                raise StateLostError(error) from error
        else:
            self._metrics.checkpoints.labels("saved").inc()
            self._metrics.checkpoint_seconds.observe(self._saved_at - began)

    def _use(self, name: str) -> None:
        size = footprint(self.state.campaigns[name].engine)
        self.size += size - self._sizes.get(name, 0)
        self._sizes[name], self._used_at[name] = size, time.monotonic()
