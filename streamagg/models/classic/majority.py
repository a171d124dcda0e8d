"""The majority vote.

p(k | task) = (votes for k + 1 / K) / (votes + 1)
"""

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
    tested = np.bincount(graph.worker[truth >= 0], minlength=graph.W)
    right = np.bincount(graph.worker[truth == graph.label], minlength=graph.W)
    # Each worker also has five pseudo-votes, halfway between chance and perfect.
    edge_over_chance = (right - tested / graph.K + 2.5 * (1 - 1 / graph.K)) / (tested + 5)
    votes = graph.tally(np.maximum(edge_over_chance, 0.01)[graph.worker])
    return pin(normalise(np.where(graph.degree[:, None] > 0, votes, 1.0)), gold)
