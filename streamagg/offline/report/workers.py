"""Who did the work, and how well."""

from typing import NamedTuple

import numpy as np

from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.engine.status import FLAGS

_MOST_LISTED = 20
_MOST_DOTS = 1000


class Dot(NamedTuple):
    answers: int
    accuracy: float
    flagged: bool


class Crowd(NamedTuple):
    size: int
    median_accuracy: float
    flags: dict[str, int]  # how many workers have each, if any do
    dots: list[Dot]  # all the workers, or a random sample
    busiest: list[views.Row]
    flagged: list[views.Row]  # the busiest of the others who have a flag


def crowd(engine: Engine) -> Crowd | None:
    """None if no named worker has an answer."""
    workers = np.arange(1, len(engine.graph.workers))
    rated = views.rate_workers(engine, workers)
    order = np.argsort(-rated.answers, kind="stable")[: np.count_nonzero(rated.answers)]
    if not len(order):
        return None
    workers = workers[order]
    rated = rated.take(order)
    flags = {flag: int(np.count_nonzero(rated.flags & bit)) for flag, bit in FLAGS.items()}
    has_flag = rated.flags != 0
    drawn = np.random.default_rng(0).permutation(len(workers))[:_MOST_DOTS]
    flagged_others = workers[_MOST_LISTED:][has_flag[_MOST_LISTED:]]
    return Crowd(
        size=len(workers),
        median_accuracy=float(np.median(rated.accuracy)),
        flags={flag: count for flag, count in flags.items() if count},
        dots=[Dot(int(rated.answers[w]), float(rated.accuracy[w]), has_flag[w]) for w in drawn],
        busiest=views.worker_rows(engine, workers[:_MOST_LISTED], version=0),
        flagged=views.worker_rows(engine, flagged_others[: _MOST_LISTED // 2], version=0),
    )
