"""What the training loops share: devices, seeds and batches of whole tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from streamagg.errors import InputError
from streamagg.models.graph import DivergedError, Floats, Graph, Ints, finite

MAX_PARAMETERS = 25_000_000
"""Adam keeps four copies, and a warm start stores one."""


def choose_device(name: str | None) -> torch.device:
    """The named device, or else CUDA when present."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError as error:
        raise InputError(f"unknown device {name!r}; use cpu, cuda or cuda:N") from error
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name!r} was asked for, but torch finds no such GPU")
    return device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw initial weights on the CPU, alike for every device, and leave the caller's RNG be."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def tensor(array: NDArray[Any], device: torch.device) -> Tensor:
    """Floats as float32 and integers as int64."""
    return torch.as_tensor(
        array, dtype=torch.float32 if array.dtype.kind == "f" else torch.int64, device=device
    )


def array(values: Tensor) -> Floats:
    """A result as float64, checked for divergence."""
    return finite(values.detach().cpu().numpy().astype(np.float64))


def step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One gradient step."""
    if not torch.isfinite(loss):
        raise DivergedError("the fit diverged")
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()


@dataclass(frozen=True)
class Batch:
    """B tasks with all of their votes."""

    tasks: Ints  # [B], indices into the graph
    task: Ints  # [E], indices into `tasks`
    worker: Ints  # [E]
    label: Ints  # [E]

    @classmethod
    def of(cls, graph: Graph, chosen: NDArray[np.bool_]) -> "Batch":
        """The tasks that a [T] mask chooses."""
        edges = np.flatnonzero(chosen[graph.task])
        position = np.cumsum(chosen) - 1
        return cls(
            np.flatnonzero(chosen),
            position[graph.task[edges]],
            graph.worker[edges],
            graph.label[edges],
        )


def batches(
    graph: Graph, chosen: NDArray[np.bool_], max_votes: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Endless batches of about `max_votes` votes, which cap an epoch's cost on a large graph.

    A graph under the cap is its own single batch. A larger one is dealt out in shuffled rounds.
    """
    tasks = np.flatnonzero(chosen & (graph.degree > 0))
    parts = min(len(tasks), -(-int(graph.degree[tasks].sum()) // max_votes))
    while True:
        for part in np.array_split(rng.permutation(tasks), parts):
            mask = np.zeros(graph.T, dtype=np.bool_)
            mask[part] = True
            yield Batch.of(graph, mask)
