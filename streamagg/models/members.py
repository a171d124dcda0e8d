"""Fitting the committee's members, so that one failure costs only that member."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from streamagg.errors import StreamaggError
from streamagg.models.classic.anchor import anchor
from streamagg.models.classic.dawid_skene import dawid_skene, one_coin, shared_confusion
from streamagg.models.classic.decoy import decoy
from streamagg.models.classic.ebcc import ebcc
from streamagg.models.graph import Floats, Graph, Ints, finite
from streamagg.models.votes import Weights

FOLDS = 3
NEURAL = ("athena", "laa-o")


@dataclass
class Members:
    """Posteriors in which no gold task's row has seen that task's gold."""

    graph: Graph
    posteriors: dict[str, Floats] = field(default_factory=dict)  # [T, K] each
    left_out: dict[str, str] = field(default_factory=dict)
    weights: Weights = field(default_factory=dict)
    warm: bool = False  # any network was
    epochs: int = 0  # of the longest training
    device: str = "cpu"

    def add_classic(self, gold: Ints) -> None:
        """The quick models learn from gold and are cross-fitted; the slow ones never see it."""
        graph = self.graph
        quick = {"one-coin": one_coin, "ds": dawid_skene, "shared-confusion": shared_confusion}
        for name, model in quick.items():
            with self._attempt(name):
                self.posteriors[name] = finite(cross_fit(model, graph, gold))
        with self._attempt("ebcc"):
            self.posteriors["ebcc"] = finite(ebcc(graph, graph.no_gold))
        with self._attempt("decoy"):
            self.posteriors["decoy"] = finite(decoy(graph))

    def add_neural(self, seed: int, weights: Weights, device: str | None) -> None:
        """The networks never see gold, or a warm start would remember what it is scored on."""
        from streamagg.models.neural import athena, laa
        from streamagg.models.neural.training import choose_device

        graph, where = self.graph, choose_device(device)
        self.device = str(where)

        def earlier(name: str) -> Weights:
            prefix = f"{name}/"
            return {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}

        def keep(name: str, model: athena.Athena | laa.Laa) -> None:
            self.posteriors[name] = finite(model.posterior)
            self.weights |= {f"{name}/{key}": value for key, value in model.weights.items()}
            self.warm |= model.start.warm
            self.epochs = max(self.epochs, model.start.epochs)

        with self._attempt("athena"):
            rough = anchor(graph, graph.no_gold)
            model = athena.train(graph, rough, seed=seed, weights=earlier("athena"), device=where)
            keep("athena", model)
        with self._attempt("laa-o"):
            settings, start = laa.VARIANTS["laa-o"], earlier("laa-o")
            keep(
                "laa-o",
                laa.train(graph, graph.no_gold, settings, seed=seed, weights=start, device=where),
            )

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            self.left_out[name] = "out of memory"
        except (StreamaggError, RuntimeError) as error:  # torch's out-of-memory is a RuntimeError
            self.left_out[name] = str(error).partition("\n")[0][:200]


def cross_fit(model: Callable[[Graph, Ints], Floats], graph: Graph, gold: Ints) -> Floats:
    """[T, K] the mean of fits that each lack one fold of the gold, and predict that fold."""
    known = np.flatnonzero(gold >= 0)
    if not len(known):
        return model(graph, gold)
    fold = graph.task_hashes[known] % FOLDS
    folds = np.unique(fold)
    posterior, held_out = np.zeros((graph.T, graph.K)), np.empty((len(known), graph.K))
    for held in folds:
        visible = gold.copy()
        visible[known[fold == held]] = -1
        fitted = model(graph, visible)
        posterior += fitted / len(folds)
        held_out[fold == held] = fitted[known[fold == held]]
    posterior[known] = held_out
    return posterior
