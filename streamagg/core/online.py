"""The online estimator: makes room for the kernel, and reads its results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

from streamagg.core import online_kernel as kernel
from streamagg.core.drift import Drift
from streamagg.core.online_state import OnlineState, empty_state, shapes
from streamagg.core.settings import Settings
from streamagg.core.tables import Array, Arrays, flatten, grown, unflatten

_SIZES = ("rows", "tasks", "workers", "profiles", "columns", "classes")
_CHUNK = 64  # changes between two looks at drift alarms
_DRIFTED_ROWS = 20  # about as many answers as it takes to raise an alarm
_IDLE_WORK = 1_000_000  # rows times classes in one step of refinement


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
        kernel.unsettle(self.state)

    def set_targets(self, settings: Settings) -> None:
        most = settings.max_answers or np.iinfo(np.int64).max
        self.totals["target"] = settings.target_confidence
        self.totals["min_answers"] = min(settings.min_answers, most)
        self.totals["max_answers"] = most
        kernel.summarise_all(self.state)

    def apply(self, changes: Array) -> None:
        """Apply [n, (row, task, worker, code, muted, offset)], one after another."""
        for start in range(0, len(changes), _CHUNK):
            chunk = changes[start : start + _CHUNK]
            row, task, worker = chunk[:, :3].max(axis=0).tolist()
            self.totals["rows"] = max(self.totals["rows"], row + 1)
            self.totals["workers"] = max(self.totals["workers"], worker + 1)
            self.reserve(tasks=task + 1, spare=len(chunk))
            with self._watching():
                kernel.apply(self.state, chunk)

    def pin(self, task: int, gold: int) -> None:
        self.reserve(tasks=task + 1)
        with self._watching():
            kernel.pin(self.state, task, gold)

    def revise(self, tasks: Array, posteriors: Array, bases: Array) -> int:
        """Overlay posteriors [n, named classes], and return how many labels changed."""
        padded = np.zeros((len(tasks), self.totals["classes"]), np.float32)
        padded[:, : posteriors.shape[1]] = posteriors
        self.reserve(tasks=int(tasks.max(initial=-1)) + 1)
        with self._watching():
            return kernel.revise(self.state, tasks, padded, bases)

    def refine(self) -> None:
        """Take one bounded step toward convergence."""
        work = _IDLE_WORK // int(self.totals["classes"])
        size = self.totals["rows"] + self.totals["tasks"]
        if not self.settled and size * (2 * kernel.IDLE_LAPS + 2) <= work:
            # It converges within this step, so it can afford to forget its order of arrival.
            kernel.restart(self.state)
        with self._watching():
            kernel.refine(self.state, work, work)

    def describe(self, tasks: Array) -> tuple[Array, Array]:
        """The tasks' posteriors [n, named classes], and their majority classes or -1."""
        posteriors = np.empty((len(tasks), self.totals["classes"]))
        majority = np.empty(len(tasks), np.int64)
        kernel.describe(self.state, tasks, posteriors, majority)
        return posteriors[:, : self.totals["named"]], majority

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
        need.update({name: max(size, need[name]) for name, size in sizes.items()})
        s = self.state
        have = (s.votes, s.tasks, s.workers, s.profiles, s.columns, s.rank)
        if any(size > len(array) for size, array in zip(need.values(), have, strict=True)):
            self.state = s._replace(
                **{name: grown(getattr(s, name), *shape) for name, shape in shapes(**need).items()}
            )

    def _sizes(self) -> dict[str, int]:
        totals = self.totals
        return {name: int(totals[name]) for name in _SIZES}

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Pass the kernel's verdicts to drift detection, and act on its alarms."""
        if self.state.verdicts is not self._verdicts:
            self.state = self.state._replace(verdicts=self._verdicts)
        yield
        verdicts, self.totals["verdicts"] = self._verdicts[: self.totals["verdicts"]], 0
        for worker in self._drift.update(verdicts):
            self.reserve(spare=_DRIFTED_ROWS)
            kernel.split(self.state, worker, _DRIFTED_ROWS)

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
