"""A model of hard tasks, on which many workers give the same wrong answer.

Besides its class y, a task has a decoy d: the class that it looks like, which is y itself on an
easy task. A worker knows y, or follows d, or guesses by habit, at rates of their own. So a
majority of followers can be outvoted by a few workers who have a record of seeing through decoys.
"""

from typing import NamedTuple

import numpy as np

from streamagg.models.compute.blocks import Block, total
from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import Graph, require_room
from streamagg.models.compute.loops import Floats, normalise, softmax, sums

PLAIN = 0.3  # the share of tasks whose decoy is the truth; on the others it is drawn evenly
WORKER_STRENGTH = 5.0  # pseudo-votes that pull a worker's rates toward the crowd's
HABIT_STRENGTH = 3.0  # ... and their guesses toward even
ROUNDS = 50  # short of convergence, so going on from an earlier fit would lead somewhere else
MAX_CELLS = 10_000_000


class _Crowd(NamedTuple):
    rates: Floats  # [W, 3] of knowing, following and guessing
    habit: Floats  # [P] the chance that a pair's worker guesses its label
    sizes: Floats  # [K] of the classes


def decoy(graph: Graph, budget: Budget = UNLIMITED) -> Floats:
    """[T, K] posterior of y, by EM over (y, d)."""
    T, K = graph.T, graph.K
    require_room(T * K * K, "tasks x classes x classes", max(MAX_CELLS, 10 * graph.E))
    same, classes = np.eye(K), np.arange(K)
    pair_worker, pair_label, pair = graph.pairs
    votes = np.bincount(pair)  # [P]
    voted = (graph.degree > 0).astype(np.float64)
    log_decoy = np.log(PLAIN * same + (1 - PLAIN) / K)

    def count(b: Block, joint: Floats) -> tuple[Floats, Floats]:
        """From [T, y, d], [P, 3] votes that name both y and d, only y, or only d; and sizes."""
        truth, both = np.einsum("tyd->ty", joint), joint[:, classes, classes]
        names = np.stack([both, truth - both, np.einsum("tyd->td", joint) - both], axis=2)
        by_pair = sums(b.pair, b.cell, np.ascontiguousarray(names).reshape(-1, 3), len(votes))
        return by_pair, np.einsum("t,ty->y", voted[b.rows], truth)

    def learn(rates: Floats, habit: Floats, named: Floats, sizes: Floats) -> _Crowd:
        both, only_y, only_d = named.T
        for _ in range(2):
            know, follow, guess = rates.T.take(pair_worker, axis=1)
            guess *= habit
            shared = both / (know + follow + guess)
            knew = know * (shared + only_y / (know + guess))
            followed = follow * (shared + only_d / (follow + guess))
            guessed = votes - knew - followed
            parts = [np.bincount(pair_worker, part, graph.W) for part in (knew, followed, guessed)]
            counts = np.stack(parts, axis=1)
            habit = (guessed + HABIT_STRENGTH / K) / (counts[pair_worker, 2] + HABIT_STRENGTH)
            rates = normalise(counts + WORKER_STRENGTH * counts.sum(axis=0) / graph.E + 0.01)
        return _Crowd(rates, habit, sizes)

    def advance(crowd: _Crowd) -> tuple[Floats, _Crowd]:
        rates, habit, sizes = crowd
        know, follow = (rates[:, :2].T / rates[:, 2]).take(pair_worker, axis=1) / habit
        log_odds = np.log1p(np.stack([know, follow, know + follow], axis=1))  # against a guess
        log_prior = log_decoy + np.log(sizes + 1 + 1e-3 * voted.sum())[:, None]
        belief = np.empty((T, K))

        def infer(b: Block) -> tuple[Floats, Floats]:
            tallies = sums(b.cell, b.pair, log_odds, b.T * K).reshape(b.T, K, 3)
            logits = tallies[:, :, None, 0] + tallies[:, None, :, 1]
            logits[:, classes, classes] = tallies[:, :, 2]
            logits += log_prior
            joint = softmax(logits.reshape(b.T, K * K)).reshape(b.T, K, K)
            belief[b.rows] = np.einsum("tyd->ty", joint)
            return count(b, joint)

        return belief, learn(rates, habit, *total(graph.blocks, infer))

    def by_vote(b: Block) -> tuple[Floats, Floats]:
        shares = graph.shares[b.rows]
        return count(b, shares[:, :, None] * (same + shares[:, None, :]) / 2)

    rates, habit = np.tile([0.4, 0.3, 0.3], (graph.W, 1)), graph.shares.mean(axis=0)[pair_label]
    belief, crowd = graph.shares, learn(rates, habit, *total(graph.blocks, by_vote))
    for _ in budget.limit(range(ROUNDS)):
        belief, crowd = advance(crowd)
    return belief
