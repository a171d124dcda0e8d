"""How much one worker's answer is expected to help a task.

For a task with probabilities p, and a worker who says y with the chance C[k, y] when k is true:

    gain = sum over y of (sum over k of (p[k] C[k, y])^2) / (sum over k of p[k] C[k, y])
           - sum over k of p[k]^2

That is the expected fall in the task's Brier score. The expected rise in accuracy itself is 0
wherever one answer cannot turn the label, though two could.
"""

import numpy as np

from streamagg.engine.campaign import Engine
from streamagg.engine.tables import Array

_NEW_ACCURACY = 0.8
_TINY = 1e-12


def expected_gain(probabilities: Array, rates: Array) -> Array:
    """For [tasks, classes] and a worker's [true class, given class]."""
    chances = probabilities @ rates + _TINY
    after = (probabilities**2 @ rates**2 / chances).sum(axis=1)
    gains: Array = after - (probabilities**2).sum(axis=1)
    return gains


def rates_of(engine: Engine, worker: str) -> Array:
    classes = max(len(engine.classes.names), 2)
    number = engine.graph.workers.find(worker)
    if number is None or len(engine.classes.names) < classes:
        return even_rates(_NEW_ACCURACY, classes)
    return engine.estimator.confusion(number).rates


def even_rates(accuracy: float, classes: int) -> Array:
    return np.where(np.eye(classes), accuracy, (1 - accuracy) / (classes - 1))
