"""The online estimator: makes room for the kernels, and reads their results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

from streamagg.engine.kernels import laps, readings, updates
from streamagg.engine.kernels.readings import DESCRIPTION
from streamagg.engine.kernels.state import TOTALS, OnlineState, empty_state, shapes
from streamagg.engine.online.drift import Drift
from streamagg.engine.settings import Settings
from streamagg.engine.tables import Array, Arrays, flatten, resized, roomy, unflatten

_SIZES = {
    name: list(TOTALS.fields or ()).index(name)
    for name in ("rows", "tasks", "workers", "profiles", "columns", "classes")
}
_CHUNK = 64  # changes between two looks at drift alarms
_DRIFTED_ROWS = 20  # about as many answers as it takes to raise an alarm
# Work is counted in rows times classes.
_STEP_WORK = 62_500  # of one step of refinement, which live answers may have to wait for
_RESTART_WORK = 1_000_000  # a campaign that surely converges within this does so in one step
_LIKELIEST = 10


class Online:
    def __init__(self) -> None:
        self.state = empty_state()
        self._drift = Drift()
        self._verdicts = np.empty((4 * _CHUNK, 2))
        self.set_targets(Settings())

    @property
    def totals(self) -> np.void:
        totals: np.void = self.state.totals[0]
        return totals

    @property
    def votes(self) -> Array:
        return self.state.votes[: self.totals["rows"]]

    @property
    def settled(self) -> bool:
        return not self.totals["laps_left"]

    def set_classes(self, ranks: Array) -> None:
        """Take the classes' places by name. Classes can be added, but not removed."""
        self.reserve(classes=len(ranks))
        self.state.rank[: len(ranks)] = ranks
        self.totals["named"], self.totals["classes"] = len(ranks), max(len(ranks), 2)
        laps.unsettle(self.state)

    def set_targets(self, settings: Settings) -> None:
        most = settings.max_answers or np.iinfo(np.int64).max
        self.totals["target"] = settings.target_confidence
        self.totals["min_answers"] = min(settings.min_answers, most)
        self.totals["max_answers"] = most
        updates.summarise_all(self.state)

    def apply(self, changes: Array) -> None:
        """Apply [n, (row, task, worker, code, muted, offset)], one after another."""
        if not len(changes):
            return
        totals, (row, task, worker) = self.totals, changes[:, :3].max(axis=0).tolist()
        totals["rows"] = max(totals["rows"], row + 1)
        totals["workers"] = max(totals["workers"], worker + 1)
        for start in range(0, len(changes), _CHUNK):
            chunk = changes[start : start + _CHUNK]
            self.reserve(tasks=task + 1, spare=len(chunk))
            with self._watching():
                updates.apply(self.state, chunk)

    def pin(self, task: int, gold: int) -> None:
        self.reserve(tasks=task + 1)
        with self._watching():
            updates.pin(self.state, task, gold)

    def revise(self, tasks: Array, posteriors: Array, bases: Array) -> int:
        """Overlay posteriors [n, named classes], and return how many labels changed."""
        padded = np.zeros((len(tasks), self.totals["classes"]), np.float32)
        padded[:, : posteriors.shape[1]] = posteriors
        self.reserve(tasks=int(tasks.max(initial=-1)) + 1)
        with self._watching():
            return updates.revise(self.state, tasks, padded, bases)

    def refine(self, steps: int = 16) -> None:
        """Take some bounded steps toward convergence."""
        classes, size = int(self.totals["classes"]), self.totals["rows"] + self.totals["tasks"]
        work = steps * _STEP_WORK // classes
        if not self.settled and size * (2 * laps.IDLE_LAPS + 2) <= _RESTART_WORK // classes:
            work = _RESTART_WORK // classes
            laps.restart(self.state)  # it can afford to forget its order of arrival
        with self._watching():
            laps.refine(self.state, work, work)

    def describe(self, tasks: Array) -> tuple[Array, Array, Array]:
        """The tasks' `DESCRIPTION`s, their ten likeliest classes, and those classes' chances."""
        shape = len(tasks), min(self.totals["named"], _LIKELIEST)
        found = np.empty(len(tasks), DESCRIPTION), np.empty(shape, np.int16), np.empty(shape)
        readings.describe(self.state, tasks, *found)
        return found

    def overlays(self, tasks: Array) -> Array:
        """The revised posteriors [n, classes]."""
        found = np.empty((len(tasks), self.totals["classes"]))
        readings.overlays(self.state, tasks, found)
        return found

    def share(self, task: int) -> Array:
        """What the task adds to its workers' counts by class, in fixed point."""
        found = np.zeros(self.totals["classes"])
        readings.share(self.state, task, found)
        return found

    def columns(self, profiles: Array, labels: Array) -> Array:
        """Each profile's votes for a label, by true class and in fixed point: [n, classes]."""
        found = np.empty((len(profiles), self.totals["classes"]))
        readings.columns(self.state, profiles.astype(np.int64), labels.astype(np.int64), found)
        return found

    def rows_of(self, worker: int) -> Array:
        self.reserve(workers=worker + 1)
        following, row = self.state.votes["next_by_worker"], self.state.workers["last_row"][worker]
        rows = []
        while row:
            rows.append(row)
            row = following[row]
        return np.array(rows[::-1], np.int64)

    def reserve(self, spare: int = 0, **sizes: int) -> None:
        """Make room for these sizes, and for `spare` more profiles and columns."""
        need = self._sizes()
        need["profiles"] += spare
        need["columns"] += spare
        for name, size in sizes.items():
            need[name] = max(size, need[name])
        s = self.state
        have = [
            len(array) for array in (s.votes, s.tasks, s.workers, s.profiles, s.columns, s.rank)
        ]
        room = list(map(roomy, need.values(), have))
        if room != have:
            for name, shape in shapes(*room).items():  # one by one, so that each old one is freed
                self.state = s = s._replace(**{name: resized(getattr(s, name), shape)})

    def _sizes(self) -> dict[str, int]:
        totals = self.totals.item()
        return {name: totals[place] for name, place in _SIZES.items()}

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Pass the kernel's verdicts to drift detection, and act on its alarms."""
        if self.state.verdicts is not self._verdicts:
            self.state = self.state._replace(verdicts=self._verdicts)
        yield
        verdicts, self.totals["verdicts"] = self._verdicts[: self.totals["verdicts"]], 0
        for worker in self._drift.update(verdicts):
            self.reserve(spare=_DRIFTED_ROWS)
            updates.split(self.state, worker, _DRIFTED_ROWS)

    def snapshot(self, tasks: int, workers: int) -> Arrays:
        sizes = {**self._sizes(), "tasks": tasks, "workers": workers}
        self.reserve(**sizes)
        tables = {
            name: getattr(self.state, name)[tuple(slice(size) for size in shape)]
            for name, shape in shapes(**sizes).items()
        }
        drift = np.array(self._drift.state(), np.float64)
        return flatten({**tables, "totals": self.state.totals, "drift": drift})

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        online = cls()
        stored = {
            name: unflatten(arrays, name, array.dtype)
            for name, array in online.state._asdict().items()
            if name != "verdicts"
        }
        online.state = OnlineState(**stored, verdicts=online._verdicts)
        online._drift = Drift(arrays["drift"].tolist())
        return online
