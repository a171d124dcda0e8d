"""Whether LAA's published readings follow the truth, which the model never sees."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.crowds.dataset import SEEDS, Dataset
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.engine.revising import votes_of
from streamagg.models.compute.graph import Graph
from streamagg.offline.batch import revise_once, run_online

_LEAST_SCORED = 10  # answers, for a worker's true accuracy to mean something


def meaning(dataset: Dataset, method: str = "auto", seed: int = SEEDS[0]) -> dict[str, float]:
    """Rank correlations, and for each "auc" the chance that a wrong label outranks a right one.

    The online accuracy and the vote entropy are scored too, to compare with.
    """
    engine = run_online(dataset.name, dataset.shuffled(seed))
    revise_once(engine, method, seed)
    return _workers(dataset, engine) | _tasks(dataset, engine)


def _workers(dataset: Dataset, engine: Engine) -> dict[str, float]:
    right = defaultdict(list)
    for answer in dataset.answers:
        if answer.label is not None and answer.task in dataset.truth:
            right[answer.worker].append(answer.label == dataset.truth[answer.task])
    rows = [
        row
        for row in views.all_workers(engine, 0)
        if row["credibility"] is not None and len(right[row["worker"]]) >= _LEAST_SCORED
    ]
    truth = [float(np.mean(right[row["worker"]])) for row in rows]
    return {
        "credibility ~ true accuracy": _ranked([row["credibility"] for row in rows], truth),
        "accuracy ~ true accuracy": _ranked([row["accuracy"] for row in rows], truth),
    }


def _tasks(dataset: Dataset, engine: Engine) -> dict[str, float]:
    votes = votes_of(engine)
    shares = Graph(votes).shares
    # Rounded, so that the same shares in another order tie.
    entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1).round(9)
    entropies = dict(zip(votes.tasks, entropy, strict=True))
    rows = [
        row
        for row in views.all_labels(engine, 0)
        if row["ambiguity"] is not None and row["task"] in dataset.truth
    ]
    ambiguity = [row["ambiguity"] for row in rows]
    spread = [entropies[row["task"]] for row in rows]
    wrong = [row["label"] != dataset.truth[row["task"]] for row in rows]
    return {
        "ambiguity ~ vote entropy": _ranked(ambiguity, spread),
        "ambiguity ~ wrong": _ranked(ambiguity, wrong),
        "ambiguity auc": _auc(ambiguity, wrong),
        "vote entropy auc": _auc(spread, wrong),
    }


def _ranked(first: Sequence[float], second: Sequence[float]) -> float:
    return float(pd.Series(first).rank().corr(pd.Series(second).rank()))


def _auc(scores: Sequence[float], wrong: Sequence[bool]) -> float:
    ranks = pd.Series(scores).rank().to_numpy()[np.array(wrong)]
    return float((ranks.mean() - (len(ranks) + 1) / 2) / (len(scores) - len(ranks)))
