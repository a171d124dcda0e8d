"""What an audit teaches of a crowd: how far to trust its confidence, and what it mistakes.

    log P(k) = sharpness * log(the crowd's P(k) + floor)
               + sum over classes s of (the share of votes for s) * by_vote[s, k] + constant

The prior is a sharpness of 1 and a `by_vote` of 0, which changes nothing. `by_vote` is the sum of a
bias for each true class and a term for each pair of classes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from streamagg.models.regression import Floats, most_likely

FLOOR = 1e-4
MOST_CLASSES = 10  # with more, an audit is too thin for pairs, and teaches only the sharpness

# The prior's standard deviations.
_SHARPNESS = 0.3
_BIAS = 0.5
_PAIR = 1.0
_LEAST_SHARPNESS = 0.05  # the crowd's order of classes is never turned round


class CrowdView(NamedTuple):
    """Some tasks as the crowd has them."""

    posteriors: Floats  # [N, K]. A row sums to under 1 where answers name no class.
    vote_shares: Floats  # [N, K]

    def take(self, places: NDArray[Any]) -> "CrowdView":
        return CrowdView(self.posteriors[places], self.vote_shares[places])


class Lesson(NamedTuple):
    sharpness: float
    by_vote: Floats  # [K said, K true], or empty


def learn(view: CrowdView, truth: NDArray[np.integer]) -> Lesson:
    logs = _logarithms(view)
    tasks, classes = logs.shape
    features = [logs[:, :, None]]
    deviations = [_SHARPNESS]
    if classes <= MOST_CLASSES:
        is_class = np.eye(classes)
        features.append(np.broadcast_to(is_class, (tasks, classes, classes)))
        pairs = np.einsum("ns,kt->nkst", view.vote_shares, is_class)
        features.append(pairs.reshape(tasks, classes, classes**2))
        deviations += [_BIAS] * classes + [_PAIR] * classes**2
    weights = most_likely(logs, np.concatenate(features, axis=2), truth, np.array(deviations))
    sharpness = max(1 + float(weights[0]), _LEAST_SHARPNESS)
    if classes > MOST_CLASSES:
        return Lesson(sharpness, np.zeros((0, 0)))
    bias = weights[1 : 1 + classes]
    return Lesson(sharpness, bias + weights[1 + classes :].reshape(classes, classes))


def corrected(view: CrowdView, lesson: Lesson) -> Floats:
    """[N, K] the posteriors after the lesson."""
    scores = lesson.sharpness * _logarithms(view)
    classes = len(lesson.by_vote)
    scores[:, :classes] += view.vote_shares[:, :classes] @ lesson.by_vote
    posteriors: Floats = softmax(scores, axis=1) * view.posteriors.sum(axis=1, keepdims=True)
    return posteriors


def _logarithms(view: CrowdView) -> Floats:
    logs: Floats = np.log(view.posteriors / view.posteriors.sum(axis=1, keepdims=True) + FLOOR)
    return logs
