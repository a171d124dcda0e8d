"""Deals the faults out, in a seeded order, to lanes that run at once."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.stage import Stage
from benchmarks.chaos.waiting import StuckError

_TRIES = 4
# The longest rest after a fault. Brokers and trainers take much CPU to start.
_REST_SECONDS = {"intake": 3, "aggregator": 2, "trainer": 60, "services": 60}


class Lanes:
    def __init__(self, stage: Stage, seed: int, say: Callable[[str], None]) -> None:
        self.hits: dict[str, list[float]] = defaultdict(list)  # how long each took, to recovery
        self.misses: Counter[str] = Counter()
        self.stuck: list[str] = []
        self.with_evicted = 0  # hits that began while a campaign was evicted
        self._stage, self._seed, self._say = stage, seed, say
        self._failed = threading.Event()

    def run(self, names: Sequence[str], faults: int, events: int) -> None:
        """Until each of the named has hit, and there have been this many faults and events."""
        decks: dict[str, list[str]] = defaultdict(list)
        for name in names:
            decks[FAULTS[name].lane].append(name)

        def enough() -> bool:
            hits = sum(map(len, list(self.hits.values())))
            return hits >= faults and self._stage.feeder.delivered >= events

        with ThreadPoolExecutor(len(decks) or 1) as pool:
            try:
                list(pool.map(lambda lane: self._lane(lane, decks[lane], enough), decks))
            finally:
                self._failed.set()

    def give_up(self, reason: str) -> None:
        self._say(f"stuck: {reason}")
        self.stuck.append(reason)
        self._stage.fleet.dump_stacks()
        self._failed.set()

    def _lane(self, lane: str, deck: list[str], enough: Callable[[], bool]) -> None:
        rng = random.Random(f"{self._seed} {lane}")
        while True:
            for name in rng.sample(deck, len(deck)):
                if self._failed.is_set() or (enough() and all(n in self.hits for n in deck)):
                    return
                # A stream of its own, or a miss would change the order of the faults after it.
                own = random.Random(rng.random())
                try:
                    hit = any(self._inject(name, own) for _ in range(_TRIES))
                    if not hit and name not in self.hits:
                        raise StuckError(f"missed {_TRIES} times")
                except StuckError as error:
                    self.give_up(f"{name}: {error}")
                except BaseException:
                    self._failed.set()
                    raise
                if not enough():
                    self._failed.wait(own.uniform(0, _REST_SECONDS[lane]))

    def _inject(self, name: str, rng: random.Random) -> bool:
        feeder = self._stage.feeder
        began, delivered = time.monotonic(), feeder.delivered
        evicted = any(self._stage.metric("aggregator", 'campaigns{state="evicted"}').values())
        self._say(f"{name} ...")
        hit = FAULTS[name].inject(self._stage, rng) and feeder.delivered > delivered
        seconds = time.monotonic() - began
        if hit:
            self.hits[name].append(seconds)
            self.with_evicted += evicted
        else:
            self.misses[name] += 1
        self._say(f"{name}: {'hit' if hit else 'missed'}, {seconds:.0f} s, at event {feeder.sent}")
        return hit
