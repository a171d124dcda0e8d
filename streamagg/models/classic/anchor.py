"""The rough labels that the adapted ATHENA measures workers against."""

from streamagg.models.classic.dawid_skene import dawid_skene, one_coin
from streamagg.models.graph import Floats, Graph


def anchor(graph: Graph) -> Floats:
    coin = one_coin(graph, graph.no_gold)
    if (coin.sum(axis=0) < 0.2 * graph.shares.sum(axis=0)).any():
        return dawid_skene(graph, graph.no_gold)
    return coin
