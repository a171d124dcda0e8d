"""A crowd's answers and their truth, as arrays."""

from dataclasses import dataclass, field, replace

import numpy as np

from streamagg.contract.events import Answer
from streamagg.engine.tables import Array


@dataclass(frozen=True)
class Crowd:
    """E answers in their order of arrival. Tasks, workers and classes are numbers."""

    name: str
    family: str  # crowds of one family are left out of a fit together
    task: Array  # [E]
    worker: Array  # [E]
    label: Array  # [E]
    truth: Array  # [T], or -1 where it is unknown
    planted: frozenset[int] = field(default_factory=frozenset)  # workers who are not honest

    def answers(self) -> list[Answer]:
        columns = self.task.tolist(), self.worker.tolist(), self.label.tolist()
        return [
            Answer(task=f"t{task}", worker=f"w{worker}", label=f"k{label}")
            for task, worker, label in zip(*columns, strict=True)
        ]

    def only(self, answers: Array) -> "Crowd":
        """With just the answers at these places."""
        return replace(
            self, task=self.task[answers], worker=self.worker[answers], label=self.label[answers]
        )

    def shuffled(self, seed: int) -> "Crowd":
        return self.only(np.random.default_rng(seed).permutation(len(self.task)))

    def thinned(self, votes: int) -> "Crowd":
        """With a random few of each task's votes, as in a cheaper or a younger campaign."""
        crowd = self.shuffled(votes)
        by_task = np.argsort(crowd.task, kind="stable")
        tasks = crowd.task[by_task]
        turn = np.arange(len(tasks)) - np.searchsorted(tasks, tasks)
        return replace(crowd.only(np.sort(by_task[turn < votes])), name=f"{self.name}-{votes}")
