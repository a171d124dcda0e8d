"""Which tasks to give a worker next."""

import time
import zlib
from collections import OrderedDict
from collections.abc import Iterable

import numpy as np

from streamagg.contract.events import Answer, Event
from streamagg.engine.campaign import Engine
from streamagg.engine.codes import ABSENT
from streamagg.engine.publishing import views
from streamagg.engine.status import NEEDS_MORE
from streamagg.engine.tables import Array

OFFER_SECONDS = 300.0
_MAX_WORKERS = 10_000
_MAX_RECENT = 100_000
_STEPS = 10  # confidences in the same tenth are equally worth an answer
_ORDER_BITS = 30
_MIX = np.uint64(0x9E3779B97F4A7C15)


class RecentAnswers:
    """Answers that this gateway has acknowledged, which a replay meets only a moment later."""

    def __init__(self) -> None:
        self._order: OrderedDict[tuple[str, str, str], None] = OrderedDict()
        self._tasks: dict[tuple[str, str], set[str]] = {}

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Answer) and event.worker:
                self._order[event.campaign, event.worker, event.task] = None
                self._tasks.setdefault((event.campaign, event.worker), set()).add(event.task)
        while len(self._order) > _MAX_RECENT:
            (campaign, worker, task), _ = self._order.popitem(last=False)
            self._tasks[campaign, worker].discard(task)
            if not self._tasks[campaign, worker]:
                del self._tasks[campaign, worker]

    def of(self, campaign: str, worker: str) -> list[str]:
        return list(self._tasks.get((campaign, worker), ()))


class Offers:
    """Remembers each worker's last offer, so that workers who ask together get different tasks."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, tuple[float, Array, Array]] = OrderedDict()

    def choose(self, engine: Engine, worker: str, answered: Iterable[str], limit: int) -> Array:
        """Open tasks that the worker has not met: unclaimed first, then the least certain."""
        estimates = engine.estimator.estimates[: len(engine.graph.tasks)]
        wanted = estimates["status"] == NEEDS_MORE
        met = engine.graph.tasks.find_all(list(answered))
        wanted[met[met >= 0]] = False
        if (number := engine.graph.workers.find(worker)) is not None:
            rows = engine.graph.rows
            own = rows[np.flatnonzero(rows["worker"] == number)]
            wanted[own["task"][own["label"] != ABSENT]] = False
        tasks = np.flatnonzero(wanted)
        tasks = tasks[views.presence(engine, tasks)[0]]

        self._open.pop(worker, None)
        votes = estimates["votes"][tasks]
        lacking = np.maximum(engine.settings.targets.min_answers - votes, 1)
        surplus = np.maximum(self._claims(estimates["votes"])[tasks] - lacking + 1, 0)
        certainty = (estimates["confidence"][tasks] * _STEPS).astype(np.int64)
        # One number that sorts like (surplus, certainty, own order) spares a full sort.
        rank = (surplus * (_STEPS + 1) + certainty) * 2**_ORDER_BITS + _own_order(tasks, worker)
        best = np.argpartition(rank, limit)[:limit] if limit < len(rank) else np.arange(len(rank))
        chosen: Array = tasks[best[np.argsort(rank[best])]]
        self._open[worker] = time.monotonic(), chosen, estimates["votes"][chosen]
        return chosen

    def _claims(self, votes: Array) -> Array:
        """Answers still expected on each task: its offers, less the votes since the oldest."""
        oldest = time.monotonic() - OFFER_SECONDS
        while self._open and (
            len(self._open) > _MAX_WORKERS or next(iter(self._open.values()))[0] < oldest
        ):
            self._open.popitem(last=False)
        if not self._open:
            return np.zeros(len(votes), np.int64)
        _, offered, had = zip(*self._open.values(), strict=True)
        tasks = np.concatenate(offered)
        known = tasks < len(votes)  # the copy that made an offer may have been ahead of this one
        tasks = tasks[known]
        then = votes.copy()
        np.minimum.at(then, tasks, np.concatenate(had)[known])
        claims: Array = np.bincount(tasks, minlength=len(votes)) - (votes - then)
        return np.maximum(claims, 0)


def _own_order(tasks: Array, worker: str) -> Array:
    """A hash of each task and the worker. It spreads workers who ask different replicas."""
    mixed = (tasks.astype(np.uint64) ^ np.uint64(zlib.crc32(worker.encode()))) * _MIX
    mixed ^= mixed >> np.uint64(32)
    mixed *= _MIX
    return (mixed >> np.uint64(64 - _ORDER_BITS)).astype(np.int64)


def is_banned(engine: Engine, worker: str) -> bool:
    number = engine.graph.workers.find(worker)
    return number is not None and bool(engine.banned[number])
