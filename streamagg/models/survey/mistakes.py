"""What a crowd's mistakes are like, as judged by a rough Dawid-Skene fit.

Mistakes that come from weak workers cancel out, so more votes cure them. Those that come from hard
tasks do not. `shared` is the part of the second kind:

    shared = by tasks / (by tasks + by workers + 0.01)

where each is the correlation between being right on two votes: of one task, or of one worker.
"""

import numpy as np

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, normalise, sum_rows
from streamagg.models.survey.spread import between_workers

SLIP_CLASSES = 16  # with more, a crowd seldom shows which it confuses
_SLIP_STRENGTH = 20.0  # pseudo-mistakes on each class, spread evenly
_NOISE = 0.01  # a correlation that is not worth telling from none


def slips(graph: Graph, posterior: Floats) -> Floats | None:
    """[K said, K true] how much likelier a mistake is than if all were equally likely."""
    if not 2 < graph.K <= SLIP_CLASSES:
        return None
    mistakes = sum_rows(graph.label, graph.task, posterior, graph.K).T.copy()
    mistakes += _SLIP_STRENGTH / (graph.K - 1)
    np.fill_diagonal(mistakes, 0)
    ratios = normalise(mistakes).T * (graph.K - 1) + np.eye(graph.K)
    return np.ascontiguousarray(np.maximum(ratios.round(2), 0.01))


def shared(graph: Graph, posterior: Floats) -> float:
    right = posterior[graph.task, graph.label]
    accuracy = right.mean()
    covariance = between_workers(graph.worker, right - accuracy).value
    by_workers = max(covariance, 0) / (accuracy * (1 - accuracy) + _NOISE)
    by_tasks = _correlation_in_tasks(graph, posterior)
    return round(float(by_tasks / (by_tasks + by_workers + _NOISE)), 2)


def _correlation_in_tasks(graph: Graph, posterior: Floats) -> float:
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
    return float(np.clip((together * weight).sum() / ((most * weight).sum() + 1e-6), 0, 1))
