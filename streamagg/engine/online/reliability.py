"""Workers' accuracies, intervals and flags, read from the online counts."""

from typing import NamedTuple

import numpy as np

from streamagg.engine.kernels import readings
from streamagg.engine.kernels.counts import ROW_STRENGTH, WORKER_STRENGTH
from streamagg.engine.kernels.state import ONE, OnlineState
from streamagg.engine.tables import Array

FLAGS = ("spammer", "adversarial", "drifting", "banned")

_Z = 1.96
_FLAG_FROM = 40  # scored answers
_SPAMMER_KAPPA = 0.125
_USEFUL_KAPPA, _SPAMMER_Z = 0.4, 2.7  # a spammer is also surely below this
_ADVERSARY_Z = 3.0
_DRIFT_DROP = 0.12


class Reliability(NamedTuple):
    accuracy: Array
    seen: Array  # scored answers
    flags: Array  # a bit for each of FLAGS


def reliability(s: OnlineState, workers: Array, banned: Array) -> Reliability:
    own = s.workers[workers]
    accuracy, agreement = _rate(s, own["profile"])
    seen, right = (s.profiles[field][own["profile"]] / ONE for field in ("seen", "right"))
    flags = _against_chance(seen, right, agreement / ONE**2) + banned * 8
    if len(split := np.flatnonzero(own["earlier_profile"])):
        earlier, _ = _rate(s, own["earlier_profile"][split])
        flags[split] += 4 * (accuracy[split] < earlier - _DRIFT_DROP)
    return Reliability(accuracy, seen, flags)


def per_class(s: OnlineState, workers: Array, accuracy: Array) -> Array:
    """[n, named classes], NaN where the worker has hardly met the class."""
    profiles, named = s.workers["profile"][workers], s.totals["named"][0]
    right = np.zeros((len(workers), s.totals["classes"][0]))
    readings.diagonals(s, profiles, right)
    truths = s.truths[profiles, :named] / ONE
    rates = (right[:, :named] / ONE + ROW_STRENGTH * accuracy[:, None]) / (truths + ROW_STRENGTH)
    return np.where(truths >= 0.5, rates, np.nan)


def interval(accuracy: Array, seen: Array) -> Array:
    """Wilson's, [n, 2]."""
    p, n = accuracy, seen + WORKER_STRENGTH
    centre = (p + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(p * (1 - p) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return np.column_stack([centre - half, centre + half])


def _rate(s: OnlineState, profiles: Array) -> tuple[Array, Array]:
    accuracy, agreement = np.empty((2, len(profiles)))
    readings.rate(s, np.ascontiguousarray(profiles), accuracy, agreement)
    return accuracy, agreement


def _against_chance(seen: Array, right: Array, agreement: Array) -> Array:
    """Flag a Cohen's kappa between answers and truth that is surely small, or surely negative.

    Accuracy alone would miss a bot that always gives the commonest class.
    """
    n = np.maximum(seen, 1)
    chance = np.clip(agreement / n**2, 1e-3, 1 - 1e-3)
    kappa = (right / n - chance) / (1 - chance)
    error = np.sqrt(chance / ((1 - chance) * n))
    useless = kappa < np.minimum(_SPAMMER_KAPPA, _USEFUL_KAPPA - _SPAMMER_Z * error)
    flags: Array = np.where(kappa < -_ADVERSARY_Z * error, 2, useless) * (n >= _FLAG_FROM)
    return flags
