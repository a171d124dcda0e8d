"""The entry point of the batch methods. torch is imported only when a neural method runs."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from streamagg.contract.errors import InputError
from streamagg.models.classic.anchor import anchor
from streamagg.models.classic.bwa import bwa
from streamagg.models.classic.dawid_skene import dawid_skene
from streamagg.models.classic.ebcc import ebcc
from streamagg.models.classic.majority import majority
from streamagg.models.committee import committee
from streamagg.models.committee.calibration import ground
from streamagg.models.compute.budget import Budget
from streamagg.models.compute.graph import Graph, require_room
from streamagg.models.compute.loops import Floats, Ints
from streamagg.models.votes import Fit, Votes, Weights
from streamagg.models.warm import Trained

METHODS = ("auto", "mv", "ds", "ebcc", "bwa", "laa-b", "laa-o", "laa-l", "athena", "athena-paper")

_CLASSIC: dict[str, Callable[[Graph, Ints, Budget], Floats]] = {
    "ds": dawid_skene,
    "ebcc": lambda graph, gold, budget: ebcc(graph, gold, budget).posterior,
    "bwa": bwa,
}


def fit(
    method: str,
    votes: Votes,
    *,
    seed: int = 0,
    weights: Weights | None = None,
    device: str | None = None,
    search: bool = False,
    budget: float | None = None,
) -> Fit:
    """Infer every task's class. Blocks while it trains, and gives one result for one seed on a CPU.

    `weights` is an earlier `Fit.weights` to start from; any that do not suit mean a cold start.
    `device` is a torch device, by default CUDA when present.
    `search` has LAA choose its settings by validation loss.
    `budget` is the seconds after which learning stops, so the result then depends on the machine.
    Predicting comes on top. A model that was cut short has less say, and its weights record the
    epochs that the next fit owes it.

    Raises InputError for an unknown method or device, or a campaign too large for the method.
    """
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    require_room(len(votes.tasks) * len(votes.classes), "tasks x classes")
    time = Budget(math.inf if budget is None else budget)
    graph, gold, seed = Graph(votes), votes.gold, seed % 2**63
    if graph.K == 0:
        return Fit(np.zeros((graph.T, 0), np.float32))
    if method == "mv" or graph.K == 1 or graph.E == 0:
        return Fit(majority(graph, gold).astype(np.float32))
    if method == "auto":
        return committee.fit(graph, gold, seed=seed, weights=weights, device=device, budget=time)
    if method in _CLASSIC:
        return Fit(ground(graph, _CLASSIC[method](graph, gold, time), gold).astype(np.float32))
    return _fit_neural(method, graph, gold, seed, weights, device, search, time)


def _fit_neural(
    method: str,
    graph: Graph,
    gold: Ints,
    seed: int,
    weights: Weights | None,
    name: str | None,
    search: bool,
    budget: Budget,
) -> Fit:
    from streamagg.models.neural import athena, athena_paper, laa, laa_search
    from streamagg.models.neural.training import choose_device, one_thread

    device = choose_device(name)
    train: Callable[..., Trained]
    with one_thread():
        if method == "athena":
            train = partial(athena.train, graph, anchor(graph, gold, budget.part(0.2)))
        elif method == "athena-paper":
            train = partial(athena_paper.train, graph, gold, athena_paper.Settings())
        else:
            variant = laa.VARIANTS[method]
            if search:
                grid = laa_search.grid(variant)
                variant = laa_search.search(graph, gold, grid, seed=seed, device=device)
            train = partial(laa.train, graph, gold, variant)
        model = train(seed=seed, weights=weights, device=device, budget=budget)
    posterior = ground(graph, model.posterior, gold).astype(np.float32)
    return Fit(posterior, model.weights, model.warm, model.epochs, str(device))
