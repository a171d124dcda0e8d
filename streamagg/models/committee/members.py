"""Fitting the committee's members, so that one failure costs only that member."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from streamagg.contract.errors import StreamaggError
from streamagg.models.classic.anchor import anchor, blend
from streamagg.models.classic.dawid_skene import dawid_skene, one_coin, shared_confusion
from streamagg.models.classic.decoy import decoy
from streamagg.models.classic.ebcc import ebcc
from streamagg.models.compute.budget import Budget
from streamagg.models.compute.graph import Graph, finite
from streamagg.models.compute.loops import Floats, Ints
from streamagg.models.compute.threads import cores, in_order
from streamagg.models.votes import Weights
from streamagg.models.warm import Trained

FOLDS = 3
NEURAL = ("athena", "laa-o")
THREADS_FROM = 5_000  # votes; on fewer, threads only wait for the interpreter
# Rough costs, by which they share a budget. They begin in this order.
COSTS = {
    "one-coin": 1,
    "ds": 1,
    "athena": 10,
    "ebcc": 5,
    "laa-o": 5,
    "shared-confusion": 2,
    "decoy": 2,
}

_Model = Callable[[Graph, Ints, Budget, Weights], Trained]
_Member = Callable[[Budget, Weights], Trained]


@dataclass
class Members:
    """Posteriors in which no gold task's row has seen that task's gold.

    The three Dawid-Skene models learn from gold and are cross-fitted. The others never see it.
    """

    graph: Graph
    earlier: Weights
    budget: Budget
    fits: dict[str, Trained] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    device: str = "cpu"

    @property
    def posteriors(self) -> dict[str, Floats]:
        return {name: fit.posterior for name, fit in self.fits.items()}

    @property
    def weights(self) -> Weights:
        return {f"{n}/{k}": v for n, fit in self.fits.items() for k, v in fit.weights.items()}

    def fit(self, gold: Ints, seed: int, device: str | None) -> None:
        """Fit every member that is not left out already."""
        graph = self.graph

        def quick(model: Callable[[Graph, Ints, Budget], Floats]) -> _Member:
            def afresh(graph: Graph, gold: Ints, budget: Budget, _: Weights) -> Trained:
                return Trained(model(graph, gold, budget), {})

            return partial(cross_fit, afresh, graph, gold)

        rest: dict[str, _Member] = {
            "ebcc": partial(ebcc, graph, graph.no_gold),
            "shared-confusion": partial(cross_fit, shared_confusion, graph, gold),
            "decoy": lambda budget, _: Trained(decoy(graph, budget), {}),
        }
        with ExitStack() as stack:
            if not self.left_out.keys() >= set(NEURAL):
                from streamagg.models.neural.training import one_thread

                rest |= self._networks(gold, seed, device)
                stack.enter_context(one_thread())
            self._run({"one-coin": quick(one_coin), "ds": quick(dawid_skene)})  # ATHENA's anchor
            self._run(rest)

    def _networks(self, gold: Ints, seed: int, device: str | None) -> dict[str, _Member]:
        from streamagg.models.neural import athena, laa
        from streamagg.models.neural.training import choose_device

        graph, where = self.graph, choose_device(device)
        self.device = str(where)

        def fit_athena(budget: Budget, weights: Weights) -> Trained:
            if (gold >= 0).any() or not self.fits.keys() >= {"one-coin", "ds"}:
                rough = anchor(graph, graph.no_gold, budget.part(0.2))
            else:
                rough = blend(graph, self.fits["one-coin"].posterior, self.fits["ds"].posterior)
            return athena.train(
                graph, rough, seed=seed, weights=weights, device=where, budget=budget
            )

        def fit_laa(budget: Budget, weights: Weights) -> Trained:
            variant = laa.VARIANTS["laa-o"]
            return laa.train(
                graph,
                graph.no_gold,
                variant,
                seed=seed,
                weights=weights,
                device=where,
                budget=budget,
            )

        return {"athena": fit_athena, "laa-o": fit_laa}

    def _run(self, members: dict[str, _Member]) -> None:
        names = [name for name in COSTS if name in members]
        threads = cores() if self.graph.E >= THREADS_FROM else 1

        def run(name: str) -> Trained | str:
            return self._attempt(name, members[name], self.budget.part(_share(name, threads)))

        try:
            outcomes = list(in_order(run, names, threads))
        except BaseException:  # such as Ctrl-C, which the other threads do not hear
            self.budget.cancelled.set()
            raise
        for name, outcome in zip(names, outcomes, strict=True):
            if isinstance(outcome, str):
                self.left_out[name] = outcome
            else:
                self.fits[name] = outcome

    def _attempt(self, name: str, member: _Member, budget: Budget) -> Trained | str:
        """The member's fit, or why there is none."""
        try:
            fit = member(budget, _under(f"{name}/", self.earlier))
            finite(fit.posterior)
        except MemoryError:
            return "out of memory"
        except (StreamaggError, RuntimeError) as error:  # torch's out-of-memory is a RuntimeError
            return str(error).partition("\n")[0][:200]
        return fit


def _share(name: str, threads: int) -> float:
    """How much of the time left a member may take, so that those after it get theirs."""
    costs = list(COSTS.values())[list(COSTS).index(name) :]
    return min(1.0, min(threads, len(costs)) * costs[0] / sum(costs))


def cross_fit(model: _Model, graph: Graph, gold: Ints, budget: Budget, earlier: Weights) -> Trained:
    """The mean of fits that each lack one fold of the gold, and predict that fold.

    A task's fold follows from its name, so no fit goes on from one that saw what it predicts.
    """
    known = np.flatnonzero(gold >= 0)
    if not len(known):
        return model(graph, gold, budget, earlier)
    fold = graph.task_hashes[known] % FOLDS
    folds = np.unique(fold)
    weights: Weights = {}
    posterior, held_out = np.zeros((graph.T, graph.K)), np.empty((len(known), graph.K))
    for number, held in enumerate(folds):
        visible = gold.copy()
        visible[known[fold == held]] = -1
        time = budget.part(1 / (len(folds) - number))
        fitted = model(graph, visible, time, _under(f"{held}/", earlier))
        posterior += fitted.posterior / len(folds)
        held_out[fold == held] = fitted.posterior[known[fold == held]]
        weights |= {f"{held}/{key}": value for key, value in fitted.weights.items()}
    posterior[known] = held_out
    return Trained(posterior, weights)


def _under(prefix: str, weights: Weights) -> Weights:
    return {key.removeprefix(prefix): v for key, v in weights.items() if key.startswith(prefix)}
