"""The labeling graph: every answer that could still count, in compact arrays."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from streamagg.core import graph_kernel as kernel
from streamagg.core.codes import ABSENT
from streamagg.core.graph_kernel import GraphState
from streamagg.core.tables import Array, Arrays, Names, Snapshot, flatten, grown, unflatten

Changes = Array
"""[n, (row, label)]: what each changed row now says, in order. A label may be ABSENT or SKIP."""


class Graph:
    """Resolves repeats, edits and retractions. Knows labels as numbers, and nothing of classes."""

    def __init__(self) -> None:
        self.tasks = Names()
        self.workers = Names([""])  # ANONYMOUS
        self.ids = Names([""])  # NO_ID
        self._state = GraphState(
            sizes=np.array([(1, 0)], kernel.SIZES),
            rows=np.zeros(1, kernel.ROW),
            tasks=np.zeros(0, kernel.TASK),
            ids=np.zeros(1, kernel.ID),
            keys=np.zeros(16, np.int64),
            slots=np.zeros(16, np.int32),
        )

    @property
    def rows(self) -> Array:
        return self._state.rows[: self._state.sizes["rows"][0]]

    def add(self, answers: Sequence[Sequence[int]]) -> Changes:
        """Add answers, each (time, origin, task, worker, label, id)."""
        self._reserve(len(answers))
        changes = np.empty((4 * len(answers), 2), np.int64)
        return changes[: kernel.add(self._state, np.array(answers, np.int64), changes)]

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
        t = self._state.tasks[tasks]
        later = (t["last_time"] > t["wipe_time"]) | (
            (t["last_time"] == t["wipe_time"]) & (t["last_origin"] > t["wipe_origin"])
        )
        return t["mentioned"] & (later | ~t["wiped"]), t["wiped"]

    def labels(self, rows: Array) -> Changes:
        """What these rows say now."""
        chosen = self.rows[rows]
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
        g = self._state
        self._state = g._replace(
            rows=grown(g.rows, len(self.rows) + answers),
            tasks=grown(g.tasks, len(self.tasks)),
            ids=grown(g.ids, len(self.ids)),
        )
        need = int(g.sizes["keys"][0]) + 2 * answers
        if need > 0.7 * len(g.keys):
            self._rehash(*self._index(), need)

    def _index(self) -> tuple[Array, Array]:
        used = self._state.slots != 0
        return self._state.keys[used], self._state.slots[used]

    def _rehash(self, keys: Array, rows: Array, need: int) -> None:
        size = 1 << int(need / 0.7 + 8).bit_length()
        self._state.sizes["keys"] = 0
        self._state = self._state._replace(
            keys=np.zeros(size, np.int64), slots=np.zeros(size, np.int32)
        )
        kernel.rehash(self._state, keys, rows)

    def snapshot(self) -> Snapshot:
        self._reserve(0)
        keys, slots = self._index()
        tables = {
            "rows": self.rows,
            "tasks": self._state.tasks[: len(self.tasks)],
            "ids": self._state.ids[: len(self.ids)],
            "keys": keys,
            "slots": slots,
        }
        names = {"tasks": self.tasks.names, "workers": self.workers.names, "ids": self.ids.names}
        return names, flatten(tables)

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> Self:
        graph = cls()
        graph.tasks, graph.workers, graph.ids = (
            Names(meta[name]) for name in ("tasks", "workers", "ids")
        )
        graph._state = graph._state._replace(
            rows=unflatten(arrays, "rows", kernel.ROW),
            tasks=unflatten(arrays, "tasks", kernel.TASK),
            ids=unflatten(arrays, "ids", kernel.ID),
        )
        graph._state.sizes["rows"] = len(graph._state.rows)
        graph._rehash(arrays["keys"], arrays["slots"], len(arrays["keys"]))
        return graph
