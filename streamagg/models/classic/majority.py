"""The majority vote."""

import numpy as np

from streamagg.models.compute.graph import Graph, pin
from streamagg.models.compute.loops import Floats, Ints, normalise


def majority(graph: Graph, gold: Ints) -> Floats:
    """[T, K] vote shares, with one more vote spread evenly so that a lone answer is not sure."""
    return pin(normalise(graph.counts + 1 / graph.K), gold)


def first_guess(graph: Graph, gold: Ints) -> Floats:
    """[T, K] vote shares, with each worker weighted by their record on gold.

    EM stays near its start. Pinning a few tasks would not move it off a wrong majority.
    """
    if not (gold >= 0).any():
        return graph.shares
    truth = gold[graph.task]
    tested = graph.per_worker((truth >= 0).astype(np.float64))
    right = graph.per_worker((truth == graph.label).astype(np.float64))
    edge_over_chance = (right - tested / graph.K + 2.5 * (1 - 1 / graph.K)) / (tested + 5)
    votes = graph.tally(np.maximum(edge_over_chance, 0.01)[graph.worker])
    return pin(normalise(votes + (graph.degree == 0)[:, None]), gold)
