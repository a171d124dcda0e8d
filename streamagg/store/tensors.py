"""The safetensors layout, written with one copy of the arrays and read with none.

The library makes three copies either way, and a campaign may take half of the memory.
"""

import json
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIZE = struct.Struct("<Q")
_KINDS = {"i": "I", "u": "U", "f": "F"}
_TYPES = {"BOOL": np.dtype("?")} | {
    f"{name}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, name in _KINDS.items()
    for size in ((2, 4, 8) if kind == "f" else (1, 2, 4, 8))
}
_NAMES = {dtype: name for name, dtype in _TYPES.items()}


def save(arrays: dict[str, NDArray[Any]], margin: int) -> bytearray:
    """The first `margin` bytes are left for the caller."""
    header, end = {}, 0
    # Widest first, so that every array is aligned.
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
        if array.dtype not in _NAMES:
            raise TypeError(f"array {name!r} holds {array.dtype}, not plain numbers")
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": _NAMES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(margin + len(text)) % 8)
    start = margin + _SIZE.size + len(text)
    data = bytearray(start + end)
    data[margin:start] = _SIZE.pack(len(text)) + text
    for name, view in load(memoryview(data)[margin:]).items():
        view[...] = arrays[name]
    return data


def load(data: memoryview) -> dict[str, NDArray[Any]]:
    start = _SIZE.size + _SIZE.unpack_from(data)[0]
    arrays = {}
    for name, about in sorted(json.loads(bytes(data[_SIZE.size : start])).items()):
        first, last = (start + offset for offset in about["data_offsets"])
        arrays[name] = np.frombuffer(data[first:last], _TYPES[about["dtype"]]).reshape(
            about["shape"]
        )
    return arrays
