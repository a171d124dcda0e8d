"""The constants that were fitted to crowds' truth. `python -m benchmarks.fitting` prints them.

docs/accuracy.md scores them with each dataset's family left out of the fit.
"""

from typing import NamedTuple


class Scale(NamedTuple):
    """From evidence to confidence, online and revised alike. See scale.py."""

    growth: float
    doubt_from: float
    doubt_slope: float


class Gate(NamedTuple):
    """Log-odds, for each sign of a campaign, that its workers lean. See committee/weighing.py."""

    constant: float
    lean: float
    classes: float
    collapse: float


class Intervals(NamedTuple):
    """How a worker's estimated accuracy errs. See engine/publishing/intervals.py."""

    flattery: float
    most_answers: float


class Constants(NamedTuple):
    scale: Scale
    gate: Gate
    intervals: Intervals


CONSTANTS = Constants(
    scale=Scale(growth=0.58, doubt_from=0.7, doubt_slope=5.42),
    gate=Gate(constant=-9.41, lean=22.22, classes=10.27, collapse=6.45),
    intervals=Intervals(flattery=0.11, most_answers=40),
)
