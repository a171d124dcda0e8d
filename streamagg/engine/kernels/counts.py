"""Workers' expected counts, and the chance of each vote that follows from them.

P(worker says l | truth k) is shrunk toward the worker's overall accuracy, and that toward the
crowd's. A column is the counts by truth of one worker's votes for one label. With many classes
most columns have few votes: those are kept as a chain of the votes, and summed when read.
"""

from typing import Any

import numpy as np

from streamagg.engine.kernels.jit import inner
from streamagg.engine.kernels.slots import class_in
from streamagg.engine.kernels.state import ONE, SLOTS, OnlineState
from streamagg.engine.tables import Array

# Priors, and their strengths in votes.
FIRST_ACCURACY, CROWD_STRENGTH = 0.8, 20.0
WORKER_STRENGTH = 5.0
ROW_STRENGTH = 3.0

# Signs. numba would compile a function again for each plain int that is passed to it.
IN: Any = np.int64(1)
OUT: Any = np.int64(-1)

_CLASSES_PER_VOTE = 8  # a column gets a row once that costs each of its votes this many counts


@inner
def _add_chain(s: OnlineState, r: int, out: Array) -> None:
    while r:
        t = s.votes[r]["task"]
        for slot in range(min(s.tasks[t]["width"], SLOTS)):
            out[class_in(s, t, slot)] += s.share[t, slot]
        r = s.next_in_column[r]


@inner
def read_column(s: OnlineState, p: int, label: int, out: Array) -> None:
    column = s.column_of[p, label]
    for k in range(s.totals[0]["classes"]):
        out[k] = s.columns[max(column, 0), k]
    _add_chain(s, max(-column, 0), out)


@inner
def _chain(s: OnlineState, r: int, sign: int) -> None:
    """Put a vote into a column that has no row, or take it out. The column may get its row."""
    totals, p, label = s.totals[0], s.votes[r]["profile"], s.votes[r]["code"]
    first = -s.column_of[p, label]
    length, before, other = 0, 0, first
    while other and other != r:
        length, before, other = length + 1, other, s.next_in_column[other]
    if sign < 0 and before:
        s.next_in_column[before] = s.next_in_column[r]
    elif sign < 0:
        s.column_of[p, label] = -s.next_in_column[r]
    elif totals["classes"] > SLOTS and length < totals["classes"] // _CLASSES_PER_VOTE:
        s.next_in_column[r], s.column_of[p, label] = first, -r
    else:
        s.column_of[p, label] = totals["columns"]
        _add_chain(s, first, s.columns[totals["columns"]])
        totals["columns"] += 1


@inner
def teach(s: OnlineState, r: int, sign: int) -> None:
    """Add the task's share to the counts of the vote's worker, or take it out."""
    totals, vote = s.totals[0], s.votes[r]
    t, p, label = vote["task"], vote["profile"], vote["code"]
    if s.column_of[p, label] <= 0:
        _chain(s, r, sign)
    task, column, right = s.tasks[t], s.column_of[p, label], 0
    seen = sign * s.share[t, SLOTS] if task["width"] > SLOTS else 0
    for slot in range(min(task["width"], SLOTS)):
        k, share = class_in(s, t, slot), sign * s.share[t, slot]
        if column > 0:
            s.columns[column, k] += share
        s.truths[p, k] += share
        seen += share
        right += share * (k == label)
    s.said[p, label] += seen
    profile = s.profiles[p]
    profile["right"] += right
    profile["seen"] += seen
    if not vote["muted"]:
        totals["right"] += right
        totals["seen"] += seen
    s.worker_moved[profile["worker"]] = True
    if task["pinned"]:
        worker = s.workers[profile["worker"]]
        worker["gold_answers"] += sign
        worker["gold_right"] += sign * (label == task["gold"])


@inner
def teach_all(s: OnlineState, t: int, sign: int) -> None:
    r = s.tasks[t]["first_row"]
    while r:
        if s.votes[r]["code"] >= 0:
            teach(s, r, sign)
        r = s.votes[r]["next_in_task"]
    for slot in range(min(s.tasks[t]["width"], SLOTS)):
        s.class_mass[class_in(s, t, slot)] += sign * s.share[t, slot]


@inner
def accuracy_of(s: OnlineState, p: int) -> Any:
    totals, profile = s.totals[0], s.profiles[p]
    crowd = (totals["right"] / ONE + CROWD_STRENGTH * FIRST_ACCURACY) / (
        totals["seen"] / ONE + CROWD_STRENGTH
    )
    return (profile["right"] / ONE + WORKER_STRENGTH * crowd) / (
        profile["seen"] / ONE + WORKER_STRENGTH
    )


@inner
def likelihoods(s: OnlineState, p: int, label: int, out: Array) -> None:
    """P(profile p says label | truth), for each truth."""
    classes, right, prior = s.totals[0]["classes"], accuracy_of(s, p), ROW_STRENGTH * ONE
    wrong = (1 - right) / (classes - 1)
    if not s.profiles[p]["worker"]:  # anonymous: a full matrix would take hard tasks for a class
        out[:classes], out[label] = wrong, right
        return
    read_column(s, p, label, out)
    for k in range(classes):
        out[k] = (out[k] + prior * (right if k == label else wrong)) / (s.truths[p, k] + prior)
