"""Dawid and Skene's model (1979), with three forms of confusion matrix.

Worker w answers l on a task of class k with probability pi[w, k, l], and a task's posterior is
the class prior times the likelihood of its votes. Two things differ from plain EM. Rates are
shrunk, from a row toward its worker and from a worker toward the crowd. And each vote is judged
by counts that leave its own task out, so that no answer vouches for itself.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from streamagg.models.classic.majority import first_guess
from streamagg.models.classic.resumable import converge
from streamagg.models.compute.blocks import Block, total
from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import Graph, pin, require_room
from streamagg.models.compute.loops import (
    Floats,
    Ints,
    accuracy_elsewhere,
    confusion_evidence,
    normalise,
    softmax,
    sums,
)
from streamagg.models.votes import Weights
from streamagg.models.warm import Axes, Memory, Parameters, Trained

ROW_STRENGTH = 3.0  # pseudo-votes that pull a confusion row toward its prior
WORKER_STRENGTH = 5.0  # ... a worker's accuracy toward the crowd's
CROWD_STRENGTH = 10.0  # ... the crowd's accuracy toward halfway between chance and perfect
CLASS_STRENGTH = 5.0  # pseudo-tasks of each class
MAX_ROUNDS = 100
TOLERANCE = 1e-4  # mean change of a task's posterior

_OfBlock = Callable[[Block], Floats]
_Model = Callable[[Floats, Floats, _OfBlock], _OfBlock]
"""From [T, K] beliefs, their sums over groups of votes, and the accuracy behind each of a block's
votes, to a block's log-likelihoods."""


def one_coin(graph: Graph, gold: Ints, budget: Budget = UNLIMITED) -> Floats:
    """[T, K] posterior with one accuracy per worker, and errors that fall as the crowd's do."""

    def model(belief: Floats, by_label: Floats, accuracy: _OfBlock) -> _OfBlock:
        errors = by_label.T + 1  # [K true, K said]
        np.fill_diagonal(errors, 0)
        table = np.log(normalise(errors.copy()) + np.eye(graph.K)).T.copy()

        def evidence(b: Block) -> Floats:
            return b.tally(np.log(_odds(accuracy(b)))) + sums(b.task, b.label, table, b.T)

        return evidence

    return _settle(graph, gold, _round(graph, gold, model, by_pair=False), budget)


def dawid_skene(
    graph: Graph, gold: Ints, budget: Budget = UNLIMITED, rounds: int | None = None
) -> Floats:
    """[T, K] posterior with a confusion matrix per worker, shrunk toward their own accuracy.

    It takes exactly `rounds` rounds if they are given, and else runs until it converges.
    """
    pair_worker = graph.pairs[0]
    require_room(len(pair_worker) * graph.K, "worker-label pairs x classes")
    pairs = np.arange(len(pair_worker))

    def model(belief: Floats, by_pair: Floats, accuracy: _OfBlock) -> _OfBlock:
        counts = by_pair, sums(pair_worker, pairs, by_pair, graph.W), ROW_STRENGTH
        return lambda b: confusion_evidence(
            b.task, b.worker, b.label, b.pair, accuracy(b), belief[b.rows], *counts
        )

    return _settle(graph, gold, _round(graph, gold, model, by_pair=True), budget, rounds)


def shared_confusion(
    graph: Graph, gold: Ints, budget: Budget = UNLIMITED, weights: Weights | None = None
) -> Trained:
    """The posterior with one confusion matrix, whose diagonal each worker's skill shifts.

    It suits ordered classes, where some are harder than others for everybody. It can be slow to
    converge, so it goes on from earlier beliefs.
    """
    require_room(graph.W * graph.K, "workers x classes")

    def model(belief: Floats, by_label: Floats, accuracy: _OfBlock) -> _OfBlock:
        skill = np.empty_like(belief)  # each class's summed log odds

        def rate(b: Block) -> tuple[float, Floats]:
            odds = _odds(each := accuracy(b))
            skill[b.rows] = b.tally(np.log(odds))
            return each.sum(), np.bincount(b.worker, odds, graph.W).astype(np.float64)

        right, odds = total(graph.blocks, rate)
        usual = right / (graph.E - right)  # the odds that shift nothing
        crowd = normalise(by_label.T.copy() + 1 + ROW_STRENGTH * np.eye(graph.K))
        typical = odds / usual / np.maximum(graph.volume, 1)  # [W]
        log_row_sums = np.log1p(np.outer(typical - 1, crowd.diagonal()))  # [W, K]
        table = np.log(crowd).T.copy() - np.log(usual) * np.eye(graph.K)
        return lambda b: (
            skill[b.rows]
            + sums(b.task, b.label, table, b.T)
            - sums(b.task, b.worker, log_row_sums, b.T)
        )

    improve = _round(graph, gold, model, by_pair=False)

    def advance(parameters: Parameters) -> tuple[Floats, Parameters]:
        belief = improve(parameters["belief"])
        return belief, {"belief": belief}

    axes: Axes = {"belief": ("tasks", "classes")}
    memory = Memory("shared-confusion-1", graph, gold, axes, MAX_ROUNDS - 1)
    first = {"belief": first_guess(graph, gold).copy()}
    return converge(graph, gold, memory, first, advance, weights, budget, TOLERANCE)


def _odds(chance: Floats) -> Floats:
    return chance / (1 - chance)


def _settle(
    graph: Graph,
    gold: Ints,
    improve: Callable[[Floats], Floats],
    budget: Budget,
    rounds: int | None = None,
) -> Floats:
    """From the vote to a fixed point."""
    belief = first_guess(graph, gold)
    for _ in budget.limit(range(rounds or MAX_ROUNDS)):
        previous, belief = belief, improve(belief)
        if not rounds and np.abs(belief - previous).sum() < TOLERANCE * graph.T:
            break
    return belief


def _round(graph: Graph, gold: Ints, model: _Model, *, by_pair: bool) -> Callable[[Floats], Floats]:
    """The step from [T, K] beliefs to better ones. Votes are grouped by pair, or else by label.

    Only checked tasks teach. A lone vote says nothing about its worker, and learning from it
    lets the likeliest class swallow a sparse campaign.
    """
    require_room(graph.T * graph.K, "tasks x classes")
    pair_worker, pair_label, _ = graph.pairs
    P = len(pair_worker)
    own_label = np.arange(P) * graph.K + pair_label  # into a flat [P, K]
    checked = ((graph.degree > 1) | (gold >= 0) & (graph.degree > 0)).astype(np.float64)
    teaches = np.repeat(checked, graph.K).reshape(graph.T, graph.K)
    votes = graph.per_worker(checked[graph.task])  # [W]
    expected = (1 + 1 / graph.K) / 2
    # A checked task counts toward the class sizes by its belief as far as the graph is deep.
    by_vote = np.einsum("t,tk->k", (graph.degree > 0) - graph.depth * checked, graph.shares)

    def count(taught: Floats, b: Block) -> tuple[Floats, Floats, Floats]:
        """Beliefs summed by group of votes, [W] in each worker's answers, and [K] in all."""
        own = taught[b.rows]
        if by_pair:
            groups = sums(b.pair, b.task, own, P)
            right = sums(pair_worker, own_label, groups.reshape(-1, 1), graph.W)
        else:
            groups = sums(b.label, b.task, own, graph.K)
            right = sums(b.worker, b.cell, own.reshape(-1, 1), graph.W)
        return groups, right[:, 0], np.einsum("tk->k", own)

    def improve(belief: Floats) -> Floats:
        taught, better = belief * teaches, np.empty_like(belief)
        groups, right, sizes = total(graph.blocks, partial(count, taught))
        crowd = (right.sum() + CROWD_STRENGTH * expected) / (votes.sum() + CROWD_STRENGTH)
        record = right + WORKER_STRENGTH * crowd, votes + WORKER_STRENGTH
        sizes = graph.depth * sizes + by_vote + CLASS_STRENGTH

        def accuracy(b: Block) -> Floats:
            own = taught[b.rows], checked[b.rows]
            return accuracy_elsewhere(b.task, b.worker, b.label, *own, *record)

        def infer(b: Block) -> tuple[()]:
            prior = np.log(sizes - graph.depth * taught[b.rows])
            better[b.rows] = pin(softmax(evidence(b) + prior), gold[b.rows])
            return ()

        evidence = model(taught, groups, accuracy)
        total(graph.blocks, infer)
        return better

    return improve
