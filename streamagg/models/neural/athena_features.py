"""The adapted ATHENA's node features."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints, sums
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


def indices(batch: Batch, hidden: NDArray[np.bool_]) -> tuple[Ints, Ints, Ints, Ints]:
    """The arguments of `Features.view`, for a batch with an [E] mask of its votes hidden."""
    present = np.bincount(batch.worker) > 0
    votes = np.stack([batch.task, (np.cumsum(present) - 1)[batch.worker], batch.label])
    shown, held = votes.compress(~hidden, axis=1), votes.compress(hidden, axis=1)
    return batch.tasks, np.flatnonzero(present), shown, held


class Features:
    """In place of eq. 1: features of fixed size, from which hidden votes are taken out."""

    def __init__(self, graph: Graph, anchor: Floats, device: torch.device) -> None:
        self.device, self._anchor = device, tensor(anchor, device)
        cell, cells = graph.worker * graph.K + graph.label, graph.W * graph.K
        said = np.bincount(cell, minlength=cells)
        right = np.bincount(cell, anchor[graph.task, graph.label], cells)
        seen = sums(graph.worker, graph.task, anchor, graph.W).ravel()
        self._totals = tensor(np.stack([said, right, seen]).reshape(3, graph.W, graph.K), device)

    def view(self, tasks: Tensor, workers: Tensor, visible: Tensor, hidden: Tensor) -> View:
        """[B] tasks, [V] workers and two [3, E] sets of votes. Workers keep their whole record."""
        anchor, K = self._anchor.index_select(0, tasks), self._anchor.shape[1]
        tally = torch.zeros_like(anchor)
        tally.view(-1).index_add_(0, visible[0] * K + visible[2], anchor.new_ones(visible.shape[1]))
        degree = tally.sum(1, keepdim=True)

        said, right, seen = self._totals.index_select(1, workers)
        task, worker, label = hidden
        cell, belief = worker * K + label, anchor.index_select(0, task)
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
