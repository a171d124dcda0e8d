"""The hard crowds: labels beside the majority vote's, and who is flagged."""

from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.headline import vote_accuracy
from benchmarks.crowds.dataset import Dataset
from benchmarks.crowds.hard import CASES
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.offline.batch import revise_once, run_online

SEEDS = range(5)
NAMES = [f"{kind}: {case}" for kind, cases in CASES.items() for case in cases]
_RARE = "k1"


class Outcome(NamedTuple):
    accuracy: float
    recall: float  # of the second class, at the vote's precision
    honest_flagged: float
    colluding: float  # the share of planted workers with that flag


def outcomes(name: str) -> dict[str, Outcome]:
    """The means over the seeds."""
    kind, case = name.split(": ")
    runs = [compare(CASES[kind][case](seed).dataset()) for seed in SEEDS]
    return {method: Outcome(*np.mean([run[method] for run in runs], axis=0)) for method in runs[0]}


def compare(data: Dataset, revise: bool = True) -> dict[str, Outcome]:
    engine = run_online(data.name, data.answers)
    rows = views.all_labels(engine, 0)
    is_rare = np.array([data.truth[row["task"]] == _RARE for row in rows])
    called = np.array([row["majority"] == _RARE for row in rows])
    precision = float(is_rare[called].mean())
    results = {"vote": Outcome(vote_accuracy(data, engine), float(called[is_rare].mean()), 0, 0)}
    results["online"] = _outcome(data, engine, precision)
    if revise:
        revise_once(engine, "auto", seed=0)
        results["auto"] = _outcome(data, engine, precision)
    return results


def _outcome(data: Dataset, engine: Engine, precision: float) -> Outcome:
    rows = views.all_labels(engine, 0)
    rows.sort(key=lambda row: -row["probabilities"][_RARE])
    found = np.cumsum([data.truth[row["task"]] == _RARE for row in rows])
    precise = found / np.arange(1, len(rows) + 1) >= precision
    flags = {row["worker"]: row["flags"] for row in views.all_workers(engine, 0)}
    honest = [bool(own) for worker, own in flags.items() if worker not in data.planted]
    colluding = ["colluding" in flags[worker] for worker in data.planted]
    return Outcome(
        accuracy=data.score(rows).accuracy,
        recall=float(found[precise].max(initial=0) / found[-1]),
        honest_flagged=float(np.mean(honest)),
        colluding=float(np.mean(colluding)) if colluding else np.nan,
    )
