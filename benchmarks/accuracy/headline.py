"""What a user gets by default: the online labels, then a revision, and workers' intervals."""

from typing import NamedTuple

import numpy as np

from benchmarks.crowds.dataset import SCORED_ANSWERS, Dataset, Score
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.engine.revising import votes_of
from streamagg.models.compute.graph import Graph
from streamagg.offline.batch import revise_once, run_online


class Stage(NamedTuple):
    labels: Score
    covered: float  # the share of workers whose interval holds their real accuracy
    width: float  # of those intervals


class Run(NamedTuple):
    vote: float
    online: Stage
    auto: Stage


def run(data: Dataset) -> Run:
    engine = run_online(data.name, data.shuffled(0))
    vote = vote_accuracy(data, engine)
    online = _stage(data, engine)
    revise_once(engine, "auto", seed=0)
    return Run(vote, online, _stage(data, engine))


def thinned(data: Dataset) -> Run:
    return run(data.thinned(3))


def vote_accuracy(data: Dataset, engine: Engine) -> float:
    """The majority vote's, with the credit for a tie split."""
    votes = votes_of(engine)
    credit = []
    for task, counts in zip(votes.tasks, Graph(votes).counts, strict=True):
        if task in data.truth:
            leaders = [votes.classes[k] for k in np.flatnonzero(counts == counts.max())]
            credit.append(leaders.count(data.truth[task]) / len(leaders))
    return float(np.mean(credit))


def _stage(data: Dataset, engine: Engine) -> Stage:
    real = data.real_accuracy(SCORED_ANSWERS)
    if not real:
        return Stage(data.score_engine(engine), np.nan, np.nan)
    rows = views.worker_rows(engine, engine.graph.workers.find_all(list(real)), 0)
    low, high = np.array([row["interval"] for row in rows]).T
    accuracy = np.array([real[row["worker"]] for row in rows])
    covered = (low <= accuracy) & (accuracy <= high)
    return Stage(data.score_engine(engine), float(covered.mean()), float((high - low).mean()))
