"""ATHENA's epochs and whole revisions, on any device."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from benchmarks.speed.answers import Answers
from benchmarks.speed.report import Report
from benchmarks.speed.timing import timed, votes_of
from streamagg.models.compute.budget import UNLIMITED
from streamagg.models.compute.graph import Graph
from streamagg.models.methods import fit
from streamagg.models.neural import athena
from streamagg.models.neural.athena_features import Features, indices
from streamagg.models.neural.batches import batches
from streamagg.models.neural.training import one_thread, seeded, tensor
from streamagg.models.votes import Fit
from streamagg.models.warm import Start

EPOCHS = 25


class Trainee:
    """A network that trains as a fit's does: drawing a batch, features, both passes and Adam."""

    def __init__(self, graph: Graph, device: torch.device, stock: bool = False) -> None:
        with seeded(0):
            self.network = athena.Network(graph.K).to(device)
        self._graph, self._features = graph, Features(graph, graph.shares, device)
        if stock:
            _use_stock_layers(self.network)
        self.epoch(2)  # loads the kernels

    def epoch(self, epochs: int | None = None) -> float:
        """The mean milliseconds of some more epochs."""
        epochs = epochs or EPOCHS

        def train() -> None:
            start = Start(warm=False, epochs=epochs)
            athena.descend(self.network, self._features, self._graph, start, 0, UNLIMITED)
            next(self.network.parameters()).sum().item()  # waits for a GPU

        with one_thread():
            return 1000 * timed(train)[0] / epochs

    @torch.no_grad()
    def difference(self) -> float:
        """The largest between its embeddings and those of stock layers on the CPU, on one batch."""
        graph, cpu = self._graph, torch.device("cpu")
        batch = next(batches(graph, graph.degree > 0, athena.BATCH_VOTES, np.random.default_rng(0)))
        arrays = indices(batch, np.arange(len(batch.task)) % 4 == 0)
        stock = copy.deepcopy(self.network).to(cpu)
        _use_stock_layers(stock)
        own, expected = (
            torch.cat(network(features.view(*(tensor(a, features.device) for a in arrays)))).cpu()
            for network, features in (
                (self.network, self._features),
                (stock, Features(graph, graph.shares, cpu)),
            )
        )
        return float((own - expected).abs().max())


def _use_stock_layers(network: athena.Network) -> None:
    for layer in network.encoder.layers:
        vars(layer)["compiled"] = layer.stock


def revisions(
    report: Report, answers: Answers, growths: Sequence[float], device: str, repeats: int
) -> tuple[float, list[float]]:
    """The median seconds of `auto` on all the answers: cold, and warm after each growth."""
    revise = partial(fit, "auto", votes_of(answers), device=device)
    earlier = [
        fit("auto", votes_of(answers[: int(len(answers) / (1 + g))]), device=device)
        for g in growths
    ]
    starts = [None, *(result.weights for result in earlier)]
    rounds = [[timed(partial(revise, weights=start)) for start in starts] for _ in range(repeats)]
    names = ["cold revision", *(f"warm revision after {growth:.0%} growth" for growth in growths)]
    cold, *warm = (
        report.measure(
            f"{name} ({_describe(runs[0][1], rounds[0][0][1])}), s", [s for s, _ in runs]
        )
        for name, runs in zip(names, zip(*rounds, strict=True), strict=True)
    )
    return cold, warm


def _describe(result: Fit, cold: Fit) -> str:
    notes = [f"{result.epochs} epochs", *(f"no {n}: {why}" for n, why in result.left_out.items())]
    if result is not cold:
        same = np.mean(result.posterior.argmax(axis=1) == cold.posterior.argmax(axis=1))
        notes.append(f"{same:.1%} of the cold one's labels")
    return ", ".join(notes)
