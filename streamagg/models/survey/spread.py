"""How much workers really differ, beyond what chance gives to a few answers each.

A prior of strength s lets a rate p vary between workers by p (1 - p) / (s + 1). Each strength
follows from the covariance between two votes of one worker, by the method of moments:

    skill = covariance of agreeing with the task's other votes, scaled to that of being right
    lean  = covariance of (the vote - the shares of the task's other votes), summed over classes

Where workers are alike, the strengths are large, and every model tends to the majority vote.
"""

from typing import NamedTuple

import numpy as np

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints, sum_rows
from streamagg.models.traits import ROW_STRENGTH, WORKER_STRENGTH

MAX_STRENGTH = 1000.0
_PRIOR_DEVIATION = 0.1  # of 1 / strength, around that of the weakest
_FULL_RECORD = 10  # votes, from which a worker's say stops growing with their square
_LEAST_SLOPE = 0.2
_LEAST_VARIANCE = 0.02


class Spread(NamedTuple):
    worker_strength: float
    row_strength: float
    lean: float
    dissent: float


class Estimate(NamedTuple):
    value: float
    error: float  # its standard error, if workers are alike

    def over(self, scale: float) -> "Estimate":
        return Estimate(self.value / scale, self.error / scale)

    def shrunk_to(self, prior: float) -> float:
        """The posterior mean, under a Gaussian prior. A variance is never negative."""
        trust = _PRIOR_DEVIATION**2 / (_PRIOR_DEVIATION**2 + self.error**2)
        return trust * max(self.value, 0) + (1 - trust) * prior


def agreement_of(graph: Graph) -> Floats:
    """[E] the share of its task's other votes that each vote agrees with. None may be alone."""
    agreement: Floats = graph.counts[graph.task, graph.label] - 1
    return agreement / (graph.degree[graph.task] - 1)


def between_workers(worker: Ints, residual: Floats) -> Estimate:
    """The covariance between two of a worker's [E] residuals."""
    sums = np.bincount(worker, residual).astype(np.float64)
    return _covariance(worker, sums**2, residual**2)


def measure(graph: Graph) -> Spread:
    """Every task has two votes or more."""
    agreement = agreement_of(graph)
    agreed = float(agreement.mean())
    chance = float(((graph.counts.sum(axis=0) / graph.E) ** 2).sum())

    # If all had accuracy a, agreement would rise with a worker's own by (a K - 1) / (K - 1).
    slope = np.sqrt(max((agreed * graph.K - 1) / (graph.K - 1), _LEAST_SLOPE**2))
    accuracy = (1 + slope * (graph.K - 1)) / graph.K
    variance = max(accuracy * (1 - accuracy), _LEAST_VARIANCE)
    skill = between_workers(graph.worker, agreement - agreed).over(slope**2 * variance)

    lean = _leanings(graph).over(max(1 - agreed, _LEAST_VARIANCE))
    # A worker's rows vary apart, so their mix varies less: by the sum of the squared class shares.
    rows = lean.over(chance)
    return Spread(
        worker_strength=_strength(skill, WORKER_STRENGTH),
        row_strength=_strength(rows, ROW_STRENGTH),
        lean=round(max(lean.value, 0), 4),
        dissent=round(1 - agreed, 3),
    )


def _leanings(graph: Graph) -> Estimate:
    """A vote's residual is one_hot * (1 + other) - counts * other, and is never built."""
    other = 1 / np.maximum(graph.degree - 1, 1)  # [T] the share that one other vote makes
    own = 1 + other[graph.task]
    others = graph.counts * other[:, None]
    said = np.bincount(graph.worker * graph.K + graph.label, own, graph.W * graph.K)
    sums = said.reshape(graph.W, graph.K) - sum_rows(graph.worker, graph.task, others, graph.W)
    squares = own**2 - 2 * own * others[graph.task, graph.label]
    squares += (others**2).sum(axis=1)[graph.task]
    value, error = _covariance(graph.worker, (sums**2).sum(axis=1), squares)
    return Estimate(value, error / np.sqrt(graph.K - 1))  # each class is a further look


def _covariance(worker: Ints, squared_sums: Floats, squares: Floats) -> Estimate:
    """A sum over pairs of a worker's votes is the [W] squared sum, less the [E] squares."""
    votes = np.bincount(worker, minlength=len(squared_sums))
    weight = 1 / (votes + _FULL_RECORD)
    pairs = votes * (votes - 1.0)
    total = max(float((weight * pairs).sum()), 1e-9)
    products = squared_sums - np.bincount(worker, squares, len(squared_sums))
    error = squares.mean() * np.sqrt(2 * (weight**2 * pairs).sum()) / total
    return Estimate(float((weight * products).sum() / total), float(error))


def _strength(variation: Estimate, weakest: float) -> float:
    strength = 1 / max(variation.shrunk_to(1 / weakest), 1 / MAX_STRENGTH)
    return float(f"{max(strength, weakest):.2g}")
