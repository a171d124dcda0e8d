"""Decides which of a campaign's keys are due, by comparing with what was last shown."""

from typing import Self

import numpy as np

from streamagg.engine.campaign import Engine
from streamagg.engine.kernels import readings
from streamagg.engine.kernels.state import LABEL_UNIT
from streamagg.engine.online.reliability import Reliability
from streamagg.engine.publishing import views
from streamagg.engine.publishing.due import Due
from streamagg.engine.tables import Array, Arrays, flatten, grown, unflatten

_WORKER_TOLERANCE = 0.01
_SHOWN = np.dtype([("accuracy", "f8"), ("facts", "i4", 5)])


class Publisher:
    def __init__(self) -> None:
        self.flips = 0  # labels shown as one class and then as another; not part of the state
        self.tasks = 0  # those that have a label record
        self._listed: Array = np.zeros(0, np.bool_)
        self._workers: Array = np.zeros(0, _SHOWN)

    def collect(self, engine: Engine, version: int, limit: int, due: Due | None) -> None:
        """Add every touched task, up to `limit` that have moved, and the workers that have.

        With no `due` they are only noted as shown, which is all that a replay needs.
        """
        tasks, (workers, rated) = self._tasks(engine, limit), self._moved_workers(engine)
        if due is not None:
            due.add(
                views.Labels(engine, tasks, version, withdrawn=~self._listed[tasks]),
                views.Workers(engine, workers, version, rated),
                views.summary_row(engine, self.tasks, version),
            )

    def forget(self, engine: Engine) -> None:
        """Make every key due, at the usual pace."""
        engine.online.state.task_due[: len(engine.graph.tasks)] = True
        engine.online.state.worker_moved[: len(engine.graph.workers)] = True
        self._workers = np.zeros(0, _SHOWN)

    def _tasks(self, engine: Engine, limit: int) -> Array:
        state, touched = engine.online.state, engine.take_touched()
        state.task_due[touched] = False
        moved = np.empty(limit, np.int64)
        moved = moved[: readings.first_set(state.task_due, moved)]
        state.task_due[moved] = False
        tasks = np.concatenate([touched, moved])
        was, now = (state.tasks[f][tasks] // LABEL_UNIT for f in ("shown_outlook", "outlook"))
        self.flips += int(np.count_nonzero((was != now) & (was > 0) & (now > 0)))
        for field in ("confidence", "outlook"):
            state.tasks[f"shown_{field}"][tasks] = state.tasks[field][tasks]
        listed, withdrawn = views.presence(engine, tasks)
        self._listed = grown(self._listed, len(engine.graph.tasks))
        self.tasks += int(np.count_nonzero(listed) - np.count_nonzero(self._listed[tasks]))
        self._listed[tasks] = listed
        due: Array = tasks[listed | withdrawn]
        return due

    def _moved_workers(self, engine: Engine) -> tuple[Array, Reliability]:
        state = engine.online.state
        if engine.online.settled:  # the crowd's accuracy moves idle workers too
            state.worker_moved[: len(engine.graph.workers)] = True
        workers = np.flatnonzero(state.worker_moved[1:]) + 1  # anonymous votes are nobody's
        state.worker_moved[workers] = False
        self._workers = grown(self._workers, len(engine.graph.workers))
        rated, counts = views.rate_workers(engine, workers), state.workers[workers]
        facts = np.empty((len(workers), 5), np.int32)
        facts[:, 0], facts[:, 4] = rated.flags, engine.counts["reclassified"] + 1
        for column, field in enumerate(("answers", "gold_answers", "gold_right"), 1):
            facts[:, column] = counts[field]
        shown_facts, shown_accuracy = self._workers["facts"], self._workers["accuracy"]
        moved = (facts != shown_facts[workers]).any(axis=1)
        moved |= abs(rated.accuracy - shown_accuracy[workers]) > _WORKER_TOLERANCE
        workers, rated = workers[moved], Reliability(*(column[moved] for column in rated))
        shown_facts[workers], shown_accuracy[workers] = facts[moved], rated.accuracy
        return workers, rated

    def snapshot(self) -> Arrays:
        return flatten({"listed": self._listed, "workers": self._workers})

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        publisher = cls()
        publisher._listed = unflatten(arrays, "listed", publisher._listed.dtype)
        publisher._workers = unflatten(arrays, "workers", _SHOWN)
        publisher.tasks = int(np.count_nonzero(publisher._listed))
        return publisher
