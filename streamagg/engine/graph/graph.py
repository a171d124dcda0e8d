"""The labeling graph: every answer that could still count, in compact arrays."""

from typing import Self

import numpy as np

from streamagg.engine.graph.names import Names
from streamagg.engine.kernels import graph as kernel
from streamagg.engine.kernels.codes import ABSENT
from streamagg.engine.kernels.graph import GraphState
from streamagg.engine.tables import Array, Arrays, flatten, grown, nest, unflatten, unnest

_LOAD = 0.6  # of the hash table, at most
_NAMED = ("tasks", "workers", "ids")

Changes = Array
"""[n, (row, label)]: what each changed row now says, in order. A label may be ABSENT or SKIP."""


class Graph:
    """Resolves repeats, edits and retractions. Knows labels as numbers, and nothing of classes."""

    def __init__(self) -> None:
        self.tasks = Names()
        self.workers = Names("")  # ANONYMOUS
        self.ids = Names("")  # NO_ID
        self._state = GraphState(
            sizes=np.array([(1, 0)], kernel.SIZES),
            rows=np.zeros(1, kernel.ROW),
            tasks=np.zeros(0, kernel.TASK),
            ids=np.zeros(1, kernel.ID),
            slots=np.zeros(16, np.int32),
        )

    @property
    def rows(self) -> Array:
        return self._state.rows[: self._state.sizes["rows"][0]]

    def add(self, answers: Array) -> Changes:
        """Add answers [n, (time, origin, task, worker, label, id)]."""
        self._reserve(len(answers))
        changes = np.empty((4 * len(answers), 2), np.int64)
        return changes[: kernel.add(self._state, answers, changes)]

    def kill(self, answer_id: int) -> Changes:
        """Retract an id on every task, now and later."""
        self._reserve(0)
        self._state.ids["dead"][answer_id] = True
        return self._reconsider(self._state.ids["first_row"][answer_id], "next_with_id")

    def wipe(self, task: int, time: int, origin: int) -> Changes:
        """Retract every answer to a task that is earlier than this."""
        self._reserve(0)
        record = self._state.tasks[task]
        if not record["wiped"] or (time, origin) > (record["wipe_time"], record["wipe_origin"]):
            record["wiped"], record["wipe_time"], record["wipe_origin"] = True, time, origin
        return self._reconsider(record["first_row"], "next_in_task")

    def mention(self, task: int, time: int, origin: int) -> None:
        """Note that something other than an answer shows the task to exist."""
        self._reserve(0)
        kernel.mention(self._state.tasks[task], time, origin)

    def presence(self, tasks: Array) -> tuple[Array, Array]:
        """Whether each task was mentioned since it was last wiped, and whether it ever was."""
        t = self._state.tasks.take(tasks)
        later = (t["last_time"] > t["wipe_time"]) | (
            (t["last_time"] == t["wipe_time"]) & (t["last_origin"] > t["wipe_origin"])
        )
        return t["mentioned"] & (later | ~t["wiped"]), t["wiped"]

    def labels(self, rows: Array) -> Changes:
        """What these rows say now."""
        chosen = self.rows.take(rows)
        return np.column_stack([rows, np.where(chosen["current"], chosen["label"], ABSENT)])

    def _reconsider(self, row: int, link: str) -> Changes:
        following = self._state.rows[link]
        rows = []
        while row:
            rows.append(row)
            row = following[row]
        changes = np.empty((2 * len(rows), 2), np.int64)
        return changes[: kernel.reconsider(self._state, np.array(rows, np.int64), changes)]

    def _reserve(self, answers: int) -> None:
        g, (rows, keys) = self._state, self._state.sizes[0].item()
        self._state = GraphState(
            g.sizes,
            grown(g.rows, rows + answers),
            grown(g.tasks, len(self.tasks)),
            grown(g.ids, len(self.ids)),
            g.slots,
        )
        if (need := keys + 2 * answers) > _LOAD * len(g.slots):
            slots = np.zeros(1 << int(need / _LOAD).bit_length(), np.int32)
            self._state = self._state._replace(slots=slots)
            kernel.rehash(self._state, g.slots)

    def snapshot(self) -> Arrays:
        self._reserve(0)
        g = self._state
        used = g._replace(
            rows=self.rows, tasks=g.tasks[: len(self.tasks)], ids=g.ids[: len(self.ids)]
        )
        arrays = flatten(used._asdict())
        for name in _NAMED:
            arrays |= nest(name, getattr(self, name).snapshot())
        return arrays

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        graph = cls()
        graph.tasks, graph.workers, graph.ids = (Names.restore(unnest(n, arrays)) for n in _NAMED)
        empty = graph._state._asdict()
        graph._state = GraphState(*(unflatten(arrays, n, a.dtype) for n, a in empty.items()))
        return graph
