"""The committee: no model wins everywhere, so a revision averages several."""

import numpy as np

from streamagg.models.classic.anchor import anchor
from streamagg.models.classic.dawid_skene import dawid_skene
from streamagg.models.classic.ebcc import ebcc
from streamagg.models.graph import Graph, Ints, pin
from streamagg.models.votes import Fit, Weights


def fit(graph: Graph, gold: Ints, *, seed: int, weights: Weights | None, device: str | None) -> Fit:
    """Average the members' posteriors."""
    from streamagg.models.neural import athena, laa
    from streamagg.models.neural.training import choose_device

    def part(name: str) -> Weights:
        return {k.partition("/")[2]: v for k, v in (weights or {}).items() if k.startswith(name)}

    where = choose_device(device)
    a = athena.train(graph, anchor(graph), seed=seed, weights=part("athena/"), device=where)
    o = laa.train(graph, gold, laa.Settings(), seed=seed, weights=part("laa-o/"), device=where)
    total = 2 * a.posterior(gold) + o.posterior + dawid_skene(graph, gold) + ebcc(graph, gold, seed)
    saved = {f"athena/{k}": v for k, v in a.weights.items()}
    saved |= {f"laa-o/{k}": v for k, v in o.weights.items()}
    shares = {"athena": 0.4, "laa-o": 0.2, "ds": 0.2, "ebcc": 0.2}
    posterior = pin(total / 5, gold).astype(np.float32)
    return Fit(posterior, saved, a.start.warm, a.start.epochs, str(where), shares)
