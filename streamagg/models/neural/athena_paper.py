"""ATHENA as published: eq. 1 to 15 and Algorithm 1, with the three ablations of section 4.5.

Liu et al., "Label Aggregation with Self-Supervision Enhanced Graph Transformer" (ECAI 2023).
The paper gives no hyper-parameters; those here are the project's own.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from streamagg.models.classic.majority import majority
from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import Graph, pin, require_room
from streamagg.models.compute.loops import Floats, Ints, normalise
from streamagg.models.neural.batches import staged
from streamagg.models.neural.training import (
    MAX_PARAMETERS,
    adam,
    array,
    parameters,
    seeded,
    step,
    tensor,
)
from streamagg.models.neural.transformer import (
    ANSWER_AXES,
    ENCODER_AXES,
    WIDTH,
    AnswerHead,
    Encoder,
)
from streamagg.models.votes import Weights
from streamagg.models.warm import Axes, Memory, Trained

FEATURE_SCALE = 0.02  # eq. 1 identifies each node, so at full scale the gold is only memorised
STAND_INS = 9  # tasks of a class that take the place of gold, as many as the paper labels


@dataclass(frozen=True)
class Settings:
    """Hyper-parameters, and which part of the model to take away.

    "fnn" replaces the graph transformer with fully connected layers, "answer" removes the
    answer prediction loss, and "drop" drops answers at random instead of by eq. 14.
    """

    ablation: Literal["fnn", "answer", "drop"] | None = None
    epochs: int = 80
    learning_rate: float = 0.0007
    drop_rate: float = 0.2  # the chance that a task with dissent loses an answer in an epoch


def train(
    graph: Graph,
    gold: Ints,
    settings: Settings,
    *,
    seed: int,
    weights: Weights | None,
    device: torch.device,
    budget: Budget = UNLIMITED,
) -> Trained:
    """Algorithm 1."""
    require_room(graph.E * max(graph.K, WIDTH), "votes x classes or channels")
    require_room((graph.T + graph.W) * WIDTH, "tasks and workers x channels", MAX_PARAMETERS)
    with seeded(seed):
        network = _Network(graph, transformer=settings.ablation != "fnn")
    memory = Memory(f"athena-paper-1-{settings.ablation}", graph, gold, _AXES, settings.epochs)
    start = memory.restore(parameters(network), weights)
    network.to(device)

    agrees = graph.label == graph.counts.argmax(axis=1)[graph.task]
    features = [FEATURE_SCALE * f.to(device) for f in node_features(graph, agrees)]  # line 1
    votes = tensor(np.stack([graph.task, graph.worker, graph.label]), device)
    targets = supervision(graph, gold)
    known, truth = (
        tensor(np.flatnonzero(targets >= 0), device),
        tensor(targets[targets >= 0], device),
    )
    chance = settings.drop_rate * drop_probability(graph, agrees)
    if settings.ablation == "drop":
        chance = np.full(graph.E, chance.mean())

    rng = np.random.default_rng([seed, graph.E])
    draws = ([np.flatnonzero(rng.random(graph.E) >= chance)] for _ in range(start.epochs))  # line 3
    optimiser, epoch = adam(network, settings.learning_rate * start.pace), 0
    for epoch, (kept,) in enumerate(budget.limit(staged(draws, device)), start=1):
        tasks, workers = network(features, votes[:, kept])  # line 4
        loss = cross_entropy(network.label(tasks[known]), truth)  # eq. 10, 11
        if settings.ablation != "answer":
            predicted = network.answer(tasks, workers, votes[0], votes[1])  # eq. 12
            answer_loss = cross_entropy(predicted, votes[2])  # eq. 13
            loss = epoch / start.epochs * loss + (1 - epoch / start.epochs) * answer_loss  # eq. 15
        step(optimiser, loss)
    with torch.no_grad():
        posterior = array(network.label(network(features, votes)[0]).softmax(1))
    say = memory.maturity(epoch)
    posterior = pin(say * normalise(posterior) + (1 - say) * majority(graph, gold), gold)
    return Trained(posterior, memory.save(parameters(network), epoch), start.warm, epoch, say)


def node_features(graph: Graph, agrees: NDArray[np.bool_]) -> tuple[Tensor, Tensor]:
    """Eq. 1 plus one, as sparse [T, W] task features and [W, T] worker features.

    Eq. 1 is 1 for agreeing with the majority, 0 for dissent and -1 for no answer. Adding one makes
    the common case zero, and the bias of the layer that follows absorbs the shift.
    """
    cells, first = np.unique(graph.task * graph.W + graph.worker, return_index=True)
    indices = torch.from_numpy(np.stack([cells // graph.W, cells % graph.W]))
    values = torch.from_numpy(agrees[first] + np.float32(1))
    tasks = torch.sparse_coo_tensor(indices, values, (graph.T, graph.W), check_invariants=True)
    return tasks.coalesce(), tasks.t().coalesce()


def drop_probability(graph: Graph, agrees: NDArray[np.bool_]) -> Floats:
    """Eq. 14: [E], shared evenly among a task's answers that dissent from the majority."""
    dissent = np.bincount(graph.task, ~agrees, graph.T)
    result: Floats = ~agrees / np.maximum(dissent, 1)[graph.task]
    return result


def supervision(graph: Graph, gold: Ints) -> Ints:
    """[T] targets of eq. 11. The paper needs gold; a class with none borrows its clearest votes."""
    gold = np.where(graph.degree > 0, gold, -1)  # a task with no votes has nothing to learn from
    targets = gold.copy()
    leader, lead = graph.counts.argmax(axis=1), 2 * graph.counts.max(axis=1) - graph.degree
    for k in np.setdiff1d(np.arange(graph.K), gold):
        candidates = np.flatnonzero((leader == k) & (gold < 0) & (graph.degree > 0))
        targets[candidates[np.argsort(-lead[candidates], kind="stable")[:STAND_INS]]] = k
    return targets


class _Network(nn.Module):
    def __init__(self, graph: Graph, transformer: bool) -> None:
        super().__init__()
        # Eq. 2's first matrices, factored through WIDTH channels so that both kinds of node fit.
        self.task_input = nn.Linear(graph.W, WIDTH)
        self.worker_input = nn.Linear(graph.T, WIDTH)
        self.encoder = Encoder(graph.K) if transformer else None
        self.dense = (
            None
            if transformer
            else nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        )
        self.label = nn.Linear(WIDTH, graph.K)  # eq. 10, with L = 1
        nn.init.zeros_(self.label.weight)
        self.answer = AnswerHead(graph.K)

    def forward(self, features: list[Tensor], votes: Tensor) -> tuple[Tensor, Tensor]:
        """[T, WIDTH] and [W, WIDTH] representations, over the [3, E] answers that are left."""
        tasks, workers = (
            torch.sparse.mm(rows, layer.weight.T.contiguous()) + layer.bias
            for rows, layer in zip(features, (self.task_input, self.worker_input), strict=True)
        )
        if self.dense is not None:
            return self.dense(tasks.relu()), self.dense(workers.relu())
        assert self.encoder is not None
        result: tuple[Tensor, Tensor] = self.encoder(tasks, workers, *votes)
        return result


_AXES: Axes = {
    **ENCODER_AXES,
    **ANSWER_AXES,
    "task_input.weight": (None, "workers"),
    "worker_input.weight": (None, "tasks"),
    "label.weight": ("classes",),
    "label.bias": ("classes",),
}
