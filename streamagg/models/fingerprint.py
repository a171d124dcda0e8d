"""Hashes by which a later fit recognises tasks, workers, classes and votes."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from streamagg.models.compute.loops import Ints
from streamagg.models.votes import Votes

Hashes = NDArray[np.uint64]
Facts = NDArray[np.uint32]

MAX_FACTS = 1 << 18
"""A larger campaign is known by its lowest hashes, a sample that is alike from fit to fit."""


class Fingerprint:
    """A campaign's names and votes as hashes. A *fact* is one vote or one gold label."""

    def __init__(self, votes: Votes) -> None:
        self.tasks = hashes(votes.tasks)
        self.workers = hashes(votes.workers)
        self.classes = hashes(votes.classes)
        task_and_worker = mix(self.tasks[votes.task], self.workers[votes.worker])
        self._votes = _lowest(_short(mix(task_and_worker, self.classes[votes.label])))

    def facts(self, gold: Ints) -> Facts:
        """Sorted hashes of the votes and of the [T] gold."""
        known = np.flatnonzero(gold >= 0)
        gold_facts = _short(mix(self.tasks[known], self.classes[gold[known]]))
        return _lowest(np.concatenate([self._votes, gold_facts]))


def change(old: Facts, new: Facts) -> float:
    """The share of facts that came, went or were edited."""
    for sample in (old, new):
        if len(sample) >= MAX_FACTS:  # nothing is known past its end
            old = old[old <= sample[-1]]
            new = new[new <= sample[-1]]
    # Anonymous votes repeat, so a fact's n-th copy is unchanged if there were n of it before.
    earlier_copies = np.arange(len(new)) - np.searchsorted(new, new)
    old_copies = np.searchsorted(old, new, "right") - np.searchsorted(old, new)
    return 1 - np.count_nonzero(earlier_copies < old_copies) / max(len(old), len(new))


def hashes(names: list[str]) -> Hashes:
    digests = [
        hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
        for name in names
    ]
    return np.frombuffer(b"".join(digests), "<u8").copy()


def mix(first: Hashes, second: Hashes) -> Hashes:
    """Combine two hashes, in an order-dependent way."""
    odd = np.uint64(0x9E3779B97F4A7C15)
    return (((first * odd) >> np.uint64(7)) ^ second) * odd


def _short(values: Hashes) -> Facts:
    return (values >> np.uint64(32)).astype(np.uint32)


def _lowest(facts: Facts) -> Facts:
    return np.sort(facts)[:MAX_FACTS].copy()
