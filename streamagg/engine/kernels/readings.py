"""Reads tasks and workers out of the Dawid-Skene estimate, into arrays that the caller made."""

from math import log
from typing import Any

import numpy as np

from streamagg.engine.codes import NO_LABEL
from streamagg.engine.kernels.counts import (
    IN,
    OUT,
    accuracy_of,
    count_task,
    likelihoods,
    rate_of,
    read_column,
)
from streamagg.engine.kernels.estimates import (
    best,
    class_prior,
    in_overlay,
    overlay_score,
    published,
    temperature_of,
)
from streamagg.engine.kernels.jit import compiled, inner
from streamagg.engine.kernels.slots import class_in, greatest, overlay_of, tally_of
from streamagg.engine.kernels.state import CHANCES, ONE, OTHERS, POSTERIOR, SLOTS, OnlineState
from streamagg.engine.status import GOLD, ONLINE, REVISED
from streamagg.engine.tables import Array

_STEPS = 1e6  # of a published probability
_HARDLY_MET = ONE // 2


@inner
def _source(task: Any) -> int:
    if task["pinned"]:
        return GOLD
    return REVISED if task["revised"] else ONLINE


@compiled
def describe(
    state: OnlineState, tasks: Array, descriptions: Array, likeliest: Array, probabilities: Array
) -> None:
    """Fill the arrays of an `estimator.Posterior`."""
    named = state.totals[0]["named"]
    posterior = state.scratch[POSTERIOR]
    tally = state.scratch[OTHERS]
    for i, t in enumerate(tasks):
        task = state.tasks[t]
        published(state, t, posterior)
        for k in range(named):  # only gold is certain
            posterior[k] = min(max(np.rint(posterior[k] * _STEPS), 1), _STEPS - 1) / _STEPS
        greatest(state, posterior, named, likeliest[i], likeliest.shape[1])
        for place, k in enumerate(likeliest[i]):
            probabilities[i, place] = posterior[k]
        description = descriptions[i]
        description["answers"] = task["votes"]
        description["status"] = task["status"]
        description["tie"] = task["tie"]
        description["source"] = _source(task)
        description["label"] = NO_LABEL
        description["majority"] = NO_LABEL
        description["confidence"] = 0
        if task["votes"] or task["pinned"]:
            description["label"] = task["label"]
            description["confidence"] = 1 if task["pinned"] else posterior[task["label"]]
        if task["votes"]:
            tally_of(state, t, tally)
            description["majority"] = best(state, tally, 0.0)[0]


@compiled
def explain(state: OnlineState, t: int, out: Any) -> None:
    """Fill an `estimator.Explanation` with the terms that `estimates.estimate` would add up."""
    task = state.tasks[t]
    classes = state.totals[0]["classes"]
    temperature = temperature_of(task["votes"])
    count_task(state, t, OUT)
    overlay = state.scratch[OTHERS]
    overlay_of(state, t, overlay)
    for k in range(classes):
        prior = overlay_score(task, overlay[k]) if task["revised"] else log(class_prior(state, k))
        out.prior[k] = prior / temperature
    chances = state.scratch[CHANCES]
    for i in range(len(out.votes)):
        vote = state.votes[out.votes[i]["row"]]
        if vote["code"] < 0:
            continue
        out.in_revision[i] = in_overlay(state, vote)
        out.accuracy[i] = accuracy_of(state, vote["profile"])
        likelihoods(state, vote["profile"], vote["code"], chances)
        rest = 0.0
        for k in range(classes):
            out.evidence[i, k] = log(chances[k]) / temperature
            if k != vote["code"]:
                rest += chances[k]
        if not vote["banned"]:
            out.weight[i] = log(chances[vote["code"]] * (classes - 1) / rest) / temperature
    count_task(state, t, IN)


@compiled
def overlays(state: OnlineState, tasks: Array, out: Array) -> None:
    for i, t in enumerate(tasks):
        overlay_of(state, t, out[i])


@compiled
def confusion(state: OnlineState, p: int, counts: Array, rates: Array) -> None:
    """Write a profile's counts, in fixed point, and its rates: [given label, truth]."""
    for label in range(len(counts)):
        read_column(state, p, label, counts[label])
        likelihoods(state, p, label, rates[label])


@compiled
def rate(state: OnlineState, profiles: Array, accuracy: Array, agreement: Array) -> None:
    """Write accuracies, and the sum over classes of votes for the class times votes on it."""
    for i, p in enumerate(profiles):
        accuracy[i] = accuracy_of(state, p)
        agreement[i] = 0
        for k in range(state.totals[0]["classes"]):
            agreement[i] += float(state.said[p, k]) * state.truths[p, k]


@inner
def _right_votes(state: OnlineState, p: int, k: int) -> Any:
    """One cell of a column. Reading the whole column would cost a step for every class."""
    column = state.column_of[p, k]
    right = state.columns[max(column, 0), k]
    r = max(-column, 0)
    while r:
        t = state.votes[r]["task"]
        for slot in range(min(state.tasks[t]["width"], SLOTS)):
            if class_in(state, t, slot) == k:
                right += state.share[t, slot]
        r = state.next_in_column[r]
    return right


@compiled
def diagonals(state: OnlineState, profiles: Array, out: Array) -> None:
    """Write each profile's accuracy on each named class, or NaN if it has hardly met it."""
    for i, p in enumerate(profiles):
        accuracy = accuracy_of(state, p)
        for k in range(state.totals[0]["named"]):
            if state.truths[p, k] < _HARDLY_MET:
                out[i, k] = np.nan
            else:
                out[i, k] = rate_of(_right_votes(state, p, k), state.truths[p, k], accuracy)
