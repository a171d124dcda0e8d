"""Dawid and Skene's model with one confusion matrix, whose diagonal each worker's skill shifts.

    pi[w, k, l] ~ crowd[k, l] * skill[w]   if l = k
                  crowd[k, l]              otherwise

skill[w] is the worker's odds of a right answer over the crowd's. The model suits ordered classes,
where some are harder than others for everybody. It can be slow to converge, so it goes on from
earlier beliefs. confusion.py has the posterior and the accuracies.
"""

from functools import partial

import numpy as np

from streamagg.models.classic.confusion import ROW_STRENGTH, Counts, LogLikelihood, Round
from streamagg.models.classic.em import MAX_ROUNDS, resume
from streamagg.models.classic.majority import first_guess
from streamagg.models.compute.blocks import Block, sum_blocks
from streamagg.models.compute.graph import Graph, require_room
from streamagg.models.compute.loops import Floats, normalise, sum_rows
from streamagg.models.model import Problem, Trained
from streamagg.models.warm import Axes, Parameters, WarmStart

_AXES: Axes = {"belief": ("tasks", "classes")}


def fit(problem: Problem) -> Trained:
    """Raises TooLargeError."""
    graph = problem.graph
    require_room(graph.W * graph.K, "workers x classes")
    improve = Round(problem, partial(_estimate, graph), by_pair=False)

    def advance(parameters: Parameters) -> tuple[Floats, Parameters]:
        belief = improve(parameters["belief"])
        return belief, {"belief": belief}

    warm_start = WarmStart("shared-confusion-1", graph, problem.gold, _AXES, MAX_ROUNDS - 1)
    return resume(problem, warm_start, {"belief": first_guess(graph, problem.gold).copy()}, advance)


def _estimate(graph: Graph, counts: Counts) -> LogLikelihood:
    log_odds = np.empty_like(counts.belief)  # summed over the votes for each class

    def rate_workers(block: Block) -> tuple[float, Floats]:
        accuracy = counts.accuracy(block)
        odds = accuracy / (1 - accuracy)
        log_odds[block.rows] = block.tally(np.log(odds))
        return accuracy.sum(), np.bincount(block.worker, odds, graph.W).astype(np.float64)

    right, summed_odds = sum_blocks(graph.blocks, rate_workers)
    crowd_odds = right / (graph.E - right)
    crowd = normalise(counts.confusion.T.copy() + 1 + ROW_STRENGTH * np.eye(graph.K))
    skill = summed_odds / crowd_odds / np.maximum(graph.volume, 1)  # [W]
    log_row_sums = np.log1p(np.outer(skill - 1, crowd.diagonal()))  # [W, K]
    log_crowd = np.log(crowd).T.copy() - np.log(crowd_odds) * np.eye(graph.K)
    return lambda block: (
        log_odds[block.rows]
        + sum_rows(block.task, block.label, log_crowd, block.T)
        - sum_rows(block.task, block.worker, log_row_sums, block.T)
    )
