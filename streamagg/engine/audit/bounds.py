"""How many labels are right, given that so many of a random sample were."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaln, xlog1py, xlogy

RISK = 0.1  # of every 90% statement
# Labels change while an audit runs, and each change is another chance for an interval to miss.
_INTERVAL_RISK = RISK / 4
_MIXTURE = (4.0, 1.0)  # a beta distribution, which makes intervals narrowest for good labels
_EDGE = 1e-12


def chance_if_short(right: Any, wrong: Any, target: float) -> Any:
    """The greatest chance of so good a sample, if the real share is under the target.

    It is the binomial test behind Clopper and Pearson's bound (Biometrika 26, 1934).
    """
    return np.where(right > 0, betainc(np.maximum(right, _EDGE), wrong + 1, target), 1.0)


def interval(right: float, wrong: float) -> tuple[float, float]:
    """It holds at every size of a growing sample at once, so one may stop when one likes.

    This is Robbins's confidence sequence (Annals of Mathematical Statistics 41, 1970): the shares
    under which the sample is not much less likely than under a mixture of all shares.
    """
    if not right + wrong:
        return 0.0, 1.0
    mixed = betaln(_MIXTURE[0] + right, _MIXTURE[1] + wrong) - betaln(*_MIXTURE)

    def room(share: float) -> float:
        return float(xlogy(right, share) + xlog1py(wrong, -share) - mixed - np.log(_INTERVAL_RISK))

    seen = min(max(right / (right + wrong), _EDGE), 1 - _EDGE)
    low = brentq(room, _EDGE, seen) if room(_EDGE) < 0 else 0.0
    high = brentq(room, seen, 1 - _EDGE) if room(1 - _EDGE) < 0 else 1.0
    return low, high
