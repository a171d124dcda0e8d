"""Reads tasks and workers out of the online estimate. Changes nothing but `scratch`."""

import numpy as np

from streamagg.engine.kernels import counts
from streamagg.engine.kernels.estimates import best, published
from streamagg.engine.kernels.jit import compiled
from streamagg.engine.kernels.slots import class_in, greatest, overlay_of, tally_of
from streamagg.engine.kernels.state import OTHERS, POSTERIOR, SLOTS, OnlineState
from streamagg.engine.tables import Array

DESCRIPTION = np.dtype(
    [
        ("confidence", "f8"),
        ("answers", "i8"),
        ("label", "i2"),  # -1 for none, as is the majority
        ("majority", "i2"),
        ("status", "i1"),
        ("source", "i1"),  # online, revised or gold
        ("tie", "?"),
    ],
    align=True,
)
_STEPS = 1e6  # of a published probability


@compiled
def describe(s: OnlineState, tasks: Array, out: Array, likeliest: Array, chances: Array) -> None:
    named, posterior, tally = s.totals[0]["named"], s.scratch[POSTERIOR], s.scratch[OTHERS]
    for i, t in enumerate(tasks):
        task, row = s.tasks[t], out[i]
        published(s, t, posterior)
        for k in range(named):  # only gold is certain
            posterior[k] = min(max(np.rint(posterior[k] * _STEPS), 1), _STEPS - 1) / _STEPS
        greatest(s, posterior, named, likeliest[i], likeliest.shape[1])
        for place, k in enumerate(likeliest[i]):
            chances[i, place] = posterior[k]
        row["answers"], row["status"], row["tie"] = task["votes"], task["status"], task["tie"]
        row["label"], row["majority"], row["confidence"] = -1, -1, 0
        row["source"] = 2 if task["pinned"] else int(task["revised"])
        if task["votes"] or task["pinned"]:
            row["label"] = task["label"]
            row["confidence"] = 1 if task["pinned"] else posterior[task["label"]]
        if task["votes"]:
            tally_of(s, t, tally)
            row["majority"] = best(s, tally, 0.0)[0]


@compiled
def overlays(s: OnlineState, tasks: Array, out: Array) -> None:
    for i, t in enumerate(tasks):
        overlay_of(s, t, out[i])


@compiled
def share(s: OnlineState, t: int, out: Array) -> None:
    """What the task adds to its workers' counts, by class. `out` starts at 0."""
    for slot in range(min(s.tasks[t]["width"], SLOTS)):
        out[class_in(s, t, slot)] = s.share[t, slot]


@compiled
def columns(s: OnlineState, profiles: Array, labels: Array, out: Array) -> None:
    for i in range(len(profiles)):
        counts.read_column(s, profiles[i], labels[i], out[i])


@compiled
def rate(s: OnlineState, profiles: Array, accuracy: Array, agreement: Array) -> None:
    """Write accuracies, and the sum over classes of votes for the class times votes on it."""
    for i, p in enumerate(profiles):
        accuracy[i], agreement[i] = counts.accuracy_of(s, p), 0
        for k in range(s.totals[0]["classes"]):
            agreement[i] += float(s.said[p, k]) * s.truths[p, k]


@compiled
def diagonals(s: OnlineState, profiles: Array, out: Array) -> None:
    """Write the expected right votes for each class. `out` starts at 0."""
    for i, p in enumerate(profiles):
        for k in range(s.totals[0]["classes"]):
            column = s.column_of[p, k]
            out[i, k], r = s.columns[max(column, 0), k], max(-column, 0)
            while r:
                t = s.votes[r]["task"]
                for slot in range(min(s.tasks[t]["width"], SLOTS)):
                    out[i, k] += s.share[t, slot] * (class_in(s, t, slot) == k)
                r = s.next_in_column[r]


@compiled
def first_set(flags: Array, out: Array) -> int:
    """List the first flags that are set, as many as fit, and return their count."""
    found = 0
    for i in range(len(flags)):
        if flags[i]:
            if found == len(out):
                break
            out[found], found = i, found + 1
    return found
