"""Judges a system's labels by a recount of the answers, and says when they were right."""

from collections.abc import Iterable

import numpy as np
import orjson

from benchmarks.processes import RunError
from benchmarks.speed.answers import Answers
from benchmarks.speed.timing import latest

Arrival = tuple[float, bytes]
"""A record's value, and when it came in epoch seconds."""


class Recount:
    """A label is right if it counts the task's votes, and its majority has the most of them."""

    def __init__(self, answers: Answers) -> None:
        votes = latest(answers)
        table = np.zeros((votes.task.max() + 1, votes.label.max() + 1), np.int32)
        np.add.at(table, (votes.task, votes.label), 1)
        self._campaign = answers.campaign
        self._votes: list[int] = table.sum(axis=1).tolist()
        self._leads = table == table.max(axis=1, keepdims=True)
        self._right_since: dict[int, float] = {}

    @property
    def wrong(self) -> int:
        """Tasks whose last label is wrong, or that have none."""
        return len(self._votes) - len(self._right_since)

    def add(self, labels: Iterable[Arrival]) -> None:
        for at, value in labels:
            row = orjson.loads(value)
            if row["campaign"] != self._campaign:
                continue
            task = int(row["task"])
            counted = row["answers"] == self._votes[task] and row["label"] is not None
            if counted and self._leads[task, int(row["majority"])]:
                self._right_since.setdefault(task, at)
            else:
                self._right_since.pop(task, None)

    def finished(self) -> float:
        """The time from which every label was right."""
        if self.wrong:
            raise RunError(f"{self.wrong:,} labels of {self._campaign} differ from a recount")
        return max(self._right_since.values())
