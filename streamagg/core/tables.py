"""Growable arrays and names, and their plain form in a checkpoint."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Snapshot = tuple[dict[str, Any], Arrays]
"""JSON values and numeric arrays. The arrays may be views of live state."""


class Names:
    """Numbers strings in the order that they are first seen."""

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


def grown(array: Array, *shape: int) -> Array:
    """`array`, or a zero-padded copy with at least this shape and room to spare."""
    if all(need <= have for need, have in zip(shape, array.shape, strict=True)):
        return array
    sizes = [
        have if need <= have else max(need, have + have // 2)
        for need, have in zip(shape, array.shape, strict=True)
    ]
    larger = np.zeros(sizes, array.dtype)
    larger[tuple(slice(have) for have in array.shape)] = array
    return larger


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
    for field in dtype.names:
        table[field] = flat[f"{name}.{field}"]
    return table


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
