"""The two outer loops of the classic models: from the vote, or on from an earlier fit."""

from collections.abc import Callable

import numpy as np

from streamagg.models.classic.majority import first_guess
from streamagg.models.compute.loops import Floats
from streamagg.models.model import Problem, Trained
from streamagg.models.warm import Parameters, WarmStart

MAX_ROUNDS = 100
TOLERANCE = 1e-4  # mean change of a task's posterior
# EM stays near its start, so it starts afresh once the data that chose it has been outgrown.
MAX_VOTE_GROWTH = 5
MAX_GOLD_GROWTH = 2


def converge(
    problem: Problem, improve: Callable[[Floats], Floats], rounds: int | None = None
) -> Floats:
    """Improve the vote's [T, K] beliefs until they stop moving, or for exactly `rounds` rounds."""
    belief = first_guess(problem.graph, problem.gold)
    for _ in problem.budget.limit(range(rounds or MAX_ROUNDS)):
        previous = belief
        belief = improve(previous)
        if not rounds and _has_converged(previous, belief):
            break
    return belief


def resume(
    problem: Problem,
    warm_start: WarmStart,
    parameters: Parameters,
    advance: Callable[[Parameters], tuple[Floats, Parameters]],
) -> Trained:
    """Converge from the problem's weights if they suit, and else from the fresh `parameters`.

    `advance` returns the [T, K] beliefs under some parameters, and better parameters. Those behind
    the last beliefs are saved, so that the same votes give the same beliefs again. The weights
    gain the array "basis": the numbers of votes and of gold tasks at the last cold start.
    """
    size = np.array([problem.graph.E, np.count_nonzero(problem.gold >= 0)])
    basis = problem.weights.get("basis", np.empty(0))
    usable = basis.shape == size.shape and all(size <= basis * [MAX_VOTE_GROWTH, MAX_GOLD_GROWTH])
    schedule = warm_start.restore(parameters, problem.weights if usable else {})
    belief, better = advance(parameters)
    done = 0
    for _ in problem.budget.limit(range(schedule.epochs)):
        done += 1
        previous = belief
        parameters = better
        belief, better = advance(parameters)
        if _has_converged(previous, belief):
            done = schedule.epochs  # nothing is owed
            break
    weights = warm_start.save(parameters, done) | {"basis": basis if schedule.warm else size}
    return Trained(belief, weights, schedule.warm, done)


def _has_converged(previous: Floats, belief: Floats) -> bool:
    return bool(np.abs(belief - previous).sum() < TOLERANCE * len(belief))
