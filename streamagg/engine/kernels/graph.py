"""Decides which answers are current, whatever the order that they arrive in.

The rows of one worker on one task form a seat: a chain whose head is the latest row that is still
eligible. Row 0 is unused, so that 0 ends a chain and fresh memory needs no filling.
"""

from typing import Any, NamedTuple

import numpy as np

from streamagg.engine.kernels.codes import ABSENT
from streamagg.engine.kernels.jit import compiled, inner
from streamagg.engine.tables import Array

ANONYMOUS = 0  # the worker of answers that name none
NO_ID = 0

ROW = np.dtype(
    [
        ("time", "i8"),
        ("origin", "i8"),
        ("task", "i4"),
        ("worker", "i4"),
        ("label", "i4"),
        ("id", "i4"),
        ("next_in_seat", "i4"),
        ("next_in_task", "i4"),
        ("next_with_id", "i4"),
        ("current", "?"),
        ("void", "?"),  # an edit gave this id to another worker
    ],
    align=True,
)
TASK = np.dtype(
    [
        ("last_time", "i8"),  # the latest answer or gold
        ("last_origin", "i8"),
        ("wipe_time", "i8"),  # the latest whole-task retract
        ("wipe_origin", "i8"),
        ("first_row", "i4"),
        ("mentioned", "?"),
        ("wiped", "?"),
    ],
    align=True,
)
ID = np.dtype([("first_row", "i4"), ("dead", "?")], align=True)
SIZES = np.dtype([("rows", "i8"), ("keys", "i8")])


class GraphState(NamedTuple):
    sizes: Array
    rows: Array
    tasks: Array
    ids: Array
    slots: Array  # open-addressed hash table: (task, worker) -> row, and (task, id) -> minus row


@inner
def _later(time: int, origin: int, other_time: int, other_origin: int) -> bool:
    return time > other_time or (time == other_time and origin > other_origin)


@inner
def _home(g: GraphState, task: int, other: int, by_id: bool) -> Any:
    key = np.int64(task) << 32 | np.int64(other) << 1 | by_id
    return ((key * 0x5851F42D4C957F2D) >> 32) & (len(g.slots) - 1)


@inner
def _slot(g: GraphState, task: int, other: int, by_id: bool) -> Any:
    """Of a task and a worker, or of a task and an id. Keys are not stored: the rows have them."""
    slot = _home(g, task, other, by_id)
    while g.slots[slot]:
        if (g.slots[slot] < 0) == by_id:
            row = g.rows[abs(g.slots[slot])]
            if row["task"] == task and (row["id"] if by_id else row["worker"]) == other:
                break
        slot = (slot + 1) & (len(g.slots) - 1)
    return slot


@inner
def _store(g: GraphState, slot: int, value: int) -> None:
    g.sizes[0]["keys"] += not g.slots[slot]
    g.slots[slot] = value


@compiled
def rehash(g: GraphState, values: Array) -> None:
    """Fill empty slots from those of a smaller table."""
    for value in values:
        if value:
            row = g.rows[abs(value)]
            slot = _home(g, row["task"], row["id"] if value < 0 else row["worker"], value < 0)
            while g.slots[slot]:
                slot = (slot + 1) & (len(g.slots) - 1)
            g.slots[slot] = value


@inner
def _eligible(g: GraphState, row: Any) -> bool:
    task = g.tasks[row["task"]]
    if row["void"] or g.ids[row["id"]]["dead"]:
        return False
    return not task["wiped"] or _later(
        row["time"], row["origin"], task["wipe_time"], task["wipe_origin"]
    )


@inner
def _report(g: GraphState, r: int, changes: Array, n: int) -> int:
    changes[n, 0] = r
    changes[n, 1] = g.rows[r]["label"] if g.rows[r]["current"] else ABSENT
    return n + 1


@inner
def _set_current(g: GraphState, r: int, current: bool, changes: Array, n: int) -> int:
    if g.rows[r]["current"] == current:
        return n
    g.rows[r]["current"] = current
    return _report(g, r, changes, n)


@inner
def _elect(g: GraphState, r: int, changes: Array, n: int) -> int:
    """Bring the best row of r's seat to its head."""
    if g.rows[r]["worker"] == ANONYMOUS:
        return _set_current(g, r, _eligible(g, g.rows[r]), changes, n)
    slot = _slot(g, g.rows[r]["task"], g.rows[r]["worker"], False)
    head = g.slots[slot]
    best = before_best = before = 0
    r = head
    while r:
        row = g.rows[r]
        if _eligible(g, row) and (
            not best
            or _later(row["time"], row["origin"], g.rows[best]["time"], g.rows[best]["origin"])
        ):
            best, before_best = r, before
        before, r = r, row["next_in_seat"]
    if best != head:
        n = _set_current(g, head, False, changes, n)
    if before_best:
        g.rows[before_best]["next_in_seat"] = g.rows[best]["next_in_seat"]
        g.rows[best]["next_in_seat"] = head
        g.slots[slot] = best
    return _set_current(g, best, True, changes, n) if best else n


@inner
def _append(g: GraphState, new: Array, changes: Array, n: int) -> int:
    r = g.sizes[0]["rows"]
    g.sizes[0]["rows"] += 1
    row = g.rows[r]
    row["time"], row["origin"], row["task"] = new[0], new[1], new[2]
    row["worker"], row["label"], row["id"] = new[3], new[4], new[5]
    task = g.tasks[row["task"]]
    row["next_in_task"], task["first_row"] = task["first_row"], r
    if row["id"] != NO_ID:
        same_id = g.ids[row["id"]]
        row["next_with_id"], same_id["first_row"] = same_id["first_row"], r
        _store(g, _slot(g, row["task"], row["id"], True), -r)
    wins = _eligible(g, row)
    if row["worker"] != ANONYMOUS:
        slot = _slot(g, row["task"], row["worker"], False)
        h = g.slots[slot]
        head = g.rows[h]
        if head["current"]:
            wins = wins and _later(row["time"], row["origin"], head["time"], head["origin"])
        if h and not wins:
            row["next_in_seat"], head["next_in_seat"] = head["next_in_seat"], r
        else:
            row["next_in_seat"] = h
            _store(g, slot, r)
            n = _set_current(g, h, False, changes, n)
    return _set_current(g, r, wins, changes, n)


@compiled
def mention(task: Any, time: int, origin: int) -> None:
    if not task["mentioned"] or _later(time, origin, task["last_time"], task["last_origin"]):
        task["mentioned"], task["last_time"], task["last_origin"] = True, time, origin


@compiled
def add(g: GraphState, answers: Array, changes: Array) -> int:
    """Add answers [n, (time, origin, task, worker, label, id)]; each makes at most 4 changes."""
    n = 0
    for new in answers:
        time, origin, task = new[0], new[1], new[2]
        worker, label, answer_id = new[3], new[4], new[5]
        if label != ABSENT:
            mention(g.tasks[task], time, origin)
        r = 0
        if answer_id != NO_ID:
            r = -g.slots[_slot(g, task, answer_id, True)]
        elif worker != ANONYMOUS:
            # An answer with no id cannot be retracted alone, so what it replaces need not be kept.
            r = g.slots[_slot(g, task, worker, False)]
            if g.rows[r]["id"] != NO_ID:
                r = 0
        if r:
            old = g.rows[r]
            if not _later(time, origin, old["time"], old["origin"]):
                continue
            if old["worker"] == worker:
                old["time"], old["origin"], old["label"] = time, origin, label
                n = _report(g, r, changes, n) if old["current"] else _elect(g, r, changes, n)
                continue
            old["void"] = True
            n = _elect(g, r, changes, n)
        n = _append(g, new, changes, n)
    return n


@compiled
def reconsider(g: GraphState, rows: Array, changes: Array) -> int:
    """Follow up rows that may have lost their eligibility; each makes at most 2 changes."""
    n = 0
    for r in rows:
        if g.rows[r]["current"] and not _eligible(g, g.rows[r]):
            n = _elect(g, r, changes, n)
    return n
