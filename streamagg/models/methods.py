"""The entry point of the batch methods. torch is imported only when a neural method runs."""

import numpy as np

from streamagg.errors import InputError
from streamagg.models import committee
from streamagg.models.calibration import ground
from streamagg.models.classic.anchor import anchor
from streamagg.models.classic.bwa import bwa
from streamagg.models.classic.dawid_skene import dawid_skene
from streamagg.models.classic.ebcc import ebcc
from streamagg.models.classic.majority import majority
from streamagg.models.graph import Graph, Ints, require_room
from streamagg.models.votes import Fit, Votes, Weights

METHODS = ("auto", "mv", "ds", "ebcc", "bwa", "laa-b", "laa-o", "laa-l", "athena", "athena-paper")

_CLASSIC = {"ds": dawid_skene, "ebcc": ebcc, "bwa": bwa}


def fit(
    method: str,
    votes: Votes,
    *,
    seed: int = 0,
    weights: Weights | None = None,
    device: str | None = None,
    search: bool = False,
) -> Fit:
    """Infer every task's class. Blocks while it trains, and gives one result for one seed on a CPU.

    `weights` is an earlier `Fit.weights` to start from; any that do not suit mean a cold start.
    `device` is a torch device, by default CUDA when present.
    `search` has LAA choose its settings by validation loss.

    Raises InputError for an unknown method or device, or a campaign too large for the method.
    """
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    require_room(len(votes.tasks) * len(votes.classes), "tasks x classes")
    graph, gold, seed = Graph(votes), votes.gold, seed % 2**63
    if graph.K == 0:
        return Fit(np.zeros((graph.T, 0), np.float32))
    if method == "mv" or graph.K == 1 or graph.E == 0:
        return Fit(majority(graph, gold).astype(np.float32))
    if method == "auto":
        return committee.fit(graph, gold, seed=seed, weights=weights, device=device)
    if method in _CLASSIC:
        return Fit(ground(graph, _CLASSIC[method](graph, gold), gold).astype(np.float32))
    return _fit_neural(method, graph, gold, seed, weights, device, search)


def _fit_neural(
    method: str,
    graph: Graph,
    gold: Ints,
    seed: int,
    weights: Weights | None,
    name: str | None,
    search: bool,
) -> Fit:
    from streamagg.models.neural import athena, athena_paper, laa, laa_search
    from streamagg.models.neural.training import choose_device

    device = choose_device(name)
    model: laa.Laa | athena.Athena | athena_paper.PaperAthena
    if method == "athena":
        model = athena.train(graph, anchor(graph, gold), seed=seed, weights=weights, device=device)
    elif method == "athena-paper":
        paper = athena_paper.Settings()
        model = athena_paper.train(graph, gold, paper, seed=seed, weights=weights, device=device)
    else:
        variant = laa.VARIANTS[method]
        if search:
            grid = laa_search.grid(variant)
            variant = laa_search.search(graph, gold, grid, seed=seed, device=device)
        model = laa.train(graph, gold, variant, seed=seed, weights=weights, device=device)
    posterior = ground(graph, model.posterior, gold).astype(np.float32)
    return Fit(posterior, model.weights, model.start.warm, model.start.epochs, str(device))
