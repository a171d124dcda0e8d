"""Estimates one task, by Dawid and Skene's model (Applied Statistics 28, 1979).

The task's share is out of its workers' counts meanwhile, so that no vote vouches for itself.
"""

from math import exp, log
from typing import Any

import numpy as np

from streamagg.engine.kernels.counts import IN, OUT, accuracy_of, likelihoods, teach_all
from streamagg.engine.kernels.jit import inner, shared
from streamagg.engine.kernels.slots import class_in, greatest, overlay_of, spread
from streamagg.engine.kernels.state import (
    CHANCES,
    DONE,
    ESCALATE,
    LABEL_UNIT,
    NEEDS_MORE,
    ONE,
    OTHERS,
    POSTERIOR,
    SCORE,
    SLOTS,
    OnlineState,
)
from streamagg.engine.tables import Array

CLASS_STRENGTH = 20.0  # of the prior on class shares, in tasks
TEMPERING = 0.6  # votes on one task are correlated, so n of them weigh as n ** (1 - TEMPERING)
OVERLAY_FLOOR = 1e-4  # later votes can overturn any revision
TOLERANCE = 0.02  # a change of confidence that is worth publishing

_JUDGE_WITHIN, _JUDGE_CONFIDENCE = 30, 0.7
_CROWD_MEMORY = 30  # verdicts
_FACTORS = 10  # likelihoods that can be multiplied without underflow
_TEMPERATURES = np.array([max(votes, 1) ** TEMPERING for votes in range(256)])


@inner
def _in_overlay(s: OnlineState, vote: Any) -> Any:
    task = s.tasks[vote["task"]]
    return task["revised"] and vote["since"] <= task["base"]


@inner
def weigh(s: OnlineState, vote: Any, sign: int, score: Array) -> None:
    """Add the vote's log-likelihood to a score, unless the overlay already holds it."""
    if not vote["muted"] and not _in_overlay(s, vote):
        chances = s.scratch[CHANCES]
        likelihoods(s, vote["profile"], vote["code"], chances)
        for k in range(s.totals[0]["classes"]):
            score[k] += sign * log(chances[k])


@inner
def _temperature(votes: int) -> Any:
    return _TEMPERATURES[max(votes, 0)] if votes < len(_TEMPERATURES) else votes**TEMPERING


@inner
def _posterior(s: OnlineState, t: int, score: Array, temperature: float, out: Array) -> None:
    """`score` may be `out`."""
    task, top, total = s.tasks[t], -1e300, 0.0
    if task["pinned"]:
        out[:], out[task["gold"]] = 0, 1
        return
    overlay, seen = s.scratch[CHANCES], 0.0
    if task["revised"]:  # the overlay is already tempered, for the votes that it saw
        overlay_of(s, t, overlay)
        seen = _temperature(task["base_votes"])
    for k in range(task["width"]):
        prior = log(max(overlay[k], OVERLAY_FLOOR)) * seen if seen else 0.0
        out[k] = (score[k] + prior) / temperature
        top = max(top, out[k])
    for k in range(task["width"]):
        out[k] = exp(out[k] - top)
        total += out[k]
    for k in range(task["width"]):
        out[k] /= total
    out[task["width"] :] = 0


@inner
def published(s: OnlineState, t: int, out: Array) -> None:
    """The task's posterior as others see it: from its stored score, and tempered."""
    spread(s.score, s.kept, t, s.tasks[t]["width"], out)
    _posterior(s, t, out, _temperature(s.tasks[t]["votes"]), out)


@inner
def best(s: OnlineState, values: Array, margin: float) -> tuple[int, bool]:
    """The greatest named class, the first by name among equals, and whether it has equals."""
    top, found, equals = 0.0, 0, 0
    for k in range(s.totals[0]["named"]):
        top = max(top, values[k])
    for k in range(s.totals[0]["named"]):
        if values[k] >= top - margin:
            if not equals or s.rank[k] < s.rank[found]:
                found = k
            equals += 1
    return found, equals > 1


@inner
def summarise(s: OnlineState, t: int) -> None:
    """Derive the task's label and status from its score, and mark it if it has moved."""
    totals, task, posterior = s.totals[0], s.tasks[t], s.scratch[POSTERIOR]
    label, tie, confidence, status = -1, False, 0.0, NEEDS_MORE
    if task["votes"] or task["pinned"]:
        published(s, t, posterior)
        label, tie = best(s, posterior, 1e-5)
        confidence = posterior[label]
        sure = confidence >= totals["target"] and not tie
        if task["pinned"] or (sure and task["votes"] >= totals["min_answers"]):
            status = DONE
        elif task["votes"] >= totals["max_answers"]:
            status = ESCALATE
    totals["done"] += int(status == DONE) - int(task["status"] == DONE)
    totals["escalate"] += int(status == ESCALATE) - int(task["status"] == ESCALATE)
    task["label"], task["tie"], task["confidence"], task["status"] = label, tie, confidence, status
    source = task["pinned"] * 2 + task["revised"]
    task["outlook"] = (label + 1) * LABEL_UNIT + status * 8 + source * 2 + tie
    s.task_due[t] |= (
        task["outlook"] != task["shown_outlook"]
        or abs(confidence - task["shown_confidence"]) > TOLERANCE
    )


@inner
def keep_score(s: OnlineState, t: int, score: Array) -> None:
    """Store a score, and spoil it. A wide task's other classes share their tempered mass."""
    width = s.tasks[t]["width"]
    for slot in range(min(width, SLOTS)):
        k = class_in(s, t, slot)
        s.score[t, slot], score[k] = score[k], -1e300
    if width > SLOTS:
        temperature, top, total = _temperature(s.tasks[t]["votes"]), -1e300, 0.0
        for k in range(width):
            top = max(top, score[k])
        for k in range(width):
            total += exp((score[k] - top) / temperature)
        s.score[t, SLOTS] = top + temperature * log(total / (width - SLOTS))


@inner
def _judge(s: OnlineState, vote: Any, score: Array) -> None:
    """Once the other votes agree on the truth, report whether this one was an error."""
    totals, t, p = s.totals[0], vote["task"], vote["profile"]
    task, w = s.tasks[t], s.profiles[p]["worker"]
    if not w or _in_overlay(s, vote) or s.workers[w]["rows"] - vote["turn"] > _JUDGE_WITHIN:
        vote["judged"] = True
        return
    if (task["votes"] < 2 and not task["pinned"]) or totals["verdicts"] == len(s.verdicts):
        return
    others = s.scratch[OTHERS]
    for k in range(totals["classes"]):
        others[k] = score[k]
    weigh(s, vote, OUT, others)
    _posterior(s, t, others, _temperature(task["votes"] - 1), others)
    truth, _ = best(s, others, 0.0)
    if others[truth] >= _JUDGE_CONFIDENCE:
        # A run of a class that the worker finds hard is no drift. Nor are errors that the whole
        # crowd makes at once: then the tasks have changed.
        likelihoods(s, p, truth, others)
        surprise = others[truth] - (vote["code"] == truth)
        totals["surprise"] += (surprise - totals["surprise"]) / _CROWD_MEMORY
        s.verdicts[totals["verdicts"], 0] = w
        s.verdicts[totals["verdicts"], 1] = 1 - accuracy_of(s, p) + surprise - totals["surprise"]
        totals["verdicts"] += 1
        vote["judged"] = True


@inner
def _score(s: OnlineState, t: int, score: Array) -> None:
    """Weigh all the task's votes. Logarithms are slow, so several votes share one."""
    task, classes = s.tasks[t], s.totals[0]["classes"]
    product, chances, factors = s.scratch[OTHERS], s.scratch[CHANCES], 0
    for k in range(classes):
        score[k] = 0
        product[k] = 1 if task["revised"] else s.class_mass[k] / ONE + CLASS_STRENGTH / classes
    r, task["base_votes"] = task["first_row"], 0
    while True:
        if not r or factors == _FACTORS:
            for k in range(classes):
                score[k], product[k], factors = score[k] + log(product[k]), 1, 0
        if not r:
            return
        vote, r = s.votes[r], s.votes[r]["next_in_task"]
        if vote["code"] < 0 or vote["muted"]:
            continue
        if _in_overlay(s, vote):
            task["base_votes"] += 1
            continue
        likelihoods(s, vote["profile"], vote["code"], chances)
        for k in range(classes):
            product[k] *= chances[k]
        factors += 1


@inner
def _keep_share(s: OnlineState, t: int, was: int, posterior: Array) -> None:
    """Store a posterior as the task's share, in place of one over `was` classes."""
    totals, task, before = s.totals[0], s.tasks[t], s.scratch[OTHERS]
    before[:] = s.share[t, SLOTS] / (was - SLOTS) if was > SLOTS else 0
    for slot in range(min(was, SLOTS)):
        before[s.kept[t, slot] if was > SLOTS else slot] = s.share[t, slot]
    if task["width"] > SLOTS:
        greatest(s, posterior, task["width"], s.kept[t], SLOTS)
    # A lone vote says nothing about its worker, and would only confirm itself.
    rest = weight = ONE if task["pinned"] or task["votes"] > 1 else 0
    for slot in range(min(task["width"], SLOTS)):
        k = class_in(s, t, slot)
        share = s.share[t, slot] = int(posterior[k] * weight + 0.5)
        totals["shift"] = max(totals["shift"], abs(share - int(before[k])))
        rest -= share
    if task["width"] > SLOTS:
        s.share[t, SLOTS] = max(rest, 0)


@shared
def estimate(s: OnlineState, t: int) -> None:
    """Score a task whose share is out of the counts, and put its new share in."""
    task, score, posterior = s.tasks[t], s.scratch[SCORE], s.scratch[POSTERIOR]
    was, task["width"], task["stale"] = task["width"], s.totals[0]["classes"], 0
    _score(s, t, score)
    r = task["first_row"]
    while r:
        if s.votes[r]["code"] >= 0 and not s.votes[r]["judged"]:
            _judge(s, s.votes[r], score)
        r = s.votes[r]["next_in_task"]
    _posterior(s, t, score, _temperature(task["votes"]) if task["revised"] else 1.0, posterior)
    _keep_share(s, t, was, posterior)
    keep_score(s, t, score)
    teach_all(s, t, IN)
    summarise(s, t)
