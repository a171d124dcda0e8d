"""Decides which of a campaign's keys are due, by comparing with what was last shown."""

from typing import Self

import numpy as np

from streamagg.core import views
from streamagg.core.engine import Engine
from streamagg.core.tables import Array, Arrays, flatten, grown, unflatten
from streamagg.core.views import Row

Due = dict[tuple[str, ...], Row | None]
"""(topic, campaign[, task or worker]) -> the last value due, or None for a tombstone."""

_WORKER_TOLERANCE = 0.01
_LABEL_UNIT = 32  # of a task's outlook, whose high part is its label plus one
_SHOWN = np.dtype([("accuracy", "f8"), ("facts", "i8", 5)])


class Publisher:
    def __init__(self) -> None:
        self.flips = 0  # labels shown as one class and then as another; not part of the state
        self._listed: Array = np.zeros(0, np.bool_)
        self._workers: Array = np.zeros(0, _SHOWN)

    @property
    def tasks(self) -> int:
        return int(np.count_nonzero(self._listed))

    def collect(self, engine: Engine, version: int, limit: int, due: Due) -> None:
        """Add every touched task, up to `limit` that have moved, and the workers that have."""
        self._tasks(engine, version, limit, due)
        self._moved_workers(engine, version, due)
        due["campaigns", engine.name] = views.summary_row(engine, self.tasks, version)

    def forget(self, engine: Engine) -> None:
        """Make every key due, at the usual pace."""
        engine.online.state.task_due[: len(engine.graph.tasks)] = True
        engine.online.state.worker_moved[: len(engine.graph.workers)] = True
        self._workers = np.zeros(0, _SHOWN)

    def _tasks(self, engine: Engine, version: int, limit: int, due: Due) -> None:
        state = engine.online.state
        touched = np.array(sorted(engine.touched), np.int64)
        engine.touched.clear()
        state.task_due[touched] = False
        tasks = np.concatenate([touched, np.flatnonzero(state.task_due)[:limit]])
        state.task_due[tasks] = False
        was, now = (state.tasks[f][tasks] // _LABEL_UNIT for f in ("shown_outlook", "outlook"))
        self.flips += int(np.count_nonzero((was != now) & (was > 0) & (now > 0)))
        for field in ("confidence", "outlook"):
            state.tasks[f"shown_{field}"][tasks] = state.tasks[field][tasks]
        listed, withdrawn = views.presence(engine, tasks)
        self._listed = grown(self._listed, len(engine.graph.tasks))
        self._listed[tasks] = listed
        for row in views.label_rows(engine, tasks[listed], version):
            due["labels", engine.name, row["task"]] = row
        for task in tasks[withdrawn]:
            due["labels", engine.name, engine.graph.tasks.names[task]] = None

    def _moved_workers(self, engine: Engine, version: int, due: Due) -> None:
        state = engine.online.state
        if engine.online.settled:  # the crowd's accuracy moves idle workers too
            state.worker_moved[: len(engine.graph.workers)] = True
        workers = np.flatnonzero(state.worker_moved[1:]) + 1  # anonymous votes are nobody's
        state.worker_moved[workers] = False
        self._workers = grown(self._workers, len(engine.graph.workers))
        shown, now = self._workers[workers], np.zeros(len(workers), _SHOWN)
        rated, counts = views.rate_workers(engine, workers), state.workers[workers]
        now["accuracy"] = rated.accuracy
        now["facts"] = np.column_stack(
            [
                rated.flags,
                counts["answers"],
                counts["gold_answers"],
                counts["gold_right"],
                np.full(len(workers), engine.counts["reclassified"] + 1),
            ]
        )
        moved = (now["facts"] != shown["facts"]).any(axis=1)
        moved |= abs(now["accuracy"] - shown["accuracy"]) > _WORKER_TOLERANCE
        self._workers[workers[moved]] = now[moved]
        for row in views.worker_rows(engine, workers[moved], version):
            due["workers", engine.name, row["worker"]] = row

    def snapshot(self) -> Arrays:
        return flatten({"listed": self._listed, "workers": self._workers})

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        publisher = cls()
        publisher._listed = unflatten(arrays, "listed", publisher._listed.dtype)
        publisher._workers = unflatten(arrays, "workers", _SHOWN)
        return publisher
