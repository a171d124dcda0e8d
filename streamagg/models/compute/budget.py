"""A limit on the time that a fit may spend learning."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

_Step = TypeVar("_Step")


@dataclass(frozen=True)
class Budget:
    """Seconds from its creation."""

    seconds: float = math.inf
    started: float = field(default_factory=lambda: time.monotonic())
    cancelled: threading.Event = field(default_factory=threading.Event)

    @property
    def spent(self) -> bool:
        return self.cancelled.is_set() or time.monotonic() - self.started >= self.seconds

    def part(self, share: float) -> "Budget":
        """A share of what is left, from now."""
        now = time.monotonic()
        return replace(self, seconds=share * (self.seconds - (now - self.started)), started=now)

    def limit(self, steps: Iterable[_Step]) -> Iterator[_Step]:
        """The steps that there is time to begin."""
        for step in steps:
            if self.spent:
                return
            yield step


UNLIMITED = Budget()
