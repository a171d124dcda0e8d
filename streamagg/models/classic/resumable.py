"""The loop of the classic models that converge slowly, and so go on from an earlier fit."""

from collections.abc import Callable

import numpy as np

from streamagg.models.compute.budget import Budget
from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints
from streamagg.models.votes import Weights
from streamagg.models.warm import Memory, Parameters, Trained

# EM stays near its start, so it starts afresh once the data that chose it has been outgrown.
MAX_GROWTH = np.array([5, 2])  # of the votes, and of the gold


def converge(
    graph: Graph,
    gold: Ints,
    memory: Memory,
    parameters: Parameters,
    advance: Callable[[Parameters], tuple[Floats, Parameters]],
    weights: Weights | None,
    budget: Budget,
    tolerance: float,
) -> Trained:
    """`advance` returns the [T, K] beliefs under some parameters, and better parameters.

    Those behind the last beliefs are saved, so that the same votes give the same beliefs again.
    """
    size = np.array([graph.E, np.count_nonzero(gold >= 0)])
    basis = (weights or {}).get("basis", np.empty(0))
    current = basis.shape == size.shape and (size <= MAX_GROWTH * basis).all()
    start = memory.restore(parameters, weights if current else None)
    belief, better = advance(parameters)
    done = 0
    for _ in budget.limit(range(start.epochs)):
        done += 1
        previous, parameters = belief, better
        belief, better = advance(parameters)
        if np.abs(belief - previous).sum() < tolerance * graph.T:
            done = start.epochs  # nothing is owed
            break
    saved = memory.save(parameters, done) | {"basis": basis if start.warm else size}
    return Trained(belief, saved, start.warm, done)
