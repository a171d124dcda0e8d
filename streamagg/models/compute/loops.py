"""The inner loops of the classic models, in numpy. kernels.py has each one compiled.

The models must run wherever numpy and torch do, so numba is optional and scipy is not used.
"""

from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
_Loop = TypeVar("_Loop", bound=Callable[..., Any])

COMPILED_FROM = 5_000  # numbers; less is not worth waiting for the compiler


@cache
def can_compile() -> bool:
    try:
        import_module("numba")
    except ImportError:
        return False
    return True


def _accelerated(loop: _Loop) -> _Loop:
    @wraps(loop)
    def choose(*arguments: Any) -> Any:
        if arguments[0].size < COMPILED_FROM or not can_compile():
            return loop(*arguments)
        from streamagg.models.compute import kernels

        return getattr(kernels, loop.__name__)(*arguments)

    return cast(_Loop, choose)


@_accelerated
def sums(into: Ints, rows: Ints, table: Floats, size: int) -> Floats:
    """[size, C] with row rows[e] of an [N, C] table added to row into[e], for every e."""
    columns = [np.bincount(into, column.take(rows), size) for column in table.T.copy()]
    return np.stack(columns, axis=1, dtype=np.float64)


@_accelerated
def normalise(scores: Floats) -> Floats:
    """Scale each row of [N, K] to sum to 1."""
    result: Floats = scores / np.einsum("nk->n", scores)[:, None]
    return result


@_accelerated
def below_peak(logits: Floats) -> Floats:
    """[N, K] less each row's largest."""
    result: Floats = logits - np.asfortranarray(logits).max(axis=1)[:, None]
    return result


def softmax(logits: Floats) -> Floats:
    """Row-wise softmax of [N, K]."""
    shifted = below_peak(logits)
    return normalise(np.exp(shifted, out=shifted))


@_accelerated
def accuracy_elsewhere(
    task: Ints, worker: Ints, label: Ints,
    belief: Floats, checked: Floats, right: Floats, votes: Floats,
) -> Floats:  # fmt: skip
    """[E] a worker's [W] `right` over their [W] `votes`, with this vote taken out of both."""
    result: Floats = (right[worker] - belief[task, label]) / (votes[worker] - checked[task])
    return result


@_accelerated
def confusion_evidence(
    task: Ints, worker: Ints, label: Ints, pair: Ints,
    accuracy: Floats, belief: Floats, by_pair: Floats, by_worker: Floats, strength: float,
) -> Floats:  # fmt: skip
    """[T, K] log-likelihoods, by confusion counts that leave each vote's own task out.

    The counts are [P, K] and [W, K]. `strength` more votes follow the vote's [E] accuracy.
    """
    T, K = belief.shape
    result, wrong = np.empty((T, K)), (1 - accuracy) / (K - 1)
    for k in range(K):
        own = belief[:, k].take(task)
        said = by_pair[:, k].take(pair) - own + strength * np.where(label == k, accuracy, wrong)
        seen = by_worker[:, k].take(worker) - own + strength
        result[:, k] = np.bincount(task, np.log(said / seen), T)
    return result


@_accelerated
def digamma(x: Floats) -> Floats:
    """For x > 0, to nine digits: the asymptotic series at x + 6, brought back by the recurrence."""
    r, u = 1 / (x + 6), x * (x + 5)
    series = r / 2 + r**2 * (1 / 12 - r**2 * (1 / 120 - r**2 * (1 / 252 - r**2 / 240)))
    result: Floats = -np.log(r) - series - (2 * x + 5) * (1 / u + 1 / (u + 4) + 1 / (u + 6))
    return result
