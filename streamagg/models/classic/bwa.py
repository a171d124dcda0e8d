"""BWA, the Bayesian weighted average.

Li, Rubinstein and Cohn, "Truth Inference at Scale" (WWW 2019).

For each class, a vote y[t, w] is a noisy 0 or 1 around the task's score z[t], with a precision
v[w] per worker under a Gamma prior. EM alternates between

    v[w] = (a_v + w's votes) / (b_v + sum over w's votes of (z[t] - y[t, w])^2)
    z[t] = (lambda * mean(z) + sum over t's votes of v[w] * y[t, w]) / (lambda + sum of those v[w])

The posterior is a task's scores, scaled to sum to 1.
"""

import numpy as np

from streamagg.models.classic.majority import first_guess
from streamagg.models.compute.graph import pin, require_room
from streamagg.models.compute.loops import normalise, sum_rows
from streamagg.models.model import Problem, Trained

PRIOR_VOTES = 15.0  # a_v
PRIOR_PRECISION = 1.0  # lambda
MAX_ROUNDS = 200
TOLERANCE = 1e-4  # the largest change of a score


def fit(problem: Problem) -> Trained:
    """Raises TooLargeError."""
    graph = problem.graph
    require_room(graph.W * graph.K, "workers x classes")
    cell = graph.worker * graph.K + graph.label
    said = np.bincount(cell, minlength=graph.W * graph.K).reshape(graph.W, graph.K)

    # b_v: the prior's errors, from how much the votes disagree with their own shares.
    spread = (graph.counts * (1 - graph.shares)).sum() / (graph.E * graph.K)
    prior_errors = PRIOR_VOTES * max(4 * (1 - 1 / graph.K) * spread, 1e-3)

    score = first_guess(graph, problem.gold)
    for _ in problem.budget.limit(range(MAX_ROUNDS)):
        agreed = np.bincount(cell, score[graph.task, graph.label], said.size).reshape(said.shape)
        squared_errors = sum_rows(graph.worker, graph.task, score**2, graph.W) - 2 * agreed + said
        precision = (PRIOR_VOTES + graph.volume[:, None]) / (prior_errors + squared_errors)
        total = graph.tally(precision.ravel()[cell]) + PRIOR_PRECISION * score.mean(axis=0)
        weight = sum_rows(graph.task, graph.worker, precision, graph.T) + PRIOR_PRECISION
        previous = score
        score = pin(total / weight, problem.gold)
        if np.abs(score - previous).max() < TOLERANCE:
            break
    return Trained(normalise(score))
