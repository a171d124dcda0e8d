"""Workers' accuracies, intervals and flags, read from the online counts."""

from typing import NamedTuple

import numpy as np

from streamagg.core import online_kernel as kernel
from streamagg.core.online_state import OnlineState
from streamagg.core.tables import Array

FLAGS = ("spammer", "adversarial", "drifting", "banned")

_Z = 1.96
_FLAG_FROM = 40  # scored answers
_SPAMMER_KAPPA = 0.125
_USEFUL_KAPPA, _SPAMMER_Z = 0.4, 2.7  # a spammer is also surely below this
_ADVERSARY_Z = 3.0
_DRIFT_DROP = 0.12


class Reliability(NamedTuple):
    accuracy: Array  # [n]
    interval: Array  # [n, 2]
    per_class: Array  # [n, K], NaN where the worker has hardly met the class
    flags: Array  # [n], a bit for each of FLAGS


def reliability(s: OnlineState, workers: Array, banned: Array) -> Reliability:
    classes = int(s.totals["classes"][0])
    profiles = s.workers["profile"][workers]
    accuracy, seen = _accuracy(s, profiles)
    truths = s.truths[profiles, :classes] / kernel.ONE
    columns = s.column_of[profiles, :classes]
    right = s.columns[columns, np.arange(classes)] / kernel.ONE
    per_class = (right + kernel.ROW_STRENGTH * accuracy[:, None]) / (truths + kernel.ROW_STRENGTH)

    said = np.zeros_like(truths)
    said[columns > 0] = s.columns[columns[columns > 0]].sum(axis=1) / kernel.ONE
    spammer, adversarial = _against_chance(truths, said, right.sum(axis=1))
    earlier = s.workers["earlier_profile"][workers]
    drifting = (earlier > 0) & (accuracy < _accuracy(s, earlier)[0] - _DRIFT_DROP)
    return Reliability(
        accuracy=accuracy,
        interval=_wilson(accuracy, seen + kernel.WORKER_STRENGTH),
        per_class=np.where(truths >= 0.5, per_class, np.nan),
        flags=spammer * 1 + adversarial * 2 + drifting * 4 + banned * 8,
    )


def _accuracy(s: OnlineState, profiles: Array) -> tuple[Array, Array]:
    accuracy = np.empty(len(profiles))
    kernel.accuracies(s, profiles, accuracy)
    return accuracy, s.profiles["seen"][profiles] / kernel.ONE


def _wilson(p: Array, n: Array) -> Array:
    centre = (p + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(p * (1 - p) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return np.column_stack([centre - half, centre + half])


def _against_chance(truths: Array, said: Array, right: Array) -> tuple[Array, Array]:
    """Cohen's kappa between answers and truth: surely small, or surely negative.

    Accuracy alone would miss a bot that always gives the commonest class.
    """
    n = np.maximum(truths.sum(axis=1), 1)
    chance = np.clip((truths * said).sum(axis=1) / n**2, 1e-3, 1 - 1e-3)
    kappa = (right / n - chance) / (1 - chance)
    error = np.sqrt(chance / ((1 - chance) * n))
    enough = n >= _FLAG_FROM
    adversarial = enough & (kappa < -_ADVERSARY_Z * error)
    useless = kappa < np.minimum(_SPAMMER_KAPPA, _USEFUL_KAPPA - _SPAMMER_Z * error)
    return enough & useless & ~adversarial, adversarial
