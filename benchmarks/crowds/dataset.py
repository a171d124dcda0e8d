"""A crowd's answers and their truth, and how they are ordered, thinned, given gold and scored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from streamagg.contract.events import Answer, Gold
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views

SEEDS = (0, 1, 2)
SCORED_ANSWERS = 20  # that a worker needs, for their interval to be scored
_GOLD_PER_CLASS = 9
_BINS = 10


class Score(NamedTuple):
    accuracy: float
    calibration: float  # expected calibration error
    done: float = 0  # the share of the scored tasks
    done_right: float = np.nan  # the accuracy of those


@dataclass(frozen=True)
class Dataset:
    name: str
    family: str  # datasets that share a source, and are left out of a fit together
    answers: list[Answer]
    truth: dict[str, str]
    planted: frozenset[str] = frozenset()  # in a simulation, the workers who are not honest

    def shuffled(self, seed: int) -> list[Answer]:
        return [self.answers[n] for n in np.random.default_rng(seed).permutation(len(self.answers))]

    def thinned(self, votes: int) -> "Dataset":
        """With a random few of each task's answers, as in a cheaper campaign."""
        given: Counter[str] = Counter()
        kept = []
        for answer in self.shuffled(votes):
            given[answer.task] += 1
            if given[answer.task] <= votes:
                kept.append(answer)
        return replace(self, name=f"{self.name}-{votes}", answers=kept)

    def young(self, votes: float) -> "Dataset":
        """The start of a shuffled stream, with about so many answers a task."""
        tasks = len({answer.task for answer in self.answers})
        answers = self.shuffled(0)[: int(votes * tasks)]
        return replace(self, name=f"{self.name}-young", answers=answers)

    def real_accuracy(self, least: int) -> dict[str, float]:
        """By worker, for those who answered at least so many tasks that have a truth."""
        latest = {(answer.worker, answer.task): answer.label for answer in self.answers}
        right = defaultdict(list)
        for (worker, task), label in latest.items():
            if worker and label is not None and task in self.truth:
                right[worker].append(label == self.truth[task])
        return {worker: float(np.mean(own)) for worker, own in right.items() if len(own) >= least}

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
        done = np.array([row.get("status") == "done" for row in scored])
        return Score(
            accuracy=float(right.mean()),
            calibration=float(abs(gaps).sum() / len(scored)),
            done=float(done.mean()),
            done_right=float(right[done].mean()) if done.any() else np.nan,
        )

    def score_engine(self, engine: Engine, field: str = "label") -> Score:
        tasks = engine.graph.tasks.find_all(list(self.truth))
        return self.score(views.label_rows(engine, tasks[tasks >= 0], 0), field)


def mean(scores: Sequence[Score]) -> Score:
    return Score(*np.mean(scores, axis=0).tolist())
