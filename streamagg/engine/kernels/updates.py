"""What votes, gold, revisions and drift alarms do to the online estimate."""

from typing import Any

import numpy as np

from streamagg.engine.kernels.codes import ABSENT, OUTSIDE, SKIP
from streamagg.engine.kernels.counts import IN, OUT, teach, teach_all
from streamagg.engine.kernels.estimates import estimate, keep_score, summarise, weigh
from streamagg.engine.kernels.jit import compiled, inner
from streamagg.engine.kernels.laps import refine, unsettle
from streamagg.engine.kernels.slots import greatest, overlay_of, spread, tally_of
from streamagg.engine.kernels.state import DONE, OTHERS, SCORE, SLOTS, OnlineState
from streamagg.engine.tables import Array

_HEAVY = 32  # rows past which a task is refreshed once per eighth of growth
_VAST, _SURE = 1000, 0.9
_CREDIT: Any = np.int64(16)  # rows of other tasks refreshed per vote
_SORTED_MEMORY, _SORTED_FROM = 200, 0.98


@inner
def _follow_up(s: OnlineState) -> None:
    """Let a change reach other tasks. Two laps are enough, though one may be an anchoring lap."""
    unsettle(s)
    refine(s, _CREDIT, 2 * s.totals[0]["tasks"])


@inner
def _open_profile(s: OnlineState, w: int) -> None:
    totals, worker = s.totals[0], s.workers[w]
    worker["earlier_profile"], worker["profile"] = worker["profile"], totals["profiles"]
    s.profiles[totals["profiles"]]["worker"] = w
    totals["profiles"] += 1


@inner
def _link(s: OnlineState, r: int, t: int, w: int) -> None:
    vote, task, worker = s.votes[r], s.tasks[t], s.workers[w]
    if not worker["profile"]:
        _open_profile(s, w)
    vote["task"], vote["code"] = t, ABSENT
    vote["profile"], vote["turn"] = worker["profile"], worker["rows"]
    vote["next_in_task"], task["first_row"] = task["first_row"], r
    vote["next_by_worker"], worker["last_row"] = worker["last_row"], r
    task["rows"] += 1
    worker["rows"] += 1
    s.totals[0]["tasks"] = max(s.totals[0]["tasks"], t + 1)


@inner
def _count(s: OnlineState, vote: Any, sign: int) -> None:
    totals, t, code = s.totals[0], vote["task"], vote["code"]
    w = s.profiles[vote["profile"]]["worker"]
    s.worker_moved[w] = True
    s.workers[w]["answers"] += sign * (code >= 0 or code == OUTSIDE)
    totals["skips"] += sign * (code == SKIP)
    totals["outside"] += sign * (code == OUTSIDE)
    if code >= 0 and vote["muted"]:
        totals["muted"] += sign
    elif code >= 0:
        totals["votes"] += sign
        s.tasks[t]["votes"] += sign
        if totals["classes"] <= SLOTS:
            s.tally[t, code] += sign


@inner
def _sorted_by_label(s: OnlineState, code: int) -> Any:
    """Whether votes keep repeating one class. Every worker would then seem to have drifted."""
    totals = s.totals[0]
    totals["repeats"] += ((code == totals["last_code"]) - totals["repeats"]) / _SORTED_MEMORY
    totals["last_code"] = code
    return totals["repeats"] > _SORTED_FROM


@inner
def _can_wait(s: OnlineState, t: int, code: int) -> Any:
    """Whether a task may take a change without a full refresh."""
    task = s.tasks[t]
    if task["rows"] <= _HEAVY or task["stale"] * 8 >= task["rows"]:
        return False
    if task["width"] != s.totals[0]["classes"]:
        return False
    kept = task["width"] <= SLOTS or code < 0
    for slot in range(0 if kept else SLOTS):
        kept |= s.kept[t, slot] == code
    # A vote for a class that is not kept is spread over the rest, so it must not be decisive.
    settled = task["confidence"] > _SURE or task["rows"] > _VAST
    return kept or (settled and task["stale"] * 8 < task["votes"])


@inner
def _tell(s: OnlineState, r: int, sign: int) -> None:
    """Add one vote to its worker's counts and to the score in hand, or take it out."""
    if s.votes[r]["code"] >= 0:
        if sign < 0:
            teach(s, r, sign)
        weigh(s, s.votes[r], sign, s.scratch[SCORE])
        if sign > 0:
            teach(s, r, sign)


@compiled
def apply(s: OnlineState, changes: Array) -> None:
    """Apply changes [n, (row, task, worker, code, muted, offset)], in amortised constant time."""
    for change in changes:
        r, t, code, muted, offset = change[0], change[1], change[3], change[4] != 0, change[5]
        vote, task = s.votes[r], s.tasks[t]
        if not vote["profile"]:
            _link(s, r, t, change[2])
            vote["muted"] = muted
        if vote["code"] == code and vote["muted"] == muted:
            continue
        counted, counts = vote["code"] >= 0 and not vote["muted"], code >= 0 and not muted
        task["stale"] += 1
        lazy = _can_wait(s, t, code if counts else ABSENT)
        unforeseen = counts and task["revised"]
        if unforeseen:  # only if it names a new class
            overlay_of(s, t, s.scratch[OTHERS])
            unforeseen = not s.scratch[OTHERS, code]
        if counted or (counts and vote["muted"]) or unforeseen:
            lazy = lazy and not task["revised"]
            task["revised"], task["disturbed"] = False, offset + 1
        elif counts and task["status"] == DONE and not task["pinned"]:
            s.totals[0]["late"] += 1
        if lazy:
            spread(s.score, s.kept, t, task["width"], s.scratch[SCORE])
            _tell(s, r, OUT)
        else:
            teach_all(s, t, OUT)
        _count(s, vote, OUT)
        vote["code"], vote["muted"], vote["since"] = code, muted, offset
        _count(s, vote, IN)
        if code >= 0:
            vote["judged"] |= _sorted_by_label(s, code)
        if lazy:
            _tell(s, r, IN)
            keep_score(s, t, s.scratch[SCORE])
            summarise(s, t)
        else:
            estimate(s, t)
        _follow_up(s)


@compiled
def pin(s: OnlineState, t: int, gold: int) -> None:
    """Set a task's gold class, or remove it with a negative one."""
    s.totals[0]["tasks"] = max(s.totals[0]["tasks"], t + 1)
    teach_all(s, t, OUT)
    s.totals[0]["pinned"] += int(gold >= 0) - int(s.tasks[t]["pinned"])
    s.tasks[t]["pinned"], s.tasks[t]["gold"] = gold >= 0, gold
    estimate(s, t)
    _follow_up(s)


@inner
def _keep_overlay(s: OnlineState, t: int, posterior: Array) -> None:
    width, known, rest = 0, 0, 0.0
    for k in range(len(posterior)):
        if posterior[k]:
            width, known, rest = k + 1, known + 1, rest + posterior[k]
    s.tasks[t]["overlay_width"] = width
    if width > SLOTS:
        greatest(s, posterior, width, s.overlay_kept[t], SLOTS)
    for slot in range(min(width, SLOTS)):
        s.overlay[t, slot] = posterior[s.overlay_kept[t, slot] if width > SLOTS else slot]
        rest -= s.overlay[t, slot]
    if width > SLOTS:  # if the revision did not know one of the rest, it is taken to know none
        s.overlay[t, SLOTS] = max(rest / (width - SLOTS), 1e-12) if known == width else 0


@compiled
def revise(s: OnlineState, tasks: Array, posteriors: Array, bases: Array) -> int:
    """Lay revised posteriors over the tasks that they still describe; count changed labels."""
    changed, tally = 0, s.scratch[OTHERS]
    for i, t in enumerate(tasks):
        task = s.tasks[t]
        usable = task["disturbed"] <= bases[i] + 1 and task["votes"] > 0
        tally_of(s, t, tally)
        for k in range(s.totals[0]["classes"]):
            usable &= posteriors[i, k] > 0 or not tally[k]
        if usable:
            before = task["label"]
            task["revised"], task["base"] = True, bases[i]
            _keep_overlay(s, t, posteriors[i])
            teach_all(s, t, OUT)
            estimate(s, t)
            changed += task["label"] != before
    unsettle(s)
    return changed


@compiled
def split(s: OnlineState, w: int, recent: int) -> None:
    """Give a worker a fresh profile, which starts from their most recent rows."""
    _open_profile(s, w)
    r = s.workers[w]["last_row"]
    while r and recent:
        vote = s.votes[r]
        if vote["code"] >= 0:
            teach(s, r, OUT)
        vote["profile"] = s.workers[w]["profile"]
        if vote["code"] >= 0:
            teach(s, r, IN)
        r, recent = vote["next_by_worker"], recent - 1
    unsettle(s)


@compiled
def summarise_all(s: OnlineState) -> None:
    for t in range(s.totals[0]["tasks"]):
        summarise(s, t)
