"""The functions of loops.py, compiled and cached on disk. A test holds the two equal."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, uint64  # an unsigned index needs no check for a negative one

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])
_TINY = 1e-200


def compiled(kernel: _Kernel, **more: Any) -> _Kernel:
    options = {"nogil": True, "error_model": "numpy", **more}
    try:
        return cast(_Kernel, njit(cache=True, **options)(kernel))
    except RuntimeError:  # nowhere to write a cache
        return cast(_Kernel, njit(**options)(kernel))


@compiled
def sums(into: Any, rows: Any, table: Any, size: int) -> Any:
    result = np.zeros((size, table.shape[1]))
    for e in range(len(into)):
        i, j = uint64(into[e]), uint64(rows[e])
        for c in range(table.shape[1]):
            result[i, c] += table[j, c]
    return result


@compiled
def normalise(scores: Any) -> Any:
    result = np.empty(scores.shape)
    for n in range(len(scores)):
        total = 0.0
        for k in range(scores.shape[1]):
            total += scores[n, k]
        for k in range(scores.shape[1]):
            result[n, k] = scores[n, k] / total
    return result


@compiled
def below_peak(logits: Any) -> Any:
    result = np.empty(logits.shape)
    for n in range(len(logits)):
        peak = logits[n, 0]
        for k in range(logits.shape[1]):
            peak = max(peak, logits[n, k])
        for k in range(logits.shape[1]):
            result[n, k] = logits[n, k] - peak
    return result


@compiled
def accuracy_elsewhere(
    task: Any, worker: Any, label: Any, belief: Any, checked: Any, right: Any, votes: Any
) -> Any:
    result = np.empty(len(task))
    for e in range(len(task)):
        t, w = uint64(task[e]), uint64(worker[e])
        result[e] = (right[w] - belief[t, uint64(label[e])]) / (votes[w] - checked[t])
    return result


@compiled
def _confusion_product(
    task: Any, worker: Any, label: Any, pair: Any,
    accuracy: Any, belief: Any, by_pair: Any, by_worker: Any, strength: float,
) -> Any:  # fmt: skip
    product, spilled = np.ones(belief.shape), np.zeros(belief.shape)
    classes = belief.shape[1]
    share = strength / (classes - 1)
    for k in range(classes):  # outermost, since a short inner loop is mostly overhead
        for e in range(len(task)):
            t, right, wrong = uint64(task[e]), strength * accuracy[e], share * (1 - accuracy[e])
            prior = wrong + (right - wrong) * (label[e] == k)
            said = by_pair[uint64(pair[e]), k] - belief[t, k] + prior
            product[t, k] *= said / (by_worker[uint64(worker[e]), k] - belief[t, k] + strength)
            if product[t, k] < _TINY:
                spilled[t, k] += np.log(product[t, k])
                product[t, k] = 1.0
    return product, spilled


def confusion_evidence(*arguments: Any) -> Any:
    """One logarithm for a task's product, and numpy's, which is several times faster."""
    product, spilled = _confusion_product(*arguments)
    return np.log(product, out=product) + spilled


@compiled
def digamma(values: Any) -> Any:
    result = np.empty(values.size)
    for n, x in enumerate(values.ravel()):
        r, u = 1 / (x + 6), x * (x + 5)
        series = r / 2 + r**2 * (1 / 12 - r**2 * (1 / 120 - r**2 * (1 / 252 - r**2 / 240)))
        result[n] = -np.log(r) - series - (2 * x + 5) * (1 / u + 1 / (u + 4) + 1 / (u + 6))
    return result.reshape(values.shape)
