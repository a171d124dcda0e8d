"""What the benchmarks of the batch methods share. Needs only numpy."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from benchmarks.speed.answers import Answers
from streamagg.models.votes import Votes

_Result = TypeVar("_Result")


def timed(work: Callable[[], _Result]) -> tuple[float, _Result]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def latest(answers: Answers) -> Answers:
    """Only the last of a worker's answers to a task."""
    seats = answers.task.astype(np.int64) << 32 | answers.worker
    from_end = np.unique(seats[::-1], return_index=True)[1]
    return answers[np.sort(len(answers) - 1 - from_end)]


def votes_of(answers: Answers) -> Votes:
    """With only the tasks, workers and classes that the answers name."""
    columns = answers.task, answers.worker, answers.label
    names, codes = zip(*(np.unique(c, return_inverse=True) for c in columns), strict=True)
    task, worker, label = (column.astype(np.int32) for column in codes)
    tasks, workers, classes = (list(map(str, column.tolist())) for column in names)
    return Votes(task, worker, label, np.full(len(tasks), -1, np.int32), tasks, workers, classes)
