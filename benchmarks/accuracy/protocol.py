"""The datasets, and how they are ordered, given gold and scored."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamagg.contract.events import Answer, Gold
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.files.read import read_events, read_gold

TEN = ("bluebirds", "cf", "dog", "fact", "ms", "trec", "web", "zc_all", "zc_in", "zc_us")
SEEDS = (0, 1, 2)
_GOLD_PER_CLASS = 9
_BINS = 10


class Score(NamedTuple):
    accuracy: float
    calibration: float  # expected calibration error


@dataclass(frozen=True)
class Dataset:
    name: str
    answers: list[Answer]
    truth: dict[str, str]

    def shuffled(self, seed: int) -> list[Answer]:
        return [self.answers[n] for n in np.random.default_rng(seed).permutation(len(self.answers))]

    def gold(self, seed: int) -> list[Gold]:
        """Nine random tasks of each class, and at most half of it."""
        rng = np.random.default_rng(seed)
        by_class = defaultdict(list)
        for task, label in self.truth.items():
            by_class[label].append(task)
        return [
            Gold(task=tasks[n], label=label)
            for label, tasks in sorted(by_class.items())
            for n in rng.permutation(len(tasks))[: min(_GOLD_PER_CLASS, len(tasks) // 2)]
        ]

    def score(self, rows: Iterable[Mapping[str, Any]], field: str = "label") -> Score:
        """Score label rows on the tasks that have a truth and were not given as gold."""
        scored = [r for r in rows if r["task"] in self.truth and r.get("source") != "gold"]
        right = np.array([row[field] == self.truth[row["task"]] for row in scored])
        confidence = np.array([row["confidence"] for row in scored])
        bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        gaps = np.bincount(bins, weights=right - confidence)
        return Score(float(right.mean()), float(abs(gaps).sum() / len(scored)))

    def score_engine(self, engine: Engine, field: str = "label") -> Score:
        tasks = engine.graph.tasks.find_all(list(self.truth))
        return self.score(views.label_rows(engine, tasks[tasks >= 0], 0), field)


def load(folder: Path, name: str) -> Dataset:
    events = read_events(folder / name / "answers.csv")
    truth = {gold.task: gold.label for gold in read_gold(folder / name / "truth.csv") if gold.label}
    return Dataset(name, [event for event in events if isinstance(event, Answer)], truth)


def mean(scores: Sequence[Score]) -> Score:
    return Score(*np.mean(scores, axis=0).tolist())
