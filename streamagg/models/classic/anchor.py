"""The choice between one accuracy per worker and a full confusion matrix.

One coin is the better model when workers err together, as Dawid-Skene then mistakes their shared
errors for a class. But when many workers lean to one answer, one coin takes them for experts and
lets that class swallow the others. That failure shows in the class shares, with no gold needed:

    collapse = KL(Dawid-Skene's class shares || one-coin's), mapped from 0.15..0.4 nats to 0..1
    anchor   = collapse * Dawid-Skene's posterior + (1 - collapse) * one-coin's
"""

from dataclasses import replace

import numpy as np

from streamagg.models.classic import dawid_skene, one_coin
from streamagg.models.compute.graph import Graph, TooLargeError
from streamagg.models.compute.loops import Floats
from streamagg.models.model import Problem

SOUND = 0.15  # nats
COLLAPSED = 0.4
BUDGET_SHARE = 0.2


def fit_anchor(problem: Problem) -> Floats:
    """[T, K] the rough labels that the adapted ATHENA measures workers against."""
    coin = problem.baselines.get("one-coin")
    full = problem.baselines.get("ds")
    if coin is None or full is None:
        budget = problem.budget.part(BUDGET_SHARE)
        coin = one_coin.fit(replace(problem, budget=budget.part(0.5))).posterior
        try:
            full = dawid_skene.fit(replace(problem, budget=budget)).posterior
        except TooLargeError:
            return coin
    share = collapse(problem.graph, coin, full)
    return share * full + (1 - share) * coin


def collapse(graph: Graph, coin: Floats, full: Floats) -> float:
    """From 0 to 1, as the one-coin posterior loses classes that Dawid-Skene's finds."""
    voted = graph.degree > 0
    found = full[voted].mean(axis=0) + 1e-4
    kept = coin[voted].mean(axis=0) + 1e-4
    divergence = found @ np.log(found / kept)
    return float(np.clip((divergence - SOUND) / (COLLAPSED - SOUND), 0, 1))
