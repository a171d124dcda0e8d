"""The LAA paper's choice of hyper-parameters by validation loss (section 4)."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Ints
from streamagg.models.neural import laa

VALIDATION_SHARE = 0.2
PATIENCE = 10  # epochs without a new low; the first epochs of Adam are not monotone
LEARNING_RATES = (0.001, 0.01, 0.1)
STRENGTHS = (0.0001, 0.003, 0.1)  # for both lambda_kl and lambda_s


def grid(base: laa.Settings) -> list[laa.Settings]:
    """27 settings that span the paper's ranges."""
    return [
        replace(base, learning_rate=rate, kl=kl, sparsity=sparsity)
        for rate, kl, sparsity in itertools.product(LEARNING_RATES, STRENGTHS, STRENGTHS)
    ]


def search(
    graph: Graph, gold: Ints, candidates: Sequence[laa.Settings], *, seed: int, device: torch.device
) -> laa.Settings:
    """The candidate that best reconstructs held-out tasks, with the epoch at which it did.

    Only the reconstruction term is compared: with the penalties in, the weakest would always win.
    With fewer than two voted tasks nothing can be held out, and the first candidate is returned.
    """
    voted = np.random.default_rng(seed).permutation(np.flatnonzero(graph.degree))
    if len(voted) < 2:
        return candidates[0]
    held = np.zeros(graph.T, dtype=np.bool_)
    held[voted[: max(1, int(VALIDATION_SHARE * len(voted)))]] = True
    validation = next(laa.inputs(graph, gold, held, 1, seed, device))

    def trial(settings: laa.Settings) -> tuple[float, laa.Settings]:
        network = laa.build(graph, settings, seed).to(device)
        start = laa.cold(settings)
        stream = laa.inputs(graph, gold, ~held, start.epochs, seed, device)
        epochs = laa.descend(network, graph, stream, settings, start)
        lowest, best = np.inf, 0
        for epoch, _ in enumerate(itertools.islice(epochs, laa.PRETRAIN_EPOCHS, None), start=1):
            with torch.no_grad():
                loss = laa.reconstruction_loss(network, validation).item()
            if loss < lowest:
                lowest, best = loss, epoch
            elif epoch - best >= PATIENCE:
                break
        return lowest, replace(settings, epochs=best)

    return min(map(trial, candidates), key=lambda result: result[0])[1]
