"""The retraining policy."""

from typing import NamedTuple


class Policy(NamedTuple):
    """When to retrain, in seconds. It travels in ticks, so that a replay needs no settings."""

    every: float = 300.0
    growth: float = 0.5
    quiet: float = 10.0
    retry: float = 300.0
