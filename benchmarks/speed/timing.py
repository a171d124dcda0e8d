"""What the benchmarks of the batch methods share. Needs only numpy."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.answers import Answers, Codes
from streamagg.models.votes import Votes

_Result = TypeVar("_Result")


def timed(work: Callable[[], _Result]) -> tuple[float, _Result]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def latest(answers: Answers) -> Answers:
    """Only the last of a worker's answers to a task."""
    pairs = answers.task.astype(np.int64) << 32 | answers.worker
    from_end = np.unique(pairs[::-1], return_index=True)[1]
    return answers[np.sort(len(answers) - 1 - from_end)]


def votes_of(answers: Answers) -> Votes:
    """With only the tasks, workers and classes that the answers name."""
    task, tasks = _renumber(answers.task)
    worker, workers = _renumber(answers.worker)
    label, classes = _renumber(answers.label)
    no_gold = np.full(len(tasks), -1, np.int32)
    return Votes(task, worker, label, no_gold, tasks, workers, classes)


def _renumber(column: Codes) -> tuple[NDArray[np.int32], list[str]]:
    """The column numbered from 0 without gaps, and the name of each number."""
    names, codes = np.unique(column, return_inverse=True)
    return codes.astype(np.int32), [str(name) for name in names.tolist()]
