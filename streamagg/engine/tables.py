"""Growable arrays and vocabularies, and their plain form in a checkpoint."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Snapshot = tuple[dict[str, Any], Arrays]
"""JSON values and numeric arrays. The arrays may be views of live state."""

_BLOCK = 1 << 16  # records whose fields are filled together
_THREADS = 4
_SMALL = 16


class Vocabulary:
    """Numbers strings in the order that they are first seen, and keeps each as an object."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(names)
        self.index = {name: number for number, name in enumerate(self.names)}
        self.characters = sum(map(len, self.names))

    def __len__(self) -> int:
        return len(self.names)

    def intern(self, name: str) -> int:
        number = self.index.get(name)
        if number is None:
            number = self.index[name] = len(self.names)
            self.names.append(name)
            self.characters += len(name)
        return number


def roomy(need: int, have: int) -> int:
    """A size of at least `need`. Small ones are exact: they may multiply a large one."""
    if need <= have:
        return have
    if need <= _SMALL:
        return need
    return max(need, have + have // 2)


def resized(array: Array, shape: tuple[int, ...]) -> Array:
    """`array`, or a copy that is cut or padded with zeros."""
    if shape == array.shape:
        return array
    other = np.zeros(shape, array.dtype)
    common = tuple(slice(min(new, old)) for new, old in zip(shape, array.shape, strict=True))
    if array.dtype.names:  # as bytes, since records would be copied field by field
        other[common].view(np.uint8)[:] = array[common].view(np.uint8)
    else:
        other[common] = array[common]
    return other


def grown(array: Array, size: int) -> Array:
    """`array`, or a longer copy with room to spare."""
    if size <= len(array):
        return array
    return resized(array, (roomy(size, len(array)), *array.shape[1:]))


def chain(first: int, following: Array) -> Array:
    """The rows of a linked list, which row 0 ends."""
    rows = []
    row = first
    while row:
        rows.append(row)
        row = following[row]
    return np.array(rows, np.int64)


def flatten(tables: Arrays) -> Arrays:
    """Split record arrays into one array a field, so that no memory layout is stored."""
    flat = {}
    for name, table in tables.items():
        if table.dtype.names is None:
            flat[name] = table
        else:
            flat.update({f"{name}.{field}": table[field] for field in table.dtype.names})
    return flat


def unflatten(flat: Arrays, name: str, dtype: np.dtype[Any]) -> Array:
    if dtype.names is None:
        return np.array(flat[name], dtype, order="C")
    table = np.zeros(len(flat[f"{name}.{dtype.names[0]}"]), dtype)

    def fill(start: int) -> None:
        block = table[start : start + _BLOCK]
        for field in dtype.names or ():
            block[field] = flat[f"{name}.{field}"][start : start + _BLOCK]

    if len(table) <= _BLOCK:
        fill(0)
    else:  # most of a restore is waiting for fresh memory, which threads can do side by side
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(fill, range(0, len(table), _BLOCK)))
    return table


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
