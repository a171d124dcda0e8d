"""Dawid and Skene's model (1979), with three priors on the workers' confusion matrices.

Worker w answers l on a task of class k with probability pi[w, k, l], and a task's posterior is
the class prior times the likelihood of its votes. Two things differ from plain EM. Rates are
shrunk, from a row toward its worker and from a worker toward the crowd. And each vote is judged
by counts that leave its own task out, so that no answer vouches for itself.
"""

from collections.abc import Callable

import numpy as np

from streamagg.models.graph import Floats, Graph, Ints, incidence, pin, require_room, softmax

ROW_STRENGTH = 3.0  # pseudo-votes that pull a confusion row toward its prior
WORKER_STRENGTH = 5.0  # ... a worker's accuracy toward the crowd's
CROWD_STRENGTH = 10.0  # ... the crowd's accuracy toward halfway between chance and perfect
CLASS_STRENGTH = 5.0  # pseudo-tasks of each class
MAX_ROUNDS = 100
TOLERANCE = 1e-4  # mean change of a task's posterior


def one_coin(graph: Graph, gold: Ints) -> Floats:
    """[T, K] posterior with one accuracy per worker and errors spread evenly."""

    def evidence(belief: Floats) -> Floats:
        accuracy = _accuracy(graph, belief)
        return graph.tally(np.log(accuracy * (graph.K - 1) / (1 - accuracy)))

    return _iterate(graph, gold, evidence)


def dawid_skene(graph: Graph, gold: Ints) -> Floats:
    """[T, K] posterior with a confusion matrix per worker, shrunk toward their one coin."""
    edges = np.arange(graph.E)

    def prior(belief: Floats) -> Floats:
        accuracy = _accuracy(graph, belief)
        rate = np.repeat(((1 - accuracy) / (graph.K - 1))[:, None], graph.K, axis=1)
        rate[edges, graph.label] = accuracy
        return rate

    return _iterate(graph, gold, _confusion_evidence(graph, prior, ROW_STRENGTH))


def shared_confusion(graph: Graph, gold: Ints) -> Floats:
    """[T, K] posterior with rows shrunk toward the crowd's confusion, shifted by worker skill.

    It suits ordered classes, where everybody makes the same near misses.
    """
    edges = np.arange(graph.E)

    def prior(belief: Floats) -> Floats:
        crowd = belief.T @ graph.counts + np.eye(graph.K) + 1 / graph.K  # [K true, K said]
        crowd /= crowd.sum(axis=1, keepdims=True)
        accuracy = _accuracy(graph, belief)
        mean = accuracy.mean()
        odds = accuracy / (1 - accuracy) * (1 - mean) / mean  # [E]
        rate: Floats = crowd.T[graph.label]
        rate[edges, graph.label] *= odds
        rate /= 1 + np.outer(odds - 1, crowd.diagonal())
        return rate

    return _iterate(graph, gold, _confusion_evidence(graph, prior, 10 * ROW_STRENGTH))


def _accuracy(graph: Graph, belief: Floats) -> Floats:
    """[E] the accuracy of each vote's worker on their other votes."""
    right = belief[graph.task, graph.label]
    expected = (1 + 1 / graph.K) / 2
    crowd = (right.sum() + CROWD_STRENGTH * expected) / (graph.E + CROWD_STRENGTH)
    others = graph.per_worker(right)[graph.worker] - right
    accuracy: Floats = (others + WORKER_STRENGTH * crowd) / (
        graph.volume[graph.worker] - 1 + WORKER_STRENGTH
    )
    return accuracy


def _confusion_evidence(
    graph: Graph, prior: Callable[[Floats], Floats], strength: float
) -> Callable[[Floats], Floats]:
    """Map beliefs to [T, K] log-likelihoods, given each vote's [E, K] prior rate."""
    require_room(graph.E * graph.K, "votes x classes")
    pair_worker, _, pair = graph.pairs
    by_pair = incidence(pair, graph.task, (len(pair_worker), graph.T))
    by_worker = incidence(graph.worker, graph.task, (graph.W, graph.T))
    by_task = incidence(graph.task, np.arange(graph.E), (graph.T, graph.E))

    def evidence(belief: Floats) -> Floats:
        own = belief.take(graph.task, axis=0)  # [E, K]
        rate = (by_pair @ belief).take(pair, axis=0) - own
        rate += strength * prior(belief)
        rate /= (by_worker @ belief + strength).take(graph.worker, axis=0) - own
        result: Floats = by_task @ np.log(rate, out=rate)
        return result

    return evidence


def _iterate(graph: Graph, gold: Ints, evidence: Callable[[Floats], Floats]) -> Floats:
    """Refine the vote shares to a fixed point."""
    voted = (graph.degree > 0).astype(np.float64)
    belief = pin(graph.shares, gold)
    for _ in range(MAX_ROUNDS):
        sizes = voted @ belief - voted[:, None] * belief + CLASS_STRENGTH
        previous, belief = belief, pin(softmax(evidence(belief) + np.log(sizes)), gold)
        if np.abs(belief - previous).sum() < TOLERANCE * graph.T:
            break
    return belief
