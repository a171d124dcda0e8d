"""The sums and indices over a labeling graph that several methods share."""

from functools import cached_property
from zlib import crc32

import numpy as np

from streamagg.contract.errors import InputError, StreamaggError
from streamagg.models.compute.blocks import Block, cut
from streamagg.models.compute.loops import Floats, Ints, normalise
from streamagg.models.fingerprint import Fingerprint
from streamagg.models.votes import Votes

MAX_CELLS = 50_000_000
"""The largest working array of a method. A fit holds about five, so this is some 2 GB."""


class TooLargeError(InputError):
    """A method would not fit in memory on this campaign."""


class DivergedError(StreamaggError):
    """A fit produced a number that is not finite."""


def finite(values: Floats) -> Floats:
    """The values, if they are all numbers."""
    if not np.isfinite(values).all():
        raise DivergedError("the fit diverged")
    return values


def require_room(cells: int, what: str, limit: int = MAX_CELLS) -> None:
    """Refuse before allocating: the kernel kills a process instead of raising MemoryError."""
    if cells > limit:
        raise TooLargeError(f"too large for this method: {what} is {cells:,}, over {limit:,}")


class Graph:
    """Votes without their gold, so that a method sees only the gold that it is handed."""

    def __init__(self, votes: Votes) -> None:
        self._votes = votes
        self.task = votes.task.astype(np.int64)  # [E]
        self.worker = votes.worker.astype(np.int64)  # [E]
        self.label = votes.label.astype(np.int64)  # [E]
        self.tasks, self.workers, self.classes = votes.tasks, votes.workers, votes.classes
        self.E, self.T = len(self.task), len(self.tasks)
        self.W, self.K = len(self.workers), len(self.classes)
        self.no_gold: Ints = np.full(self.T, -1)

    @cached_property
    def counts(self) -> Floats:
        """[T, K] votes for each class."""
        return self.tally(np.ones(self.E))

    @cached_property
    def degree(self) -> Ints:
        """[T] votes on each task."""
        return np.bincount(self.task, minlength=self.T)

    @cached_property
    def volume(self) -> Ints:
        """[W] votes by each worker."""
        return np.bincount(self.worker, minlength=self.W)

    @cached_property
    def shares(self) -> Floats:
        """[T, K] vote shares, uniform where there is no vote."""
        return normalise(self.counts + (self.degree == 0)[:, None])

    @cached_property
    def depth(self) -> float:
        """From 0 at 1.5 votes a task to 1 at 4, below which flexible models drift to one class."""
        return float(np.clip((self.E / np.count_nonzero(self.degree) - 1.5) / 2.5, 0, 1))

    @cached_property
    def task_hashes(self) -> Ints:
        """[T] arbitrary numbers that stay with the tasks from one fit to the next."""
        return np.array([crc32(name.encode(errors="replace")) for name in self.tasks], np.int64)

    @cached_property
    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """The P (worker, label) pairs in use: [P] workers, [P] labels and [E] each vote's pair.

        Confusion tables indexed by pair grow with the votes instead of with W x K x K.
        """
        cell = self.worker * self.K + self.label
        if self.W * self.K > self.E:
            used, pair = np.unique(cell, return_inverse=True)
        else:  # the same with no sort
            present = np.bincount(cell) > 0
            used, pair = np.flatnonzero(present), (np.cumsum(present) - 1)[cell]
        return used // self.K, used % self.K, pair

    @cached_property
    def by_task(self) -> tuple[Ints, Ints]:
        """[E] the votes in order of their tasks, and [T + 1] where each task's begin."""
        # Sorting one key is several times faster than a stable argsort.
        order = np.sort(self.task << 32 | np.arange(self.E)) & 0xFFFFFFFF
        return order, np.concatenate([[0], np.cumsum(self.degree)])

    @cached_property
    def blocks(self) -> list[Block]:
        order, first = self.by_task
        return cut(first, self.worker[order], self.label[order], self.pairs[2][order], self.K)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._votes)

    def tally(self, weight: Floats) -> Floats:
        """[T, K] sums of the votes' [E] weights."""
        flat = np.bincount(self.task * self.K + self.label, weight, self.T * self.K)
        return flat.astype(np.float64).reshape(self.T, self.K)

    def per_worker(self, weight: Floats) -> Floats:
        """[W] sums of the votes' [E] weights."""
        return np.bincount(self.worker, weight, self.W).astype(np.float64)


def pin(posterior: Floats, gold: Ints) -> Floats:
    """A copy of [T, K] with the gold tasks' rows one-hot."""
    known = np.flatnonzero(gold >= 0)
    pinned = posterior.copy()
    pinned[known] = 0.0
    pinned[known, gold[known]] = 1.0
    return pinned
