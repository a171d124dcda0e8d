"""The majority vote."""

from streamagg.models.graph import Floats, Graph, Ints, normalise, pin


def majority(graph: Graph, gold: Ints) -> Floats:
    """[T, K] vote shares, with one more vote spread evenly so that a lone answer is not sure."""
    return pin(normalise(graph.counts + 1 / graph.K), gold)
