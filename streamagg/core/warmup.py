"""Compiles every kernel ahead of time, so that no live answer waits for the compiler."""

import numpy as np

from streamagg.core import online_kernel
from streamagg.core.journal import Pack, RevisionPart, Tick
from streamagg.core.partition import Partition
from streamagg.core.policy import Policy


def compile_kernels() -> None:
    partition = Partition()
    entries = [
        (0, 0, "answer", "t", "w", "x", None, 0),
        (0, 1, "gold", {"task": "t", "label": "x"}),
        (0, 2, "retract", {"id": "i"}),
        *((0, 3 + n, "answer", str(n), "w", "x", None, 0) for n in range(20)),
    ]
    revision = RevisionPart("c", 0, 0, 1, {}, ["x"], ["t"], np.ones((1, 1)))
    partition.apply(Pack("c", entries), 0, {})
    partition.apply(revision, 1, {})
    partition.apply(Tick(0, Policy()), 2, {})
    online = partition.campaigns["c"].engine.online
    online.reserve(spare=1)
    online_kernel.split(online.state, 1, 0)
