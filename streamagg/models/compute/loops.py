"""The inner loops of the classic models. numba compiles each on first use, and caches it on disk.

Indices are cast to `uint64`, because numba then need not check for a negative one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
_Loop = TypeVar("_Loop", bound=Callable[..., Any])

_NEAR_UNDERFLOW = 1e-200


def compiled(loop: _Loop, **options: Any) -> _Loop:
    """The loop as machine code that lets other threads run. Its first call blocks to compile."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(_Loop, njit(cache=True, **options)(loop))
    except RuntimeError:  # nowhere to write a cache
        return cast(_Loop, njit(**options)(loop))


@compiled
def sum_rows(into: Ints, rows: Ints, table: Floats, size: int) -> Floats:
    """[size, C] with row rows[e] of an [N, C] table added to row into[e], for every e."""
    result = np.zeros((size, table.shape[1]))
    for e in range(len(into)):
        target = uint64(into[e])
        source = uint64(rows[e])
        for column in range(table.shape[1]):
            result[target, column] += table[source, column]
    return result


@compiled
def normalise(scores: Floats) -> Floats:
    """Scale each row of [N, K] to sum to 1."""
    result = np.empty(scores.shape)
    for row in range(len(scores)):
        total = 0.0
        for k in range(scores.shape[1]):
            total += scores[row, k]
        for k in range(scores.shape[1]):
            result[row, k] = scores[row, k] / total
    return result


@compiled
def _subtract_row_max(logits: Floats) -> Floats:
    result = np.empty(logits.shape)
    for row in range(len(logits)):
        largest = logits[row, 0]
        for k in range(logits.shape[1]):
            largest = max(largest, logits[row, k])
        for k in range(logits.shape[1]):
            result[row, k] = logits[row, k] - largest
    return result


def softmax(logits: Floats) -> Floats:
    """Row-wise softmax of [N, K]."""
    shifted = _subtract_row_max(logits)
    return normalise(np.exp(shifted, out=shifted))


@compiled
def leave_one_out_accuracy(
    task: Ints, worker: Ints, label: Ints,
    belief: Floats, checked: Floats, right: Floats, votes: Floats,
) -> Floats:  # fmt: skip
    """[E] a worker's [W] `right` over their [W] `votes`, with this vote taken out of both."""
    result = np.empty(len(task))
    for e in range(len(task)):
        t = uint64(task[e])
        w = uint64(worker[e])
        result[e] = (right[w] - belief[t, uint64(label[e])]) / (votes[w] - checked[t])
    return result


@compiled
def confusion_likelihood(
    task: Ints, worker: Ints, label: Ints, pair: Ints,
    accuracy: Floats, belief: Floats, by_pair: Floats, by_worker: Floats,
    strength: float, slips: Floats, fixed: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    """The [T, K] likelihood of each task's votes, as a product and the logarithm of its scale.

    The confusion counts are [P, K] and [W, K], and each vote's own task is taken out of them.
    `strength` more votes follow the vote's [E] accuracy and the crowd's [K said, K true] slips.
    A worker with a [W] fixed accuracy is weighed by that alone.
    """
    product = np.ones(belief.shape)
    log_scale = np.zeros(belief.shape)
    classes = belief.shape[1]
    strength_per_error = strength / (classes - 1)
    for k in range(classes):  # outermost, since a short inner loop is mostly overhead
        for e in range(len(task)):
            t = uint64(task[e])
            w = uint64(worker[e])
            if fixed[w]:
                product[t, k] *= fixed[w] if label[e] == k else (1 - fixed[w]) / (classes - 1)
            else:
                right = strength * accuracy[e]
                wrong = strength_per_error * (1 - accuracy[e]) * slips[uint64(label[e]), k]
                prior = wrong + (right - wrong) if label[e] == k else wrong
                said = by_pair[uint64(pair[e]), k] - belief[t, k] + prior
                product[t, k] *= said / (by_worker[w, k] - belief[t, k] + strength)
            if product[t, k] < _NEAR_UNDERFLOW:
                log_scale[t, k] += np.log(product[t, k])
                product[t, k] = 1.0
    return product, log_scale


@compiled
def digamma(values: Floats) -> Floats:
    """For x > 0, to nine digits: the asymptotic series at x + 6, brought back by the recurrence."""
    result = np.empty(values.size)
    for index, x in enumerate(values.ravel()):
        r = 1 / (x + 6)
        u = x * (x + 5)
        series = r / 2 + r**2 * (1 / 12 - r**2 * (1 / 120 - r**2 * (1 / 252 - r**2 / 240)))
        result[index] = -np.log(r) - series - (2 * x + 5) * (1 / u + 1 / (u + 4) + 1 / (u + 6))
    return result.reshape(values.shape)
