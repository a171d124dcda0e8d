"""Incremental EM: goes round the tasks, a few at a time, until nothing moves."""

from streamagg.engine.kernels.counts import IN, OUT, teach_all
from streamagg.engine.kernels.estimates import estimate
from streamagg.engine.kernels.jit import compiled, inner
from streamagg.engine.kernels.slots import class_in, tally_of
from streamagg.engine.kernels.state import ONE, OTHERS, SLOTS, OnlineState

IDLE_LAPS = 40
_ANCHOR_GROWTH = 1.5
_SETTLED = ONE // 200


@inner
def _anchor(s: OnlineState, t: int) -> None:
    """Restart the task's share from its vote shares. This frees EM from a wrong mode."""
    task, tally = s.tasks[t], s.scratch[OTHERS]
    if task["votes"] > 1 and not task["pinned"] and not task["revised"]:
        teach_all(s, t, OUT)
        tally_of(s, t, tally)
        rest = task["votes"]
        for slot in range(min(task["width"], SLOTS)):
            votes = int(tally[class_in(s, t, slot)])
            s.share[t, slot], rest = ONE * votes // task["votes"], rest - votes
        if task["width"] > SLOTS:
            s.share[t, SLOTS] = ONE * rest // task["votes"]
        teach_all(s, t, IN)


@compiled
def refine(s: OnlineState, credit: int, most: int) -> None:
    """Spend `credit` rows of work on the next tasks in turn, `most` of them at most."""
    totals = s.totals[0]
    totals["credit"] += credit
    for _ in range(most):
        t = totals["cursor"]
        if not totals["laps_left"]:
            break
        if totals["credit"] <= s.tasks[t]["rows"]:
            return
        totals["credit"] -= s.tasks[t]["rows"] + 1
        if totals["anchoring"]:
            _anchor(s, t)
        else:
            teach_all(s, t, OUT)
            estimate(s, t)
        totals["cursor"] = (t + 1) % totals["tasks"]
        if not totals["cursor"]:
            calm = totals["shift"] <= _SETTLED and not totals["anchoring"]
            totals["anchoring"] = totals["votes"] > _ANCHOR_GROWTH * totals["anchored_at"]
            if totals["anchoring"]:
                totals["anchored_at"], totals["laps_left"] = totals["votes"], IDLE_LAPS
            else:
                totals["laps_left"] = 0 if calm else totals["laps_left"] - 1
            totals["shift"] = 0
    totals["credit"] = 0


@compiled
def unsettle(s: OnlineState) -> None:
    if s.totals[0]["tasks"]:
        s.totals[0]["laps_left"], s.totals[0]["shift"] = IDLE_LAPS, ONE


@compiled
def restart(s: OnlineState) -> None:
    for t in range(s.totals[0]["tasks"]):
        _anchor(s, t)
    unsettle(s)
