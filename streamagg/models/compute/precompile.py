"""Compiles the models' kernels ahead of time, so that no revision waits for the compiler."""

import numpy as np

from streamagg.models.compute.loops import COMPILED_FROM
from streamagg.models.methods import fit
from streamagg.models.votes import Votes


def compile_kernels() -> None:
    """Fit a campaign that is just large enough to use each."""
    tasks, workers = COMPILED_FROM // 2, 4
    task, worker = np.divmod(np.arange(tasks * workers, dtype=np.int32), workers)
    label = (task + (task % 7 == worker)) % 2
    names = ([str(n) for n in range(count)] for count in (tasks, workers, 2))
    fit("auto", Votes(task, worker, label, np.full(tasks, -1, np.int32), *names), device="cpu")
