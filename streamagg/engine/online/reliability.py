"""Workers' accuracies and flags, read from the Dawid-Skene counts."""

import numpy as np

from streamagg.engine.kernels import readings
from streamagg.engine.kernels.counts import WORKER_STRENGTH
from streamagg.engine.kernels.state import ONE, OnlineState
from streamagg.engine.online.estimator import Reliability
from streamagg.engine.status import ADVERSARIAL, DRIFTING, SPAMMER
from streamagg.engine.tables import Array

_FLAG_FROM = 40  # scored answers
_SPAMMER_KAPPA = 0.125
# A spammer is also this many standard errors under a useful kappa.
_SPAMMER_Z = 2.7
_USEFUL_KAPPA = 0.4
_ADVERSARY_Z = 3.0
_DRIFT_DROP = 0.12


def rate(state: OnlineState, workers: Array) -> Reliability:
    own = state.workers.take(workers)
    accuracy, agreement = _accuracies(state, own["profile"])
    seen = state.profiles["seen"][own["profile"]] / ONE
    right = state.profiles["right"][own["profile"]] / ONE
    flags = _against_chance(seen, right, agreement / ONE**2)
    alarmed = np.flatnonzero(own["earlier_profile"])
    if len(alarmed):
        earlier, _ = _accuracies(state, own["earlier_profile"][alarmed])
        flags[alarmed[accuracy[alarmed] < earlier - _DRIFT_DROP]] |= DRIFTING
    return Reliability(
        accuracy=accuracy,
        sample_size=seen + WORKER_STRENGTH,
        flags=flags,
        answers=own["answers"],
        gold_answers=own["gold_answers"],
        gold_right=own["gold_right"],
    )


def by_class(state: OnlineState, workers: Array) -> Array:
    rates = np.empty((len(workers), state.totals["named"][0]))
    readings.diagonals(state, state.workers["profile"][workers], rates)
    return rates


def _accuracies(state: OnlineState, profiles: Array) -> tuple[Array, Array]:
    accuracy, agreement = np.empty((2, len(profiles)))
    readings.rate(state, np.ascontiguousarray(profiles), accuracy, agreement)
    return accuracy, agreement


def _against_chance(seen: Array, right: Array, agreement: Array) -> Array:
    """Flag a Cohen's kappa between answers and truth that is surely small, or surely negative.

    Accuracy alone would miss a bot that always gives the commonest class.
    """
    n = np.maximum(seen, 1)
    chance = np.clip(agreement / n**2, 1e-3, 1 - 1e-3)
    kappa = (right / n - chance) / (1 - chance)
    error = np.sqrt(chance / ((1 - chance) * n))
    flags = np.zeros(len(n), np.int64)
    flags[kappa < np.minimum(_SPAMMER_KAPPA, _USEFUL_KAPPA - _SPAMMER_Z * error)] = SPAMMER
    flags[kappa < -_ADVERSARY_Z * error] = ADVERSARIAL
    flags[n < _FLAG_FROM] = 0
    return flags
