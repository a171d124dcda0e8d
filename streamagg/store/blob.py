"""JSON and numeric arrays as one checksummed string of bytes.

    magic (8) | CRC-32C of all that follows (4) | version (4) | JSON size (8) | JSON | safetensors

Integers are little-endian. Every format must keep the first three fields, so that an older release
can tell a newer format from damage.
"""

import json
import struct
from typing import Any

import numpy as np
import safetensors.numpy
from crc32c import crc32c
from numpy.typing import NDArray

from streamagg.errors import CorruptError, FormatError

FORMAT_VERSION = 1
_MAGIC = b"STRMAGG\0"
_ENVELOPE = struct.Struct("<8sI")
_VERSION = struct.Struct("<I")
_SIZE = struct.Struct("<Q")


def pack(meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> bytes:
    """Raises `TypeError` for what is neither JSON nor an array of plain numbers."""
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise TypeError(f"array {name!r} holds {array.dtype}, not plain numbers")
    # Not orjson, which would turn an infinity into null without a word.
    text = json.dumps(meta, separators=(",", ":"), default=_python_scalar).encode()
    # safetensors copies raw memory, whatever the strides.
    tensors = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    parts = [_VERSION.pack(FORMAT_VERSION), _SIZE.pack(len(text)), text, tensors]
    checksum = 0
    for part in parts:
        checksum = crc32c(part, checksum)
    return b"".join([_ENVELOPE.pack(_MAGIC, checksum), *parts])


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The meta and writable arrays. Raises `CorruptError` or `FormatError`."""
    body = memoryview(data)[_ENVELOPE.size :]
    if len(body) < _VERSION.size or not data.startswith(_MAGIC):
        raise CorruptError("it is cut short, or was not written by streamagg")
    if crc32c(body) != _ENVELOPE.unpack_from(data)[1]:
        raise CorruptError("its checksum does not match")
    (version,) = _VERSION.unpack_from(body)
    if version != FORMAT_VERSION:
        raise FormatError(
            f"it is in format {version} and this release reads format {FORMAT_VERSION}; "
            "run the release that wrote it, or use an empty store"
        )
    try:
        start = _VERSION.size + _SIZE.size
        end = start + _SIZE.unpack_from(body, _VERSION.size)[0]
        meta = json.loads(bytes(body[start:end]))
        arrays = safetensors.numpy.load(bytes(body[end:]))
    except (struct.error, ValueError, safetensors.SafetensorError) as error:
        raise CorruptError(f"its contents are malformed: {error}") from error
    return meta, {k: np.require(arrays[k], requirements=("W", "A")) for k in sorted(arrays)}


def _python_scalar(value: object) -> object:
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON")
