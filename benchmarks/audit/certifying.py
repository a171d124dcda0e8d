"""Whether `done` keeps a target precision after 200 audit labels, and how much of it there is."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.report import table
from benchmarks.audit.audits import (
    Setting,
    Unaudited,
    after,
    audit_events,
    covers,
    drawn,
    unaudited,
)
from benchmarks.crowds.dataset import Dataset
from streamagg.contract.events import Configure
from streamagg.offline.batch import revise_once, run_online

LEAST_TRUTHS = 580
AUDITED = 200
TARGET = 0.9


class Outcome(NamedTuple):
    broken: float  # the share of runs
    certified: float  # the share of the unaudited tasks
    best: float  # that share under the best threshold
    certified_from_three_answers: float
    broken_from_three_answers: float
    accuracy_covered: float
    precision_covered: float


def run(data: Dataset, setting: Setting) -> Outcome:
    online = run_online(data.name, data.shuffled(0))
    runs = []
    for seed in range(setting.runs):
        audit = audit_events(drawn(data, AUDITED, seed))
        engine = after(online, [Configure(target_precision=TARGET), *audit])
        revise_once(engine, "auto", seed=0)
        by_default = unaudited(engine, data)
        # The best threshold asks for no number of answers, so the comparison does not either.
        engine = after(engine, [Configure(min_answers=1)])
        labels = unaudited(engine, data)
        shares = labels.done.mean(), _best_share(labels), by_default.done.mean()
        runs.append([is_broken(labels), *shares, is_broken(by_default), *covers(engine, labels)])
    return Outcome(*np.ma.masked_invalid(runs).mean(axis=0).filled(np.nan))


def is_broken(labels: Unaudited) -> bool:
    return bool(labels.done.any() and labels.right[labels.done].mean() < TARGET)


def _best_share(labels: Unaudited) -> float:
    """The most that a threshold on confidence could call done, if it were picked by the truth."""
    order = np.argsort(-labels.confidence)
    sizes = np.flatnonzero(np.diff(labels.confidence[order], append=-1)) + 1
    precisions = np.cumsum(labels.right[order])[sizes - 1] / sizes
    return float(sizes[precisions >= TARGET].max(initial=0) / len(order))


def show(results: Mapping[str, Outcome]) -> None:
    mean = Outcome(*np.nanmean(list(results.values()), axis=0))
    rows = [[name, *outcome] for name, outcome in {**results, "mean": mean}.items()]
    table(["", *(field.replace("_", " ") for field in Outcome._fields)], rows)
    print(f"Certified {mean.certified / mean.best:.3f} of what the best thresholds would.\n")
