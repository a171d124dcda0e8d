"""Every method on a whole dataset, run as `streamagg aggregate` runs it."""

import warnings
from collections.abc import Sequence

import numpy as np

from benchmarks.crowds.dataset import SEEDS, Dataset, Score, mean
from streamagg.contract.events import Answer, Event
from streamagg.engine.revising import apply_fit, votes_of
from streamagg.models.compute.graph import Graph
from streamagg.models.methods import METHODS
from streamagg.models.model import Problem
from streamagg.models.votes import Fit
from streamagg.offline.batch import revise_once, run_online

_WITH_GOLD = ("online", "auto", "athena-paper")


def run(data: Dataset, events: Sequence[Event], method: str, seed: int = 0) -> Score:
    engine = run_online(data.name, events)
    if method != "online":
        revise_once(engine, method, seed)
    return data.score_engine(engine)


def crowd_kit(data: Dataset) -> Score:
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    rows = [(answer.task, answer.worker, answer.label) for answer in data.answers]
    frame = pd.DataFrame(rows, columns=["task", "worker", "label"])
    with warnings.catch_warnings(action="ignore"):
        fitted = DawidSkene(n_iter=100).fit(frame.drop_duplicates(["task", "worker"], keep="last"))
    labels = fitted.probas_.idxmax(axis=1)
    confidence = fitted.probas_.max(axis=1)
    return data.score(
        {"task": task, "label": label, "confidence": confidence[task]}
        for task, label in labels.items()
    )


def without_gold(data: Dataset) -> dict[str, Score]:
    scores = {"crowd-kit": crowd_kit(data)}
    return scores | {method: run(data, data.answers, method) for method in ("online", *METHODS)}


def with_gold(data: Dataset) -> dict[str, Score]:
    def with_draw(method: str, seed: int) -> Score:
        return run(data, [*data.gold(seed), *data.answers], method, seed)

    return {method: mean([with_draw(method, seed) for seed in SEEDS]) for method in _WITH_GOLD}


def ablations(data: Dataset) -> dict[str, Score]:
    """The variants of the ATHENA paper's Table 2, with one draw of gold."""
    from streamagg.models.neural import athena_paper, training

    scores = {}
    device = str(training.choose_device(None))
    for ablation in (None, "fnn", "answer", "drop"):
        engine = run_online(data.name, [*data.gold(0), *data.answers])
        votes = votes_of(engine)
        problem = Problem(Graph(votes), votes.gold, device=device)
        model = athena_paper.fit(problem, ablation)
        apply_fit(engine, "athena-paper", Fit(model.posterior.astype(np.float32)))
        scores[ablation or "whole"] = data.score_engine(engine)
    return scores


def orders(data: Dataset) -> dict[str, Score]:
    def online(answers: Sequence[Answer]) -> Score:
        return run(data, answers, "online")

    return {
        "shuffled": mean([online(data.shuffled(seed)) for seed in SEEDS]),
        "file order": online(data.answers),
        "by worker": online(sorted(data.answers, key=lambda answer: answer.worker or "")),
        "by label": online(sorted(data.answers, key=lambda answer: answer.label or "")),
    }
