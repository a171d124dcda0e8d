"""Waits on conditions, since a busy machine keeps no schedule."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 240.0


class StuckError(Exception):
    """The deployment did not do what it must. This fails the run."""


def within(seconds: float, condition: Callable[[], T | None], pause: float = 0.25) -> T | None:
    """The condition's first true value, or None if time ran out."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            return None
        time.sleep(pause)
    return value


def until(what: str, condition: Callable[[], T | None]) -> T:
    if value := within(PATIENCE_SECONDS, condition):
        return value
    raise StuckError(f"waited {PATIENCE_SECONDS:.0f} s for {what}")
