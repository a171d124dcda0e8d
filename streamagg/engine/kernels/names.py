"""Numbers strings of bytes in the order first seen, through an open-addressed hash table."""

from typing import Any, NamedTuple

import numpy as np

from streamagg.engine.kernels.jit import compiled, inner
from streamagg.engine.tables import Array

_PRIME = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


class NameState(NamedTuple):
    data: Array  # the names' bytes, end to end
    bounds: Array  # name n is data[bounds[n] : bounds[n + 1]]
    slots: Array  # a name's number plus one, or 0
    seed: int


@inner
def _home(s: NameState, data: Array, start: int, end: int) -> Any:
    mixed = np.uint64(s.seed)
    for i in range(start, end):
        mixed = (mixed ^ np.uint64(data[i])) * _PRIME
        mixed ^= mixed >> _HALF
    return np.int64(mixed * _PRIME >> _HALF) & (len(s.slots) - 1)


@inner
def _equal(s: NameState, number: int, data: Array, start: int, end: int) -> bool:
    shift = s.bounds[number] - start
    if s.bounds[number + 1] != end + shift:
        return False
    while start < end and s.data[start + shift] == data[start]:
        start += 1
    return start == end


@compiled
def number(s: NameState, size: int, data: Array, lengths: Array, add: bool, out: Array) -> int:
    """Write each name's number, or -1 for one that is new and not added. Returns the new size."""
    end = 0
    for i in range(len(lengths)):
        start, end = end, end + lengths[i]
        slot = _home(s, data, start, end)
        while s.slots[slot] and not _equal(s, s.slots[slot] - 1, data, start, end):
            slot = (slot + 1) & (len(s.slots) - 1)
        if add and not s.slots[slot]:
            for j in range(end - start):
                s.data[s.bounds[size] + j] = data[start + j]
            s.bounds[size + 1] = s.bounds[size] + end - start
            size += 1
            s.slots[slot] = size
        out[i] = s.slots[slot] - 1
    return size


@compiled
def rehash(s: NameState, size: int) -> None:
    """Fill empty slots."""
    for n in range(size):
        slot = _home(s, s.data, s.bounds[n], s.bounds[n + 1])
        while s.slots[slot]:
            slot = (slot + 1) & (len(s.slots) - 1)
        s.slots[slot] = n + 1
