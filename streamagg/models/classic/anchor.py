"""The choice between one accuracy per worker and a full confusion matrix.

One coin is the better model when workers err together, as Dawid-Skene then mistakes their shared
errors for a class. But when many workers lean to one answer, one coin takes them for experts and
lets that class swallow the others. That failure shows in the class shares, with no gold needed.
"""

import numpy as np

from streamagg.models.classic.dawid_skene import dawid_skene, one_coin
from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import Graph, TooLargeError
from streamagg.models.compute.loops import Floats, Ints

SOUND, COLLAPSED = 0.15, 0.4  # divergence of the two models' class shares, in nats


def anchor(graph: Graph, gold: Ints, budget: Budget = UNLIMITED) -> Floats:
    """[T, K] the rough labels that the adapted ATHENA measures workers against."""
    coin = one_coin(graph, gold, budget.part(0.5))
    try:
        full = dawid_skene(graph, gold, budget)
    except TooLargeError:
        return coin
    return blend(graph, coin, full)


def blend(graph: Graph, coin: Floats, full: Floats) -> Floats:
    """[T, K] the anchor, from the two models' posteriors."""
    share = confusion_share(graph, coin, full)
    return share * full + (1 - share) * coin


def confusion_share(graph: Graph, coin: Floats, full: Floats) -> float:
    """From 0 to 1, as the one-coin posterior loses classes that Dawid-Skene's finds."""
    voted = graph.degree > 0
    found, kept = (belief[voted].mean(axis=0) + 1e-4 for belief in (full, coin))
    divergence = found @ np.log(found / kept)
    return float(np.clip((divergence - SOUND) / (COLLAPSED - SOUND), 0, 1))
