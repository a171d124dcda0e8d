"""The share of some labels that are right, from the audited ones among them."""

from typing import Any

import numpy as np

from streamagg.engine.audit.bounds import interval
from streamagg.engine.audit.sample import worth
from streamagg.engine.tables import Array

_DECIMALS = 4
_LEAST_UNCHECKED = 0.5  # or the interval would widen again as the last tasks are audited


def measure(
    right: Array, weights: Array, reached: int, unreached: int, added: int = 0, gained: int = 0
) -> dict[str, Any] | None:
    """As `contract.outputs.Measure`, or None if no audited task is among the labels.

    Args:
        right, weights: Of the audited tasks.
        reached: The crowd's labels that they stand for.
        unreached: The crowd's labels that came too late. Any of them may be right or wrong.
        added: Labels that gold alone brings into the set.
        gained: How many more labels of the set are right because of gold.
    """
    size = worth(weights)
    if not size:
        return None
    # The labels that nobody has checked are a sample too, and differ by their own luck.
    size *= max(1 - np.count_nonzero(weights) / max(reached, 1), _LEAST_UNCHECKED)
    share = float(weights @ right / weights.sum())
    low, high = interval(share * size, (1 - share) * size)

    def of_all(right_labels: float) -> float:
        labels = max(reached + unreached + added, 1)
        return round(min((right_labels + gained) / labels, 1.0), _DECIMALS)

    return {
        "estimate": of_all(share * (reached + unreached)),
        "interval": [of_all(low * reached), of_all(high * reached + unreached)],
    }
