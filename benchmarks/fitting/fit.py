"""Fits the constants to some crowds' evidence, one group of them after another."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.crowds.crowd import SIMULATED
from benchmarks.fitting.calibration import Labels
from benchmarks.fitting.evidence import Evidence
from streamagg.engine.publishing.intervals import intervals
from streamagg.engine.tables import Array
from streamagg.models import registry
from streamagg.models.committee.committee import opinion
from streamagg.models.committee.weighing import ONLINE_MODEL, shares_of
from streamagg.models.fitted import Constants, Gate, Intervals, Scale
from streamagg.models.scale import temperature

# Simulations show which model suits which crowd, but not how often real truth departs from it.
_SIMULATED_IN_WEIGHING = 0.7
_SIMULATED_IN_SCALE = 0.2
_COPY_WEIGHT = 1 / 3  # of a thinned copy, beside its whole dataset
_SOFT_STEP = 16.0  # how sharply a pooled margin counts as a right label
_RIDGE = 5e-6  # on a sign's weight in standard deviations, against accuracy
# Not 0.95: about one crowd in twenty is wrong as a whole, and no useful interval covers it.
_COVERAGE = 0.9
_FLATTERIES = [percent / 100 for percent in range(31)]
_MOST_ANSWERS = (10, 15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 400)
_DOUBT_SLOPE_RIDGE = 1e-5
_MOST_GROWTH = 0.58  # three newcomers who agree must still reach the default target
_FIRST_STEP = 0.3
_DECIMALS = 2


def fit(crowds: Sequence[Evidence]) -> Constants:
    scale = _scale(crowds)
    whole = [crowd for crowd in crowds if crowd.whole]
    return Constants(scale, _gate(crowds, scale), _intervals(whole))


def _weights(crowds: Sequence[Evidence], simulated_share: float) -> Array:
    """They sum to 1. A family counts as the square root of its number of datasets."""
    sizes = Counter(crowd.family for crowd in crowds if crowd.whole)
    simulated = np.array([crowd.family == SIMULATED for crowd in crowds])
    real = np.zeros(len(crowds))
    for place in np.flatnonzero(~simulated).tolist():
        crowd = crowds[place]
        real[place] = (1 if crowd.whole else _COPY_WEIGHT) / np.sqrt(sizes[crowd.family])
    real *= (1 - simulated_share) / real.sum()
    return np.where(simulated, simulated_share / max(simulated.sum(), 1), real)


def _minimum(loss: Callable[[Array], float], start: Sequence[float]) -> Array:
    simplex = np.vstack([start, np.add(start, _FIRST_STEP * np.diag(np.maximum(start, 1)))])
    options = {"initial_simplex": simplex, "xatol": 5e-3, "fatol": 1e-6}
    found: Array = minimize(loss, start, method="Nelder-Mead", options=options).x
    return found


def _rounded(values: Array) -> list[float]:
    return [round(float(value), _DECIMALS) for value in values]


def _gate(crowds: Sequence[Evidence], scale: Scale) -> Gate:
    """Maximise a smooth stand-in for accuracy, on the tasks that the members dispute.

    Caution is left out, or it would hide the gate's mistakes on the crowds that it covers.
    """
    members = registry.members()
    margins = [_disputed_margins(crowd, scale) for crowd in crowds]
    weights = _weights(crowds, _SIMULATED_IN_WEIGHING) / [len(crowd.truth) for crowd in crowds]
    to_plain = _from_standard_units(crowds)

    def loss(standardised: Array) -> float:
        gate = Gate(*to_plain @ standardised)
        right = [
            expit(_SOFT_STEP * own @ shares_of(members, crowd.signs, gate, caution=0)).sum()
            for crowd, own in zip(crowds, margins, strict=True)
        ]
        return float(_RIDGE * (standardised**2).sum() - weights @ right)

    return Gate(*_rounded(to_plain @ _minimum(loss, [0.0] * len(Gate._fields))))


def _disputed_margins(crowd: Evidence, scale: Scale) -> Array:
    """[tasks, M] each member's log-odds for the truth against its strongest rival."""
    temperatures = temperature(scale, crowd.votes)
    logs = np.stack([opinion(posterior, temperatures) for posterior in crowd.posteriors])
    tasks = np.arange(len(crowd.truth))
    rivals = logs.mean(axis=0)
    rivals[tasks, crowd.truth] = -np.inf
    margins = (logs[:, tasks, crowd.truth] - logs[:, tasks, rivals.argmax(axis=1)]).T
    disputed: Array = margins[(margins.min(axis=1) < 0) & (margins.max(axis=1) > 0)]
    return disputed


def _from_standard_units(crowds: Sequence[Evidence]) -> Array:
    """Turns weights on standardised signs into plain ones. The constant comes first."""
    signs = np.array([crowd.signs[1:] for crowd in crowds])
    deviation = signs.std(axis=0) + 1e-9
    matrix = np.diag([1.0, *(1 / deviation)])
    matrix[0, 1:] = -signs.mean(axis=0) / deviation
    return matrix


def _scale(crowds: Sequence[Evidence]) -> Scale:
    online = [member.name for member in registry.members()].index(ONLINE_MODEL)
    labels = Labels(crowds, [crowd.posteriors[online] for crowd in crowds])
    weights = _weights(crowds, _SIMULATED_IN_SCALE)

    def loss(values: Array) -> float:
        scale = Scale(*values)
        errors = labels.calibration_errors(labels.confidence(scale))
        excess = max(scale.growth - _MOST_GROWTH, 0)
        return float(weights @ errors + _DOUBT_SLOPE_RIDGE * scale.doubt_slope**2 + excess)

    return Scale(*_rounded(_minimum(loss, [0.5, 0.7, 8.0])))


def _intervals(crowds: Sequence[Evidence]) -> Intervals:
    """The narrowest that cover enough workers, as a mean over the crowds."""
    scored = [crowd for crowd in crowds if len(crowd.real_accuracy)]

    def coverage_and_width(constants: Intervals) -> Array:
        figures = []
        for crowd in scored:
            low, high = intervals(crowd.rated, constants).T
            covered = (low <= crowd.real_accuracy) & (crowd.real_accuracy <= high)
            figures.append((covered.mean(), (high - low).mean()))
        means: Array = np.mean(figures, axis=0)
        return means

    candidates = [Intervals(*pair) for pair in product(_FLATTERIES, _MOST_ANSWERS)]
    coverage, width = np.array([coverage_and_width(each) for each in candidates]).T
    return candidates[np.where(coverage >= _COVERAGE, width, np.inf).argmin()]
