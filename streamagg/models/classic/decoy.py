"""A model of hard tasks, on which many workers give the same wrong answer.

Besides its class y, a task has a decoy d: the class that it looks like, which is y itself on an
easy task. A worker knows y, or follows d, or guesses by habit, at rates of their own. So a
majority of followers can be outvoted by a few workers who have a record of seeing through decoys.
"""

import numpy as np

from streamagg.models.graph import Floats, Graph, normalise, require_room, softmax

PLAIN = 0.3  # the share of tasks whose decoy is the truth; on the others it is drawn evenly
WORKER_STRENGTH = 5.0  # pseudo-votes that pull a worker's rates toward the crowd's
HABIT_STRENGTH = 3.0  # ... and their guesses toward even
ROUNDS = 50


def decoy(graph: Graph) -> Floats:
    """[T, K] posterior of y, by EM over (y, d)."""
    T, K = graph.T, graph.K
    require_room(T * K * K, "tasks x classes x classes", limit=10_000_000)
    same, classes = np.eye(K), np.arange(K)
    cell = graph.task * K + graph.label
    pair_worker, _, pair = graph.pairs
    voted = (graph.degree > 0).astype(np.float64)
    log_decoy = np.log(PLAIN * same + (1 - PLAIN) / K)

    joint = graph.shares[:, :, None] * (same + graph.shares[:, None, :]) / 2  # [T, y, d]
    rates = np.tile([0.4, 0.3, 0.3], (graph.W, 1))  # [W, 3]: knows, follows, guesses
    habit = graph.shares.mean(axis=0)[graph.label]  # [E] the chance of guessing this label
    for _ in range(ROUNDS):
        truth = np.einsum("tyd->ty", joint)
        # [E] the chance that a vote names both y and d, only y, or only d.
        both = joint[:, classes, classes].take(cell)
        only_y, only_d = truth.take(cell) - both, np.einsum("tyd->td", joint).take(cell) - both
        for _ in range(2):
            know, follow, guess = rates.T.take(graph.worker, axis=1)
            guess *= habit
            shared = both / (know + follow + guess)
            knew = know * (shared + only_y / (know + guess))
            followed = follow * (shared + only_d / (follow + guess))
            guessed = 1 - knew - followed
            counts = np.stack(
                [graph.per_worker(part) for part in (knew, followed, guessed)], axis=1
            )
            said = np.bincount(pair, guessed) + HABIT_STRENGTH / K
            habit = (said / (counts[pair_worker, 2] + HABIT_STRENGTH))[pair]
            rates = normalise(counts + WORKER_STRENGTH * counts.sum(axis=0) / graph.E + 0.01)

        # [E] odds against a guess.
        know, follow = (rates[:, :2].T / rates[:, 2]).take(graph.worker, axis=1) / habit
        for_y, for_d, for_both = (
            graph.tally(np.log1p(odds)) for odds in (know, follow, know + follow)
        )
        logits = for_y[:, :, None] + for_d[:, None, :]
        logits[:, classes, classes] = for_both
        logits += log_decoy + np.log(voted @ truth + 1 + 1e-3 * voted.sum())[:, None]
        joint = softmax(logits.reshape(T, K * K)).reshape(T, K, K)
    result: Floats = joint.sum(axis=2)
    return result
