"""What an audit teaches of a crowd: how far to trust its confidence, and what it mistakes.

    log P(k) = sharpness * log(the crowd's P(k) + floor)
               + sum over classes s of (the share of votes for s) * by_vote[s, k] + constant

The prior is a sharpness of 1 and a `by_vote` of 0, which changes nothing. `by_vote` is the sum of a
bias for each true class, a weight on the plain vote, and a term for each pair of classes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from streamagg.models.regression import Floats, most_likely

FLOOR = 1e-4
MOST_CLASSES = 10  # with more, an audit is too thin for pairs, and teaches only the sharpness
_LEAST_SHARPNESS = 0.05  # the crowd's order of classes is never turned round


class Prior(NamedTuple):
    """Standard deviations. `python -m benchmarks.audit DATA --only prior` chooses them."""

    sharpness: float
    vote: float
    pair: float
    bias: float


PRIOR = Prior(sharpness=0.6, vote=2.0, pair=1.0, bias=0.5)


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
    classes = logs.shape[1]
    if classes > MOST_CLASSES:
        (change,) = most_likely(logs, logs[:, :, None], truth, np.array([PRIOR.sharpness]))
        return Lesson(max(1 + float(change), _LEAST_SHARPNESS), np.zeros((0, 0)))
    terms, deviations = _terms(classes)
    by_term = np.einsum("ns,psk->nkp", view.vote_shares, terms)
    features = np.concatenate([logs[:, :, None], by_term], axis=2)
    change, *weights = most_likely(logs, features, truth, np.array([PRIOR.sharpness, *deviations]))
    sharpness = 1 + float(change)
    if sharpness < _LEAST_SHARPNESS:
        sharpness = _LEAST_SHARPNESS
        weights = list(most_likely(sharpness * logs, by_term, truth, np.array(deviations)))
    return Lesson(sharpness, np.tensordot(weights, terms, 1))


def _terms(classes: int) -> tuple[Floats, list[float]]:
    """The [P, K, K] matrices of which `by_vote` is a weighted sum, and their priors' deviations."""
    vote = np.eye(classes)[None]
    biases = np.repeat(np.eye(classes)[:, None], classes, axis=1)
    pairs = np.eye(classes**2).reshape(-1, classes, classes)
    deviations = [PRIOR.vote] + [PRIOR.bias] * classes + [PRIOR.pair] * classes**2
    return np.concatenate([vote, biases, pairs]), deviations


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
