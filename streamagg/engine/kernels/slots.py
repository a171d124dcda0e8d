"""How a task keeps one number for each class in bounded room.

Up to SLOTS classes, slot k is class k. Past that a task is wide: its slots hold its likeliest
classes, as listed in `kept`, and one more slot stands for all the rest.
"""

from typing import Any

from streamagg.engine.kernels.jit import inner
from streamagg.engine.kernels.state import SLOTS, OnlineState
from streamagg.engine.tables import Array


@inner
def class_in(state: OnlineState, t: int, slot: int) -> Any:
    return state.kept[t, slot] if state.tasks[t]["width"] > SLOTS else slot


@inner
def spread(values: Array, kept: Array, t: int, width: int, out: Array) -> None:
    """Write task t's value for each of its first `width` classes."""
    if width > SLOTS:
        out[:width] = values[t, SLOTS]
        for slot in range(SLOTS):
            out[kept[t, slot]] = values[t, slot]
    else:
        for k in range(width):
            out[k] = values[t, k]


@inner
def overlay_of(state: OnlineState, t: int, out: Array) -> None:
    """The revised posterior. It is 0 only for a class that the revision did not know."""
    out[:] = 0
    spread(state.overlay, state.overlay_kept, t, state.tasks[t]["overlay_width"], out)


@inner
def tally_of(state: OnlineState, t: int, out: Array) -> None:
    """The votes for each class. With many classes they are counted afresh."""
    out[:] = 0
    if state.totals[0]["classes"] <= SLOTS:
        spread(state.tally, state.kept, t, state.totals[0]["classes"], out)
        return
    r = state.tasks[t]["first_row"]
    while r:
        vote = state.votes[r]
        if vote["code"] >= 0 and not vote["banned"]:
            out[vote["code"]] += 1
        r = vote["next_in_task"]


@inner
def _ahead(state: OnlineState, values: Array, k: int, other: int) -> Any:
    if values[k] == values[other]:
        return state.rank[k] < state.rank[other]
    return values[k] > values[other]


@inner
def greatest(state: OnlineState, values: Array, width: int, out: Array, count: int) -> None:
    """List the `count` greatest of `width` classes in order, the first by name among equals."""
    for k in range(width):
        place = min(k, count)
        while place and _ahead(state, values, k, out[place - 1]):
            if place < count:
                out[place] = out[place - 1]
            place -= 1
        if place < count:
            out[place] = k
