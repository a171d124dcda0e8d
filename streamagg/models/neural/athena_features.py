"""The adapted ATHENA's node features."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from streamagg.models.graph import Floats, Graph, Ints
from streamagg.models.neural.training import Batch, tensor


@dataclass(frozen=True)
class View:
    """A batch of B tasks and their V workers, with some votes hidden."""

    workers: Ints  # [V], sorted indices into the graph
    task_shares: Tensor  # [B, K]
    task_sizes: Tensor  # [B, 1]
    worker_shares: Tensor  # [V, K]
    worker_recall: Tensor  # [V, K]
    worker_sizes: Tensor  # [V, 2]
    visible: Tensor  # [3, E] task, worker, label
    hidden: Tensor  # [3, E]


class Features:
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

    def view(self, batch: Batch, hidden: NDArray[np.bool_]) -> View:
        """The batch with an [E] mask of its votes hidden. Workers keep their whole record."""
        K, device = self._graph.K, self._device
        present = np.bincount(batch.worker, minlength=self._graph.W) > 0
        workers = np.flatnonzero(present)
        votes = np.stack([batch.task, (np.cumsum(present) - 1)[batch.worker], batch.label])
        shown = votes.compress(~hidden, axis=1)
        counts = np.bincount(shown[0] * K + shown[2], minlength=len(batch.tasks) * K)
        tally = tensor(counts.reshape(-1, K), device).float()
        degree = tally.sum(1, keepdim=True)

        held = tensor(votes.compress(hidden, axis=1), device)
        anchor = self._anchor[tensor(batch.tasks, device)]
        said, right, seen = self._totals[:, tensor(workers, device)] - self._count(
            anchor, held, len(workers)
        )
        volume = said.sum(1, keepdim=True)
        accuracy = (right.sum(1, keepdim=True) + 1) / (volume + 2)
        return View(
            workers=workers,
            task_shares=tally / degree.clamp(min=1),
            task_sizes=degree.log1p() / 3,
            worker_shares=(said + 1 / K) / (volume + 1),
            worker_recall=(right + accuracy) / (seen + 1),
            worker_sizes=torch.cat([accuracy, volume.log1p() / 5], 1),
            visible=tensor(shown, device),
            hidden=held,
        )
