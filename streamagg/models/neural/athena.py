"""ATHENA adapted to need no gold and to warm-start on a growing graph.

The encoder (eq. 2 to 9) and the answer head (eq. 12) are the paper's. The features, the choice of
answers to predict and the read-out are not; docs/methods.md says why.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import MAX_CELLS, Graph, require_room
from streamagg.models.compute.loops import Floats, Ints, normalise
from streamagg.models.neural.athena_features import Features, View, indices
from streamagg.models.neural.batches import batches, chunks, staged
from streamagg.models.neural.training import adam, array, parameters, seeded, step, tensor
from streamagg.models.neural.transformer import (
    ANSWER_AXES,
    ENCODER_AXES,
    WIDTH,
    AnswerHead,
    Encoder,
)
from streamagg.models.votes import Weights
from streamagg.models.warm import Axes, Memory, Start, Trained

EPOCHS = 200
LEARNING_RATE = 0.01
HIDDEN_SHARE = 0.25
BATCH_VOTES = 24_000
CHUNK_VOTES = 250_000  # in one prediction
PANEL = 16
ANCHOR_WEIGHT = 0.3
SHARPNESS = 4  # even good workers err, so a class is likelier than the answer that names it


def train(
    graph: Graph,
    anchor: Floats,
    *,
    seed: int,
    weights: Weights | None,
    device: torch.device,
    budget: Budget = UNLIMITED,
) -> Trained:
    """Learn to predict hidden answers (eq. 13) from the visible ones. Gold is in the anchor."""
    require_room(max(graph.W, min(graph.E, BATCH_VOTES)) * graph.K, "workers or a batch x classes")
    with seeded(seed):
        network = Network(graph.K)
    memory = Memory("athena-1", graph, graph.no_gold, _AXES, EPOCHS)
    start = memory.restore(parameters(network), weights)
    network.to(device)
    features = Features(graph, anchor, device)
    done = descend(network, features, graph, start, seed, budget)
    posterior, maturity = anchor, memory.maturity(done)
    if say := graph.depth * maturity:
        panel = _ask_panel(network, features, graph, anchor)
        posterior = say * normalise((panel + ANCHOR_WEIGHT * anchor) ** SHARPNESS)
        posterior += (1 - say) * anchor
    return Trained(posterior, memory.save(parameters(network), done), start.warm, done, maturity)


def descend(
    network: "Network", features: Features, graph: Graph, start: Start, seed: int, budget: Budget
) -> int:
    """Train, and return for how many epochs.

    It ends on the mean of the later epochs' weights, which is steadier than the last.
    """
    optimiser = adam(network, LEARNING_RATE * start.pace)
    weights = [parameter.detach() for parameter in network.parameters()]
    means, settled, done = [weight.clone() for weight in weights], start.epochs // 2, 0
    draws = islice(_draws(graph, np.random.default_rng([seed, graph.E])), start.epochs)
    for done, draw in enumerate(budget.limit(staged(draws, features.device)), start=1):
        view = features.view(*draw)
        task, worker, label = view.hidden
        step(optimiser, cross_entropy(network.answer(*network(view), task, worker), label))
        if done > settled:
            for mean, weight in zip(means, weights, strict=True):
                mean.lerp_(weight, 1 / (done - settled))
    if done > settled:
        for mean, weight in zip(means, weights, strict=True):
            weight.copy_(mean)
    return done


def _draws(graph: Graph, rng: np.random.Generator) -> Iterator[tuple[Ints, ...]]:
    """Each epoch's batch and hidden votes. They are drawn on the host, alike for every device."""
    for batch in batches(graph, graph.degree > 0, BATCH_VOTES, rng):
        hidden = rng.random(len(batch.task)) < HIDDEN_SHARE
        hidden[rng.integers(len(hidden))] = True  # never none
        yield indices(batch, hidden)


@torch.no_grad()
def _ask_panel(network: "Network", features: Features, graph: Graph, anchor: Floats) -> Floats:
    """[T, K] the mean predicted answer of workers at even quantiles of the more reliable votes.

    In a chunk of a large graph a worker attends to a sample of their votes, as in training.
    """
    right = graph.per_worker(anchor[graph.task, graph.label])
    rank = np.argsort((right + 2 * right.sum() / graph.E) / (graph.volume + 2), kind="stable")
    quantiles = 0.5 + 0.5 * (np.arange(PANEL) + 0.5) / PANEL
    answers = np.full((graph.T, graph.K), 1 / graph.K)
    for chunk in chunks(graph, min(CHUNK_VOTES, MAX_CELLS // graph.K)):
        if not (votes := len(chunk.task)):
            continue
        volume = np.bincount(chunk.worker, minlength=graph.W)[rank]
        panel = rank[np.searchsorted(np.cumsum(volume), quantiles * votes)]
        arrays = indices(chunk, hidden=np.zeros(votes, dtype=np.bool_))
        tasks, workers = network(features.view(*(tensor(a, features.device) for a in arrays)))
        seats = workers[tensor(np.searchsorted(arrays[1], panel), features.device)]
        answers[chunk.tasks] = array(network.answer.mean_of(tasks, seats))
    return answers


class Network(nn.Module):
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
