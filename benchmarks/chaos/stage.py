"""A deployment under a flowing stream: what a fault acts on, and how it learns that it hit."""

import random
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.chaos.brokers import Brokers
from benchmarks.chaos.replicas import Fleet, Replica
from benchmarks.chaos.stores import FaultyStore
from benchmarks.chaos.stream import Feeder
from benchmarks.chaos.waiting import until
from services.kafka.node import Node


@dataclass
class Stage:
    brokers: Brokers
    nodes: Sequence[Node]  # none if the brokers are someone else's
    store: FaultyStore
    fleet: Fleet
    feeder: Feeder
    store_lock: threading.Lock = field(default_factory=threading.Lock)  # a wipe needs it up

    def owners(self, role: str) -> dict[Replica, set[int]]:
        """Empty unless running processes of ours own every partition."""
        named = self.brokers.owners(role)
        owners = {r: named[r.name] for r in self.fleet.of(role) if r.name in named}
        return owners if sum(map(len, owners.values())) == self.brokers.partitions else {}

    def victim(self, role: str, rng: random.Random) -> tuple[Replica, set[int]]:
        """A process that is at work, and its partitions."""

        def working() -> list[tuple[Replica, set[int]]]:
            return [(r, own) for r, own in self.owners(role).items() if own and r.ready()]

        return rng.choice(until(f"a working {role}", working))

    def await_heir(self, victim: Replica, at_stake: Mapping[int, int]) -> None:
        """Until others own the victim's partitions, and have committed these offsets and more."""

        def moved() -> bool:
            owners = self.owners(victim.role)
            return bool(owners) and victim not in owners

        until(f"{victim.name}'s partitions to move", moved)
        if victim.role != "trainer":  # whose offsets wait for the next revision
            self.await_offsets(victim.role, at_stake)
            self.await_progress(victim.role)

    def await_offsets(self, role: str, offsets: Mapping[int, int]) -> None:
        def reached() -> bool:
            self.fleet.of(role)  # replaces any that has crashed
            committed = self.brokers.committed(role)
            return all(committed.get(p, -1) >= offset for p, offset in offsets.items())

        until(f"the {role}s to commit {dict(offsets)}", reached)

    def await_progress(self, role: str) -> None:
        before = until(f"the {role}s' offsets", lambda: self.brokers.committed(role))

        def moved() -> bool:
            self.fleet.of(role)
            return any(at > before.get(p, -1) for p, at in self.brokers.committed(role).items())

        until(f"the {role}s to commit again", moved)

    def metric(self, role: str, sample: str) -> dict[Replica, float]:
        return {r: r.metric(sample) for r in self.fleet.of(role) if not r.frozen()}
