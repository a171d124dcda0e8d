"""Training the label-aware autoencoder: LAA-B, LAA-O and LAA-L (Yin et al., IJCAI 2017)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from streamagg.contract.errors import InputError
from streamagg.models.classic.majority import majority
from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import Graph, pin, require_room
from streamagg.models.compute.loops import Floats, Ints, normalise
from streamagg.models.neural.batches import batches, chunks
from streamagg.models.neural.laa_network import AXES, Input, Network
from streamagg.models.neural.training import MAX_PARAMETERS, adam, array, parameters, seeded, step
from streamagg.models.votes import Weights
from streamagg.models.warm import Memory, Start, Trained

PRETRAIN_EPOCHS = 50
FORGET = 0.5  # a saturated classifier has no gradient left to unlearn an early mistake with
RELEARN = 4  # more of the learning rate for each share forgotten, as few epochs must win it back
BATCH_CELLS = 500_000  # votes x classes x classes in one epoch
MIN_BATCH_VOTES = 500
CHUNK_CELLS = 2_000_000  # votes x classes in one prediction


@dataclass(frozen=True)
class Settings:
    """Hyper-parameters, by default those of LAA-O."""

    aspects: int = 1  # 0 is LAA-B, 1 is LAA-O, more is LAA-L
    learning_rate: float = 0.01
    kl: float = 0.05  # lambda_kl
    sparsity: float = 0.03  # lambda_s, for each vote of the average worker up to 100
    aspect_decay: float = 0.1
    epochs: int = 150


VARIANTS = {
    "laa-b": Settings(aspects=0, epochs=250),
    "laa-o": Settings(),
    "laa-l": Settings(aspects=2, aspect_decay=0.5),
}


@dataclass(frozen=True, kw_only=True)
class Laa(Trained):
    """With the paper's readings of the workers and tasks."""

    clarity: Floats  # [T, I], z of eq. 11 and 14: small for an ambiguous task; 1 under LAA-B
    blocks: Floats  # [W, I, K said, K inferred], the weight blocks of eq. 8

    @property
    def ambiguity(self) -> Floats:
        """[T] from 0 to 1, falling as the task's aspect weights grow (section 3.6)."""
        result: Floats = 1 / (1 + self.clarity.sum(axis=1))
        return result

    @property
    def credibility(self) -> Floats:
        """[W, I] how far a source's diagonal weights stand above its others (section 3.5)."""
        K = self.blocks.shape[-1]
        diagonal = np.trace(self.blocks, axis1=2, axis2=3)
        result: Floats = diagonal / K - (self.blocks.sum(axis=(2, 3)) - diagonal) / (K * (K - 1))
        return result


def train(
    graph: Graph,
    gold: Ints,
    settings: Settings,
    *,
    seed: int,
    weights: Weights | None,
    device: torch.device,
    budget: Budget = UNLIMITED,
) -> Laa:
    """Minimise eq. 7 on all tasks."""
    network = build(graph, settings, seed)
    memory = Memory(f"laa-1-{settings.aspects}", graph, gold, AXES, cold(settings).epochs)
    start = memory.restore(parameters(network), weights, FORGET)
    network.to(device)
    stream = inputs(graph, gold, graph.degree > 0, start.epochs, seed, device)
    done = sum(1 for _ in descend(network, graph, budget.limit(stream), settings, start))

    belief, clarity = np.empty((graph.T, graph.K)), np.empty((graph.T, max(settings.aspects, 1)))
    parts, again = itertools.tee(chunks(graph, max(CHUNK_CELLS // graph.K, MIN_BATCH_VOTES)))
    for chunk, v in zip(parts, Input.each(graph, again, gold, device), strict=True):
        with torch.no_grad():
            log_q, z = network.classify(v)
        belief[chunk.tasks], clarity[chunk.tasks] = array(log_q.exp().T), array(z.T)
    say = memory.maturity(done)
    return Laa(
        posterior=pin(say * normalise(belief) + (1 - say) * majority(graph, gold), gold),
        weights=memory.save(parameters(network), done),
        warm=start.warm,
        epochs=done,
        maturity=say,
        clarity=clarity,
        blocks=array(network.classifier.permute(2, 0, 3, 1)),
    )


def cold(settings: Settings) -> Start:
    return Start(warm=False, epochs=PRETRAIN_EPOCHS + settings.epochs)


def build(graph: Graph, settings: Settings, seed: int) -> Network:
    """A fresh network, if there is room for one."""
    if settings.aspects < 0:
        raise InputError("the number of aspects cannot be negative")
    cells = max(settings.aspects, 1) * graph.K**2
    require_room(2 * graph.W * cells, "workers x classes x classes", MAX_PARAMETERS)
    require_room(MIN_BATCH_VOTES * cells, "a batch x classes x classes", MAX_PARAMETERS // 4)
    with seeded(seed):
        return Network(graph.W, graph.K, settings.aspects)


def inputs(
    graph: Graph,
    gold: Ints,
    chosen: NDArray[np.bool_],
    epochs: int,
    seed: int,
    device: torch.device,
) -> Iterator[Input]:
    """One input per epoch, over the [T] chosen tasks."""
    size = max(BATCH_CELLS // graph.K**2, MIN_BATCH_VOTES)
    stream = batches(graph, chosen, size, np.random.default_rng([seed, graph.E]))
    if graph.degree[chosen].sum() <= size:
        return itertools.repeat(next(Input.each(graph, [next(stream)], gold, device)), epochs)
    return Input.each(graph, itertools.islice(stream, epochs), gold, device)


def descend(
    network: Network, graph: Graph, stream: Iterator[Input], settings: Settings, start: Start
) -> Iterator[None]:
    """Train for as long as the stream lasts, pausing after each epoch.

    A cold start first fits the classifier to the vote shares, which gives each output its class.
    """
    rate = settings.learning_rate * start.pace * (1 + RELEARN * start.forgot)
    optimiser = adam(network, rate)
    for v in itertools.islice(stream, max(start.epochs - settings.epochs, 0)):
        target = _with_gold(v.shares, v.gold)
        step(optimiser, -(target * network.classify(v)[0]).sum(0).mean())
        yield
    optimiser = adam(network, rate)
    # A fixed lambda_s would silence every worker of a crowd that gives a few answers each.
    votes_each = min(graph.E / np.count_nonzero(graph.volume), 100)
    sparsity = float(settings.sparsity * votes_each / np.count_nonzero(graph.degree))
    for v in stream:
        step(optimiser, _loss(network, v, settings, sparsity))
        yield


def reconstruction_loss(network: Network, v: Input) -> Tensor:
    """The first term of eq. 7, per task."""
    log_q, z = network.classify(v)
    return -(log_q.exp() * network.reconstruct(v, z)).sum(0).mean()


def _loss(network: Network, v: Input, settings: Settings, sparsity: float) -> Tensor:
    """Eq. 7 per task, with the expectation over classes exact instead of sampled.

    On a gold task the known class replaces q, and the classifier pays for missing it.
    """
    blocks, K = network.classifier.shape[:2]
    log_q, z = network.classify(v)
    q = log_q.exp()
    supervised = log_q * (v.gold >= 0)
    fit = -(_with_gold(q, v.gold) * (network.reconstruct(v, z) + supervised)).sum(0).mean()
    kl = (q * (log_q - (v.shares + 1e-10).log())).sum(0).mean()  # eq. 5
    l1 = network.classifier.abs().sum() + network.reconstructor.abs().sum()  # eq. 6
    decay = K * network.aspect.square().sum() / (2 * blocks**2)  # or z grows without bound
    return fit + settings.kl * kl + sparsity * l1 + settings.aspect_decay * decay


def _with_gold(belief: Tensor, gold: Tensor) -> Tensor:
    """[K, B] with the gold tasks' columns one-hot."""
    one_hot = torch.arange(len(belief), device=gold.device)[:, None] == gold
    return torch.where(gold >= 0, one_hot.float(), belief)
