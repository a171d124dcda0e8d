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


PRIOR = Prior(sharpness=1.2, vote=4, pair=1, bias=0.5)


class CrowdView(NamedTuple):
    """Some tasks as the crowd has them."""

    posteriors: Floats  # [N, K]. A row sums to under 1 where answers name no class.
    vote_shares: Floats  # [N, K]

    def take(self, places: NDArray[Any]) -> "CrowdView":
        return CrowdView(self.posteriors[places], self.vote_shares[places])


class Lesson(NamedTuple):
    sharpness: float
    by_vote: Floats  # [K said, K true], or empty


class Learner:
    """Learns from audited tasks, or from some of them."""

    def __init__(self, view: CrowdView, truth: NDArray[np.integer]) -> None:
        self._truth = truth
        self._logs = _logarithms(view)
        self._terms, deviations = _terms(self._logs.shape[1])
        said = view.vote_shares[:, : self._terms.shape[1]]
        by_term = np.einsum("ns,psk->nkp", said, self._terms)
        by_term = by_term.reshape(*self._logs.shape, len(deviations))
        self._features = np.concatenate([self._logs[:, :, None], by_term], axis=2)
        self._deviations = np.array([PRIOR.sharpness, *deviations])
        self._last = np.zeros(len(self._deviations))  # where the next fit starts, to save steps

    def lesson(self, places: NDArray[Any] | slice = slice(None)) -> Lesson:
        logs = self._logs[places]
        features = self._features[places]
        truth = self._truth[places]
        self._last = most_likely(logs, features, truth, self._deviations, self._last)
        sharpness = max(1 + float(self._last[0]), _LEAST_SHARPNESS)
        weights = self._last[1:]
        if sharpness == _LEAST_SHARPNESS and len(weights):
            others = features[:, :, 1:]
            weights = most_likely(sharpness * logs, others, truth, self._deviations[1:], weights)
        return Lesson(sharpness, np.einsum("p,psk->sk", weights, self._terms))


def _terms(classes: int) -> tuple[Floats, list[float]]:
    """The [P, K, K] matrices of which `by_vote` is a weighted sum, and their priors' deviations."""
    if classes > MOST_CLASSES:
        return np.zeros((0, 0, 0)), []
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
