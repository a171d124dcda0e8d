"""The one scale of confidence, for online and revised labels.

Models take votes as independent, and are near certain after a few that agree. Real workers fall for
the same hard tasks. So where a label's log-odds against all other classes are positive:

    temperature = 1 + 0.9 * (votes - 1) ** growth
    tempered    = sigmoid(log-odds / temperature)
    confidence  = 1/2 + (tempered - 1/2) * (1 - doubt)

That never changes the label. No number of votes removes the campaign's `doubt`, which is the part
of its dissent that hard tasks explain.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamagg.models.fitted import Scale

SECOND_VOTE = 0.9  # under 1, so that a second vote that agrees always adds confidence
_TINY = 1e-300  # in place of a probability that underflowed


def temperature(scale: Scale, votes: NDArray[Any]) -> NDArray[np.float64]:
    others = np.maximum(votes - 1, 0)
    temperatures: NDArray[np.float64] = 1 + SECOND_VOTE * others**scale.growth
    return temperatures


def doubt(scale: Scale, dissent: Any, shared: Any) -> Any:
    """For a survey's `dissent` and `shared`, or arrays of them."""
    return dissent / (1 + np.exp(scale.doubt_slope * (scale.doubt_from - shared)))


def tempered(posterior: NDArray[Any], temperatures: NDArray[Any]) -> NDArray[np.float64]:
    """[T, K] under [T] temperatures. The other classes share what the likeliest gives up."""
    tasks = np.arange(len(posterior))
    likeliest = posterior.argmax(axis=1)
    result: NDArray[np.float64] = posterior.astype(np.float64) + _TINY
    top = result[tasks, likeliest]
    result[tasks, likeliest] = 0
    others = result.sum(axis=1)
    against = np.minimum(others / top, 1) ** (1 / temperatures)
    rest = np.where(others < top, against / (1 + against), others)
    result *= (rest / others)[:, None]
    result[tasks, likeliest] = 1 - rest
    return result
