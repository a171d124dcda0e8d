"""ATHENA adapted to need no gold and to warm-start on a growing graph.

The encoder (eq. 2 to 9) and the answer head (eq. 12) are the paper's. The features, the choice of
answers to predict and the read-out are not; docs/methods.md says why.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from streamagg.models.graph import Floats, Graph, Ints, normalise, pin, require_room
from streamagg.models.neural.attention import WIDTH
from streamagg.models.neural.training import Batch, array, batches, seeded, step, tensor
from streamagg.models.neural.transformer import ANSWER_AXES, ENCODER_AXES, AnswerHead, Encoder
from streamagg.models.neural.warm import Axes, Memory, Start
from streamagg.models.votes import Weights

EPOCHS = 200
LEARNING_RATE = 0.01
WARM_RATE = 0.005
HIDDEN_SHARE = 0.25
BATCH_VOTES = 24_000
PANEL = 16
ANCHOR_WEIGHT = 0.3


@dataclass(frozen=True)
class Athena:
    """A trained model. It has seen no gold, so `posterior` can be cross-fitted at no cost."""

    panel: Floats  # [T, K] the answers that reliable workers are predicted to give
    embedding: Floats  # [T, WIDTH]
    anchor: Floats  # [T, K]
    weights: Weights
    start: Start

    def posterior(self, gold: Ints) -> Floats:
        """[T, K] the panel's verdict, leaning on the anchor."""
        scores = self.panel + ANCHOR_WEIGHT * self.anchor
        return pin(normalise(scores**3), gold)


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
    features = _Features(graph, anchor, device)

    rng = np.random.default_rng([seed, graph.E])
    rate = WARM_RATE * start.pace if start.warm else LEARNING_RATE
    parameters = list(network.parameters())
    optimiser = torch.optim.Adam(parameters, lr=rate, fused=True)
    # The mean of the later epochs' weights is steadier than the last epoch's.
    mean, settled = nn.utils.parameters_to_vector(parameters).detach(), start.epochs // 2
    stream = batches(graph, graph.degree > 0, BATCH_VOTES, rng)
    for epoch, batch in zip(range(start.epochs), stream, strict=False):
        hidden = rng.random(len(batch.task)) < HIDDEN_SHARE
        hidden[rng.integers(len(hidden))] = True
        view = features.view(batch, hidden)
        task, worker, label = view.hidden
        step(optimiser, cross_entropy(network.answer(*network(view), task, worker), label))
        if epoch >= settled:
            mean.lerp_(
                nn.utils.parameters_to_vector(parameters).detach(), 1 / (epoch - settled + 1)
            )
    with torch.no_grad():
        for parameter, value in zip(
            parameters, mean.split([p.numel() for p in parameters]), strict=True
        ):
            parameter.copy_(value.view_as(parameter))
        whole = Batch.of(graph, np.ones(graph.T, dtype=np.bool_))
        view = features.view(whole, np.zeros(graph.E, dtype=np.bool_))
        tasks, workers = network(view)
        everyone = torch.arange(graph.T, device=device)
        panel = torch.zeros(graph.T, graph.K, device=device)
        for seat in np.searchsorted(view.workers, _panel(graph, anchor)):
            logits = network.answer(tasks, workers, everyone, torch.full_like(everyone, seat))
            panel += logits.softmax(1) / PANEL
    return Athena(array(panel), array(tasks), anchor, memory.save(network, _AXES), start)


def _panel(graph: Graph, anchor: Floats) -> Ints:
    """[PANEL] workers at even quantiles of the more reliable half of the votes."""
    right = graph.per_worker(anchor[graph.task, graph.label])
    order = np.argsort((right + 2 * right.sum() / graph.E) / (graph.volume + 2), kind="stable")
    quantiles = 0.5 + 0.5 * (np.arange(PANEL) + 0.5) / PANEL
    return order[np.searchsorted(np.cumsum(graph.volume[order]), quantiles * graph.E)]


@dataclass(frozen=True)
class _View:
    """A batch of B tasks and their V workers, with some votes hidden."""

    workers: Ints  # [V], sorted indices into the graph
    task_shares: Tensor  # [B, K]
    task_sizes: Tensor  # [B, 1]
    worker_shares: Tensor  # [V, K]
    worker_recall: Tensor  # [V, K]
    worker_sizes: Tensor  # [V, 2]
    visible: Tensor  # [3, E] task, worker, label
    hidden: Tensor  # [3, E]


class _Features:
    """In place of eq. 1: features of fixed size, from which hidden votes are taken out."""

    def __init__(self, graph: Graph, anchor: Floats, device: torch.device) -> None:
        self._graph, self._device = graph, device
        self._anchor = tensor(anchor, device)
        votes = tensor(np.stack([graph.task, graph.worker, graph.label]), device)
        self._totals = self._count(self._anchor, votes, graph.W)

    def _count(self, anchor: Tensor, votes: Tensor, workers: int) -> Tensor:
        """[3, workers, K]: answers given, right answers, and tasks seen, of each class."""
        task, worker, label = votes
        K = self._graph.K
        cell, belief = worker * K + label, anchor.index_select(0, task)
        counts = anchor.new_zeros(3, workers, K)
        counts[0].view(-1).index_add_(0, cell, anchor.new_ones(len(cell)))
        counts[1].view(-1).index_add_(0, cell, belief.gather(1, label[:, None])[:, 0])
        counts[2].index_add_(0, worker, belief)
        return counts

    def view(self, batch: Batch, hidden: np.typing.NDArray[np.bool_]) -> _View:
        K, device = self._graph.K, self._device
        present = np.bincount(batch.worker, minlength=self._graph.W) > 0
        workers = np.flatnonzero(present)
        votes = np.stack([batch.task, (np.cumsum(present) - 1)[batch.worker], batch.label])
        shown = votes.compress(~hidden, axis=1)
        counts = np.bincount(shown[0] * K + shown[2], minlength=len(batch.tasks) * K)
        counts_t = tensor(counts.reshape(-1, K), device).float()
        degree = counts_t.sum(1, keepdim=True)

        held = tensor(votes.compress(hidden, axis=1), device)
        anchor = self._anchor[tensor(batch.tasks, device)]
        said, right, seen = self._totals[:, tensor(workers, device)] - self._count(
            anchor, held, len(workers)
        )
        volume = said.sum(1, keepdim=True)
        accuracy = (right.sum(1, keepdim=True) + 1) / (volume + 2)
        return _View(
            workers=workers,
            task_shares=counts_t / degree.clamp(min=1),
            task_sizes=degree.log1p() / 3,
            worker_shares=(said + 1 / K) / (volume + 1),
            worker_recall=(right + accuracy) / (seen + 1),
            worker_sizes=torch.cat([accuracy, volume.log1p() / 5], 1),
            visible=tensor(shown, device),
            hidden=held,
        )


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

    def forward(self, view: _View) -> tuple[Tensor, Tensor]:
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
