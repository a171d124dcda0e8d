"""The adapted ATHENA's node features."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints, sum_rows
from streamagg.models.neural.batches import Batch
from streamagg.models.neural.training import tensor


@dataclass(frozen=True)
class View:
    """A batch of B tasks and their V workers, with some votes hidden."""

    task_shares: Tensor  # [B, K]
    task_sizes: Tensor  # [B, 1]
    worker_shares: Tensor  # [V, K]
    worker_recall: Tensor  # [V, K]
    worker_sizes: Tensor  # [V, 2]
    visible: Tensor  # [3, E] task, worker, label
    hidden: Tensor  # [3, E]


class Split(NamedTuple):
    """The arguments of `Features.view`, on the host."""

    tasks: Ints  # [B]
    workers: Ints  # [V]
    visible: Ints  # [3, E] task, worker, label; the first two index `tasks` and `workers`
    hidden: Ints  # [3, E]


def split(batch: Batch, hidden: NDArray[np.bool_]) -> Split:
    """A batch with an [E] mask of its votes hidden."""
    present = np.bincount(batch.worker) > 0
    votes = np.stack([batch.task, (np.cumsum(present) - 1)[batch.worker], batch.label])
    visible = votes.compress(~hidden, axis=1)
    return Split(batch.tasks, np.flatnonzero(present), visible, votes.compress(hidden, axis=1))


class Features:
    """In place of eq. 1: features of fixed size, from which hidden votes are taken out."""

    def __init__(self, graph: Graph, anchor: Floats, device: str) -> None:
        self.device = device
        self._anchor = tensor(anchor, device)
        cell = graph.worker * graph.K + graph.label
        said = np.bincount(cell, minlength=graph.W * graph.K)
        right = np.bincount(cell, anchor[graph.task, graph.label], graph.W * graph.K)
        seen = sum_rows(graph.worker, graph.task, anchor, graph.W).ravel()
        self._totals = tensor(np.stack([said, right, seen]).reshape(3, graph.W, graph.K), device)

    def view(self, tasks: Tensor, workers: Tensor, visible: Tensor, hidden: Tensor) -> View:
        """[B] tasks, [V] workers and two [3, E] sets of votes. Workers keep their whole record."""
        anchor = self._anchor.index_select(0, tasks)
        K = anchor.shape[1]
        task, _, label = visible
        tally = torch.zeros_like(anchor)
        tally.view(-1).index_add_(0, task * K + label, anchor.new_ones(len(task)))
        degree = tally.sum(1, keepdim=True)

        said, right, seen = self._totals.index_select(1, workers)
        task, worker, label = hidden
        cell = worker * K + label
        belief = anchor.index_select(0, task)
        said.view(-1).index_add_(0, cell, anchor.new_ones(len(cell)), alpha=-1)
        right.view(-1).index_add_(0, cell, belief.gather(1, label[:, None])[:, 0], alpha=-1)
        seen.scatter_add_(0, worker[:, None].expand(-1, K), -belief)
        volume = said.sum(1, keepdim=True)
        accuracy = (right.sum(1, keepdim=True) + 1) / (volume + 2)
        return View(
            task_shares=tally / degree.clamp(min=1),
            task_sizes=degree.log1p() / 3,
            worker_shares=(said + 1 / K) / (volume + 1),
            worker_recall=(right + accuracy) / (seen + 1),
            worker_sizes=torch.cat([accuracy, volume.log1p() / 5], 1),
            visible=visible,
            hidden=hidden,
        )
