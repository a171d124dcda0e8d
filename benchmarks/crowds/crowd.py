"""A simulated crowd's answers and their truth, as arrays."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.crowds.dataset import Dataset
from streamagg.contract.events import Answer
from streamagg.engine.tables import Array

SIMULATED = "simulated"  # their family


@dataclass(frozen=True)
class Crowd:
    """E answers in their order of arrival. Tasks, workers and classes are numbers."""

    task: Array  # [E]
    worker: Array  # [E]
    label: Array  # [E]
    truth: Array  # [T]
    planted: frozenset[int] = frozenset()  # the workers who are not honest

    def shuffled(self, seed: int) -> "Crowd":
        order = np.random.default_rng(seed).permutation(len(self.task))
        return replace(
            self, task=self.task[order], worker=self.worker[order], label=self.label[order]
        )

    def dataset(self, name: str = SIMULATED) -> Dataset:
        columns = self.task.tolist(), self.worker.tolist(), self.label.tolist()
        answers = [
            Answer(task=f"t{task}", worker=f"w{worker}", label=f"k{label}")
            for task, worker, label in zip(*columns, strict=True)
        ]
        truth = {f"t{task}": f"k{label}" for task, label in enumerate(self.truth.tolist())}
        planted = frozenset(f"w{worker}" for worker in self.planted)
        return Dataset(name, SIMULATED, answers, truth, planted)
