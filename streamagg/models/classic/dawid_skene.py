"""Dawid and Skene's model (1979), with three forms of confusion matrix.

Worker w answers l on a task of class k with probability pi[w, k, l], and a task's posterior is
the class prior times the likelihood of its votes. Two things differ from plain EM. Rates are
shrunk, from a row toward its worker and from a worker toward the crowd. And each vote is judged
by counts that leave its own task out, so that no answer vouches for itself.
"""

from collections.abc import Callable

import numpy as np

from streamagg.models.classic.majority import first_guess
from streamagg.models.graph import (
    Floats,
    Graph,
    Ints,
    incidence,
    normalise,
    pin,
    require_room,
    softmax,
)

ROW_STRENGTH = 3.0  # pseudo-votes that pull a confusion row toward its prior
WORKER_STRENGTH = 5.0  # ... a worker's accuracy toward the crowd's
CROWD_STRENGTH = 10.0  # ... the crowd's accuracy toward halfway between chance and perfect
CLASS_STRENGTH = 5.0  # pseudo-tasks of each class
MAX_ROUNDS = 100
TOLERANCE = 1e-4  # mean change of a task's posterior


def one_coin(graph: Graph, gold: Ints) -> Floats:
    """[T, K] posterior with one accuracy per worker, and errors that fall as the crowd's do."""
    said = incidence(graph.task, graph.label, (graph.T, graph.K))

    def evidence(belief: Floats, accuracy: Floats) -> Floats:
        errors = (said.T @ belief).T + 1  # [K true, K said]
        np.fill_diagonal(errors, 0)
        errors = normalise(errors) + np.eye(graph.K)
        result: Floats = graph.tally(np.log(accuracy / (1 - accuracy))) + said @ np.log(errors.T)
        return result

    return _iterate(graph, gold, evidence)


def dawid_skene(graph: Graph, gold: Ints) -> Floats:
    """[T, K] posterior with a confusion matrix per worker, shrunk toward their own accuracy."""
    require_room(graph.E * graph.K, "votes x classes")
    pair_worker, _, pair = graph.pairs
    edges = np.arange(graph.E)
    by_pair = incidence(pair, graph.task, (len(pair_worker), graph.T))
    by_worker = incidence(graph.worker, graph.task, (graph.W, graph.T))
    by_task = incidence(graph.task, edges, (graph.T, graph.E))

    def evidence(belief: Floats, accuracy: Floats) -> Floats:
        wrong = (1 - accuracy) / (graph.K - 1)
        own = belief.take(graph.task, axis=0)  # [E, K]
        rate = (by_pair @ belief).take(pair, axis=0)
        rate -= own
        rate += ROW_STRENGTH * wrong[:, None]
        rate[edges, graph.label] += ROW_STRENGTH * (accuracy - wrong)
        own -= (by_worker @ belief + ROW_STRENGTH).take(graph.worker, axis=0)
        rate /= np.negative(own, out=own)
        result: Floats = by_task @ np.log(rate, out=rate)
        return result

    return _iterate(graph, gold, evidence)


def shared_confusion(graph: Graph, gold: Ints) -> Floats:
    """[T, K] posterior with one confusion matrix, whose diagonal each worker's skill shifts.

    It suits ordered classes, where some are harder than others for everybody.
    """
    require_room(graph.W * graph.K, "workers x classes")
    said = incidence(graph.task, graph.label, (graph.T, graph.K))
    seen = incidence(graph.task, graph.worker, (graph.T, graph.W))

    def evidence(belief: Floats, accuracy: Floats) -> Floats:
        crowd = normalise((said.T @ belief).T + 1 + ROW_STRENGTH * np.eye(graph.K))
        mean = accuracy.mean()
        odds = accuracy / (1 - accuracy) * (1 - mean) / mean  # [E]
        typical = graph.per_worker(odds) / np.maximum(graph.volume, 1)  # [W]
        row_sums = 1 + np.outer(typical - 1, crowd.diagonal())  # [W, K]
        result: Floats = graph.tally(np.log(odds)) + said @ np.log(crowd.T)
        result -= seen @ np.log(row_sums)
        return result

    return _iterate(graph, gold, evidence)


def _iterate(graph: Graph, gold: Ints, evidence: Callable[[Floats, Floats], Floats]) -> Floats:
    """Alternate beliefs and [T, K] log-likelihoods, from the vote to a fixed point.

    Only checked tasks teach. A lone vote says nothing about its worker, and learning from it
    lets the likeliest class swallow a sparse campaign.
    """
    require_room(graph.T * graph.K, "tasks x classes")
    checked = ((graph.degree > 1) | (gold >= 0) & (graph.degree > 0)).astype(np.float64)
    counted = checked[graph.task]  # [E]
    other_votes = graph.per_worker(counted)[graph.worker] - counted
    expected = (1 + 1 / graph.K) / 2
    learned = graph.depth * checked  # [T] how far a task counts by belief, not by its votes
    by_vote = ((graph.degree > 0) - learned) @ graph.shares  # [K]

    belief = first_guess(graph, gold)
    for _ in range(MAX_ROUNDS):
        taught = belief * checked[:, None]
        right = taught[graph.task, graph.label]
        crowd = (right.sum() + CROWD_STRENGTH * expected) / (counted.sum() + CROWD_STRENGTH)
        other_right = graph.per_worker(right)[graph.worker] - right
        accuracy = (other_right + WORKER_STRENGTH * crowd) / (other_votes + WORKER_STRENGTH)  # [E]
        sizes = learned @ belief + by_vote + CLASS_STRENGTH - graph.depth * taught
        previous, belief = belief, pin(softmax(evidence(taught, accuracy) + np.log(sizes)), gold)
        if np.abs(belief - previous).sum() < TOLERANCE * graph.T:
            break
    return belief
