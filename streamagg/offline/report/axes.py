"""Where a value lies in a plot, and which values get a tick."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

_MOST_STEPS = 6


class Axis(NamedTuple):
    """It runs from its first tick, at the coordinate `start`, to its last, at `end`."""

    ticks: list[float]
    start: float
    end: float
    logarithmic: bool = False

    def at(self, value: float) -> float:
        scale = log10 if self.logarithmic else float
        low = scale(self.ticks[0])
        share = (scale(value) - low) / (scale(self.ticks[-1]) - low)
        return round(self.start + share * (self.end - self.start), 1)


def linear_axis(values: Sequence[float], least_step: float, start: float, end: float) -> Axis:
    """Round ticks that cover the values. These must not all be the same."""
    low = min(values)
    high = max(values)
    rough = max((high - low) / _MOST_STEPS, least_step)
    power = 10 ** floor(log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    # Rounded, or 0.3 / 0.1 would fall short of 3 and add a tick.
    first = floor(round(low / step, 9))
    last = ceil(round(high / step, 9))
    return Axis([number * step for number in range(first, last + 1)], start, end)


def log_axis(values: Sequence[float], start: float, end: float) -> Axis:
    """Powers of ten that cover the values, which are 1 or more."""
    first = floor(log10(min(values)))
    last = max(ceil(log10(max(values))), first + 1)
    return Axis([10**power for power in range(first, last + 1)], start, end, logarithmic=True)
