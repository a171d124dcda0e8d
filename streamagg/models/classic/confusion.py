"""The round of EM that one_coin.py and dawid_skene.py share.

Worker w answers l on a task of class k with probability pi[w, k, l]. The two differ in the form
of that confusion matrix. A task's posterior is

    q[t, k] ~ prior[k] * product over the task's votes (w, l) of pi[w, k, l]

Each matrix is built on the worker's accuracy, which is shrunk toward the crowd's:

    accuracy[w] = (sum over w's votes (t, l) of q[t, l] + s * crowd) / (w's votes + s)

The strength s is the survey's, and is larger the more alike the workers are.

Unlike in plain EM, a vote is judged by sums that leave its own task out, so that no answer vouches
for itself. And only checked tasks teach, which have a second vote or gold: a lone vote says
nothing about its worker, and learning from it lets the likeliest class swallow a sparse campaign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamagg.models.compute.blocks import Block, sum_blocks
from streamagg.models.compute.graph import pin, require_room
from streamagg.models.compute.loops import Floats, leave_one_out_accuracy, softmax, sum_rows
from streamagg.models.model import Problem

CROWD_STRENGTH = 10.0  # pseudo-votes that pull the crowd's accuracy halfway from chance to perfect
CLASS_STRENGTH = 5.0  # pseudo-tasks of each class

LogLikelihood = Callable[[Block], Floats]
"""For each task of a block and each class, the log-likelihood of the task's votes."""


@dataclass(frozen=True)
class Counts:
    """The sums from which a model estimates its confusion matrices."""

    belief: Floats  # [T, K], zero for a task that is not checked
    checked: Floats  # [T], 1 or 0
    confusion: Floats  # [K said, K true], or by pair [P, K true]
    right: Floats  # [W] expected right answers, with the pseudo-votes
    votes: Floats  # [W] votes on checked tasks, with the pseudo-votes

    def accuracy(self, block: Block) -> Floats:
        """[E] for each vote of a block, its worker's accuracy on their other votes."""
        belief = self.belief[block.rows]
        checked = self.checked[block.rows]
        return leave_one_out_accuracy(
            block.task, block.worker, block.label, belief, checked, self.right, self.votes
        )


class Round:
    """Called with [T, K] beliefs, it returns better ones.

    `estimate` is the model's M-step. Its confusion counts are by (worker, label) pair if `by_pair`,
    and else for the crowd as a whole.
    """

    def __init__(
        self, problem: Problem, estimate: Callable[[Counts], LogLikelihood], *, by_pair: bool
    ) -> None:
        graph = problem.graph
        require_room(graph.T * graph.K, "tasks x classes")
        self._graph = graph
        self._gold = problem.gold
        self._estimate = estimate
        self._strength = problem.traits.worker_strength
        self._by_pair = by_pair
        pair_label = graph.pairs.label
        self._right_cell = np.arange(len(pair_label)) * graph.K + pair_label  # in a flat [P, K]
        voted = graph.degree > 0
        self._checked = np.where((graph.degree > 1) | (voted & (problem.gold >= 0)), 1.0, 0.0)
        self._checked_cells = np.repeat(self._checked, graph.K).reshape(graph.T, graph.K)
        self._votes = graph.per_worker(self._checked[graph.task])
        # A checked task counts toward the class sizes by its belief as far as the graph is deep,
        # and for the rest by its vote shares.
        by_shares = np.where(voted, 1 - graph.depth * self._checked, 0.0)
        self._sizes_by_shares = np.einsum("t,tk->k", by_shares, graph.shares)
        self._sizes_by_shares += problem.traits.even_tasks(graph.T) / graph.K

    def __call__(self, belief: Floats) -> Floats:
        graph = self._graph
        belief = belief * self._checked_cells
        confusion, right, sizes = sum_blocks(graph.blocks, partial(self._count, belief))
        halfway = (1 + 1 / graph.K) / 2
        crowd = (right.sum() + CROWD_STRENGTH * halfway) / (self._votes.sum() + CROWD_STRENGTH)
        right = right + self._strength * crowd
        counts = Counts(belief, self._checked, confusion, right, self._votes + self._strength)
        log_likelihood = self._estimate(counts)
        sizes = graph.depth * sizes + self._sizes_by_shares + CLASS_STRENGTH
        better: Floats = np.empty_like(belief)

        def infer(block: Block) -> tuple[()]:
            log_prior = np.log(sizes - graph.depth * belief[block.rows])
            posterior = softmax(log_likelihood(block) + log_prior)
            better[block.rows] = pin(posterior, self._gold[block.rows])
            return ()

        sum_blocks(graph.blocks, infer)
        return better

    def _count(self, belief: Floats, block: Block) -> tuple[Floats, Floats, Floats]:
        """A block's confusion counts, its [W] expected right answers, and its [K] class sizes."""
        graph = self._graph
        own = belief[block.rows]
        if self._by_pair:
            confusion = sum_rows(block.pair, block.task, own, len(graph.pairs.worker))
            cells = confusion.reshape(-1, 1)
            right = sum_rows(graph.pairs.worker, self._right_cell, cells, graph.W)
        else:
            confusion = sum_rows(block.label, block.task, own, graph.K)
            right = sum_rows(block.worker, block.cell, own.reshape(-1, 1), graph.W)
        return confusion, right.ravel(), np.einsum("tk->k", own)
