"""Making a posterior no surer than the votes allow."""

import numpy as np

from streamagg.models.classic.majority import majority
from streamagg.models.compute.graph import Graph, pin
from streamagg.models.compute.loops import Floats, Ints, normalise
from streamagg.models.model import Problem

# An average of models is too sure with two classes; with more, its dissenters scatter and blur it.
BINARY_POWER = 0.75
CLASS_POWER = 1.5
DOUBT = 0.15  # mass spread over all classes for a task of five votes
FULL_DISSENT = 0.1  # a crowd that dissents less than this earns proportionally less doubt
FULL_CORRELATION = 0.02  # ... and so does one whose errors are less correlated than this
ENOUGH_CHECKED = 100
ENOUGH_CHECKED_SHARE = 0.5  # of all votes
ENOUGH_PER_WORKER_AND_CLASS = 10
RARE = 0.01  # of an even share of the votes; below it, a class counts in proportion


def checked_votes(graph: Graph, gold: Ints) -> int:
    """All votes but the first of each task without gold. Only these say who is reliable."""
    return graph.E - int(np.count_nonzero(graph.degree[gold < 0]))


def shrink_to_majority(problem: Problem, posterior: Floats) -> Floats:
    """[T, K] falling back to the majority vote where a model had too little to learn from."""
    graph = problem.graph
    checked = checked_votes(graph, problem.gold)
    # Enough in all, and enough either for each vote or for each worker and class.
    workers = np.count_nonzero(graph.volume)
    in_all = checked / ENOUGH_CHECKED
    for_votes = checked / (ENOUGH_CHECKED_SHARE * graph.E)
    for_workers = checked / (ENOUGH_PER_WORKER_AND_CLASS * graph.K * workers)
    evidence = min(1.0, in_all, max(for_votes, for_workers))
    trust = np.where(graph.degree[:, None] > 0, evidence, 0.0)
    return pin(trust * posterior + (1 - trust) * majority(graph, problem.gold), problem.gold)


def calibrate(graph: Graph, posterior: Floats) -> Floats:
    """[T, K] with room left for a crowd that is wrong together.

    Models that take votes as independent are near certain after a few that agree, yet on real
    crowds about one such task in fifteen is wrong. Each row p becomes

        normalise(normalise(p ** power) + doubt * presence / sum(presence))
        doubt = level * sqrt(5 / the task's votes)

    where `power` tends to 1 and `level` to nearly 0 as the workers' errors become independent.
    `presence` is 1 for all but very rare classes, so only a near tie with one can change a label.
    """
    dissent = 1 - posterior[graph.task, graph.label].mean()
    # With few tasks a correlation cannot be ruled out.
    correlated = correlation(graph, posterior) + 1 / (1 + np.count_nonzero(graph.degree > 1))
    dependence = min(1.0, correlated / FULL_CORRELATION)
    # A mistyped label is a class too, but must not change every task's confidence.
    presence = np.minimum(1.0, graph.counts.sum(axis=0) * graph.K / (RARE * graph.E))
    classes = max(2.0, float(presence.sum()))
    sharpening = CLASS_POWER * graph.depth * (1 - 2 / classes)  # none with two classes
    power = 1 + dependence * (BINARY_POWER - 1 + sharpening)
    level = DOUBT * dependence * min(1.0, dissent / FULL_DISSENT) + 1e-3
    doubt = level * np.sqrt(5 / np.maximum(graph.degree, 1))
    spread = doubt[:, None] * np.maximum(presence, 1e-3) / classes
    return normalise(normalise(posterior**power) + spread)


def correlation(graph: Graph, posterior: Floats) -> float:
    """How far two votes on a task are right or wrong together, beyond their workers' accuracies."""

    def per_task(values: Floats) -> Floats:
        return np.bincount(graph.task, values, graph.T).astype(np.float64)

    right = posterior[graph.task, graph.label]
    accuracy = (graph.per_worker(right) / np.maximum(graph.volume, 1))[graph.worker]
    variance = np.maximum(accuracy * (1 - accuracy), 0)
    # Sums over pairs of votes, each as a squared sum less its diagonal.
    surplus = graph.counts - per_task(accuracy)[:, None]
    together = (posterior * surplus**2).sum(axis=1)
    together -= per_task(right * (1 - 2 * accuracy) + accuracy**2)
    most = per_task(np.sqrt(variance)) ** 2 - per_task(variance)
    weight = 1 / np.maximum(graph.degree - 1, 1)  # or one huge task would decide
    return max(0.0, float((together * weight).sum() / ((most * weight).sum() + 1e-6)))
