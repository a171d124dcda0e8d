"""BWA: Li, Rubinstein and Cohn, "Truth Inference at Scale" (WWW 2019).

For each class, a vote is a noisy 0 or 1 around the task's score, with a precision per worker
under a Gamma prior. EM alternates between precisions and precision-weighted averages.
"""

import numpy as np

from streamagg.models.classic.majority import first_guess
from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import Graph, pin, require_room
from streamagg.models.compute.loops import Floats, Ints, normalise, sums

PRIOR_VOTES = 15.0  # a_v
PRIOR_PRECISION = 1.0  # lambda
MAX_ROUNDS = 200


def bwa(graph: Graph, gold: Ints, budget: Budget = UNLIMITED) -> Floats:
    """[T, K] normalised scores."""
    require_room(graph.W * graph.K, "workers x classes")
    pair_worker, pair_label, pair = graph.pairs
    said = np.zeros((graph.W, graph.K))
    said[pair_worker, pair_label] = np.bincount(pair)
    cell = graph.worker * graph.K + graph.label

    # b_v: the prior's errors, from how much the votes disagree with their own shares.
    spread = (graph.counts * (1 - graph.shares)).sum() / (graph.E * graph.K)
    prior_errors = PRIOR_VOTES * max(4 * (1 - 1 / graph.K) * spread, 1e-3)

    score = first_guess(graph, gold)
    for _ in budget.limit(range(MAX_ROUNDS)):
        agreed = np.bincount(cell, score[graph.task, graph.label], said.size).reshape(said.shape)
        errors = sums(graph.worker, graph.task, score**2, graph.W) - 2 * agreed + said  # squared
        precision = (PRIOR_VOTES + graph.volume[:, None]) / (prior_errors + errors)
        total = graph.tally(precision.ravel()[cell]) + PRIOR_PRECISION * score.mean(axis=0)
        weight = sums(graph.task, graph.worker, precision, graph.T) + PRIOR_PRECISION
        previous, score = score, pin(total / weight, gold)
        if np.abs(score - previous).max() < 1e-4:
            break
    return normalise(score)
