"""Compiles the models' kernels ahead of time, so that no revision waits for the compiler."""

import numpy as np

from streamagg.models.methods import fit
from streamagg.models.votes import Votes

_TASKS = 500
_WORKERS = 4


def compile_kernels() -> None:
    """Fit a campaign that is large enough to use each kernel. Blocks while they compile."""
    task, worker = np.divmod(np.arange(_TASKS * _WORKERS, dtype=np.int32), _WORKERS)
    truth = task % 2
    label = np.where(task % 7 == worker, 1 - truth, truth)
    gold = np.full(_TASKS, -1, np.int32)
    tasks = [str(number) for number in range(_TASKS)]
    workers = [str(number) for number in range(_WORKERS)]
    fit("auto", Votes(task, worker, label, gold, tasks, workers, ["0", "1"]), device="cpu")
