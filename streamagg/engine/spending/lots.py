"""Draws that are the same whenever and wherever a worker asks."""

import zlib

import numpy as np

from streamagg.engine.tables import Array

_MIX = np.uint64(0x9E3779B97F4A7C15)
_BITS = 30


def lots(numbers: Array, worker: str) -> Array:
    """A hash of each number and the worker, from 0 to under 1."""
    mixed = (numbers.astype(np.uint64) ^ np.uint64(zlib.crc32(worker.encode()))) * _MIX
    mixed ^= mixed >> np.uint64(32)
    mixed *= _MIX
    drawn: Array = (mixed >> np.uint64(64 - _BITS)) / 2**_BITS
    return drawn
