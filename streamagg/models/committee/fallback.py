"""Falling back to the majority vote, where a model had too little to learn from."""

import numpy as np

from streamagg.models.classic.majority import majority
from streamagg.models.compute.graph import Graph, pin
from streamagg.models.compute.loops import Floats, Ints
from streamagg.models.model import Problem

ENOUGH_CHECKED = 100
ENOUGH_CHECKED_SHARE = 0.5  # of all votes
ENOUGH_PER_WORKER_AND_CLASS = 10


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
