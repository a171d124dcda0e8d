"""ATHENA adapted to need no gold and to warm-start on a growing graph.

The encoder (eq. 2 to 9) and the answer head (eq. 12) are the paper's. The features, the choice of
answers to predict and the read-out are not; docs/methods.md says why.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from streamagg.models.graph import Floats, Graph, Ints, normalise, require_room
from streamagg.models.neural.athena_features import Features, View
from streamagg.models.neural.attention import WIDTH
from streamagg.models.neural.training import Batch, array, batches, seeded, step
from streamagg.models.neural.transformer import ANSWER_AXES, ENCODER_AXES, AnswerHead, Encoder
from streamagg.models.neural.warm import Axes, Memory, Start
from streamagg.models.votes import Weights

EPOCHS = 200
LEARNING_RATE = 0.01
HIDDEN_SHARE = 0.25
BATCH_VOTES = 24_000
PANEL = 16
ANCHOR_WEIGHT = 0.3
SHARPNESS = 4  # even good workers err, so a class is likelier than the answer that names it


@dataclass(frozen=True)
class Athena:
    """A trained model. It sees gold only through its anchor."""

    posterior: Floats  # [T, K]
    weights: Weights
    start: Start


def train(
    graph: Graph, anchor: Floats, *, seed: int, weights: Weights | None, device: torch.device
) -> Athena:
    """Learn to predict hidden answers (eq. 13) from the visible ones."""
    require_room(max(graph.E, graph.W) * graph.K, "votes or workers x classes")
    with seeded(seed):
        network = _Network(graph.K)
    memory = Memory("athena-1", graph, graph.no_gold)
    start = memory.restore(network, _AXES, weights, EPOCHS)
    network.to(device)
    features = Features(graph, anchor, device)

    _descend(network, features, graph, start, np.random.default_rng([seed, graph.E]))
    with torch.no_grad():
        whole = Batch.of(graph, np.ones(graph.T, dtype=np.bool_))
        view = features.view(whole, hidden=np.zeros(graph.E, dtype=np.bool_))
        tasks, workers = network(view)
        everyone = torch.arange(graph.T, device=device)
        panel = torch.zeros(graph.T, graph.K, device=device)
        for seat in np.searchsorted(view.workers, _panel(graph, anchor)):
            logits = network.answer(tasks, workers, everyone, torch.full_like(everyone, seat))
            panel += logits.softmax(1) / PANEL
    posterior = normalise((array(panel) + ANCHOR_WEIGHT * anchor) ** SHARPNESS)
    posterior = graph.depth * posterior + (1 - graph.depth) * anchor
    return Athena(posterior, memory.save(network, _AXES), start)


def _descend(
    network: "_Network", features: Features, graph: Graph, start: Start, rng: np.random.Generator
) -> None:
    """Train, and end on the mean of the later epochs' weights, which is steadier than the last."""
    parameters = list(network.parameters())
    optimiser = torch.optim.Adam(parameters, lr=LEARNING_RATE * start.pace, fused=True)
    means, settled = [parameter.detach().clone() for parameter in parameters], start.epochs // 2
    stream = batches(graph, graph.degree > 0, BATCH_VOTES, rng)
    for epoch, batch in zip(range(start.epochs), stream, strict=False):
        hidden = rng.random(len(batch.task)) < HIDDEN_SHARE
        hidden[rng.integers(len(hidden))] = True  # never none
        view = features.view(batch, hidden)
        task, worker, label = view.hidden
        step(optimiser, cross_entropy(network.answer(*network(view), task, worker), label))
        if epoch >= settled:
            for mean, parameter in zip(means, parameters, strict=True):
                mean.lerp_(parameter.detach(), 1 / (epoch - settled + 1))
    for mean, parameter in zip(means, parameters, strict=True):
        parameter.detach().copy_(mean)


def _panel(graph: Graph, anchor: Floats) -> Ints:
    """[PANEL] workers at even quantiles of the more reliable half of the votes."""
    right = graph.per_worker(anchor[graph.task, graph.label])
    order = np.argsort((right + 2 * right.sum() / graph.E) / (graph.volume + 2), kind="stable")
    quantiles = 0.5 + 0.5 * (np.arange(PANEL) + 0.5) / PANEL
    return order[np.searchsorted(np.cumsum(graph.volume[order]), quantiles * graph.E)]


class _Network(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.task_shares = nn.Linear(classes, WIDTH, bias=False)
        self.task_sizes = nn.Linear(1, WIDTH)
        self.worker_shares = nn.Linear(classes, WIDTH, bias=False)
        self.worker_recall = nn.Linear(classes, WIDTH, bias=False)
        self.worker_sizes = nn.Linear(2, WIDTH)
        self.encoder = Encoder(classes)
        self.answer = AnswerHead(classes)

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        """[B, WIDTH] task and [V, WIDTH] worker embeddings."""
        tasks = self.task_shares(view.task_shares) + self.task_sizes(view.task_sizes)
        workers = self.worker_shares(view.worker_shares) + self.worker_recall(view.worker_recall)
        result: tuple[Tensor, Tensor] = self.encoder(
            tasks, workers + self.worker_sizes(view.worker_sizes), *view.visible
        )
        return result


_AXES: Axes = {
    **ENCODER_AXES,
    **ANSWER_AXES,
    "task_shares.weight": (None, "classes"),
    "worker_shares.weight": (None, "classes"),
    "worker_recall.weight": (None, "classes"),
}
