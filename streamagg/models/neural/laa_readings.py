"""What a trained LAA says of each worker and task (Yin et al., IJCAI 2017, sections 3.5 and 3.6).

The paper reads credibility off a worker's weights, and ambiguity off the task's scalar z. But the
L1 penalty makes the weights follow how much a worker answered, and z hardly varies between tasks.
So both are read here from what the classifier infers. With u(vote) its probability for the vote's
label given the task's other votes, and c(vote) that label's share among all tasks:

    credibility(worker) = sum (u - c) / (sum (1 - c) + 1)       over their votes, as Cohen's kappa
    ambiguity(task)     = (1 - support) / (1 - 1 / K)

The support is the inferred class's share of the task's votes, each weighed by its credibility.
"""

import numpy as np

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, normalise

WORKER_DOUBT = 1.0  # keeps a few lucky votes from earning full credibility
TASK_DOUBT = 0.5  # a vote spread over all classes, so that little evidence is ambiguous too


def credibility(graph: Graph, belief: Floats, borne_out: Floats) -> Floats:
    """[W] from -1 to 1, or NaN for a worker who shares no task.

    `belief` is the classifier's [T, K], and `borne_out` the [W] sums of u on shared tasks.
    """
    shared = (graph.degree[graph.task] > 1).astype(np.float64)
    class_shares = belief[graph.degree > 0].mean(axis=0)
    by_chance = graph.per_worker(shared * class_shares[graph.label])
    votes = graph.per_worker(shared)
    kappa = (borne_out - by_chance) / (votes - by_chance + WORKER_DOUBT)
    return np.where(votes > 0, kappa.clip(-1, 1), np.nan)


def ambiguity(graph: Graph, belief: Floats, credibilities: Floats) -> Floats:
    """[T] from 0 to 1, or NaN for a task with no vote."""
    weight = np.nan_to_num(credibilities).clip(min=0)
    shares = normalise(graph.tally(weight[graph.worker]) + TASK_DOUBT / graph.K)
    support = (belief * shares).sum(axis=1)
    scaled = (1 - support) / (1 - 1 / graph.K)
    return np.where(graph.degree > 0, scaled.clip(0, 1), np.nan)
