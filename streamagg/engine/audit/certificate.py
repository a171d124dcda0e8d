"""From which confidence labels may be `done`, so that a target share of them is right.

Thresholds are tested in falling order, and testing ends at the first that fails. That spends the
risk only once (Angelopoulos and others, Learn then Test, 2021). The very surest labels are too few
to pass, so testing starts where the confidences, and not the audit's verdicts, promise most.
"""

from math import ceil, log

import numpy as np

from streamagg.engine.audit.bounds import RISK, chance_if_short
from streamagg.engine.tables import Array

_MOST_AUDITS = 10_000  # to ask for


def fewest_audits(target: float) -> int:
    """So many, all right, certify the target."""
    return ceil(log(RISK) / log(target))


def threshold(confidence: Array, right: Array, weights: Array, target: float) -> float | None:
    """From the audited tasks that could be done. None if no threshold is certified."""
    levels, rights, wrongs = _from_the_top(confidence, right, weights)
    _, expected_rights, expected_wrongs = _from_the_top(confidence, confidence, weights)
    steps = _steps(rights + wrongs, target)
    start = np.argmin(chance_if_short(expected_rights[steps], expected_wrongs[steps], target))
    found = None
    for step in steps[start:]:
        if chance_if_short(rights[step], wrongs[step], target) > RISK:
            break
        found = float(levels[step])
    return found


def _steps(sizes: Array, target: float) -> Array:
    """The places among samples of growing size at which one more wrong label becomes bearable.

    A test between two of them could only fail where the one before has passed.
    """
    steps = {len(sizes) - 1}
    wrong = 0
    for place, size in enumerate(sizes):
        while chance_if_short(size - wrong, wrong, target) <= RISK:
            steps.add(place)
            wrong += 1
    return np.array(sorted(steps))


def more_audits(
    confidence: Array, right: Array, weights: Array, audited: int, target: float
) -> int | None:
    """How many would certify a threshold if they went like those so far. None if none would."""
    fewest = fewest_audits(target)
    if len(right) < fewest:
        return ceil((fewest - len(right)) * (audited + 1) / (len(right) + 1))
    _, rights, wrongs = _from_the_top(confidence, right, weights)
    telling = rights + wrongs >= min(fewest, (rights + wrongs)[-1])
    more = 5
    while more <= _MOST_AUDITS:
        growth = 1 + more / audited
        chances = chance_if_short(growth * rights[telling], growth * wrongs[telling], target)
        if (chances <= RISK).any():
            return more
        more = 5 * ceil(1.2 * more / 5)
    return None


def _from_the_top(confidence: Array, right: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each confidence, falling, and the right and wrong labels at or over it, by their worth."""
    order = np.argsort(-confidence, kind="stable")
    levels = confidence[order]
    ends = np.flatnonzero(np.diff(levels, append=-1))
    total = np.cumsum(weights[order])[ends]
    share = np.cumsum((weights * right)[order])[ends] / total
    sizes = total**2 / np.cumsum(weights[order] ** 2)[ends]
    return levels[ends], share * sizes, (1 - share) * sizes
