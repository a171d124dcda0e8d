"""JSON and numeric arrays as one checksummed string of bytes.

    magic (8) | CRC-32C of all that follows (4) | version (4) | JSON size (8) | JSON | safetensors

Integers are little-endian. Every format must keep the first three fields, so that an older release
can tell a newer format from damage.
"""

import json
import struct
from typing import Any

import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

from streamagg.contract.errors import CorruptError, FormatError
from streamagg.store import tensors

Bytes = bytes | bytearray

FORMAT_VERSION = 1
_MAGIC = b"STRMAGG\0"
_ENVELOPE = struct.Struct("<8sI")
_VERSION = struct.Struct("<I")
_SIZE = struct.Struct("<Q")


def pack(meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> bytearray:
    """Raises `TypeError` for what is neither JSON nor an array of plain numbers."""
    # Not orjson, which would turn an infinity into null without a word.
    text = json.dumps(meta, separators=(",", ":"), default=_python_scalar).encode()
    data = tensors.save(arrays, _ENVELOPE.size + _VERSION.size + _SIZE.size + len(text))
    head = _VERSION.pack(FORMAT_VERSION) + _SIZE.pack(len(text)) + text
    data[_ENVELOPE.size : _ENVELOPE.size + len(head)] = head
    _ENVELOPE.pack_into(data, 0, _MAGIC, crc32c(memoryview(data)[_ENVELOPE.size :]))
    return data


def unpack(data: Bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The meta, and arrays that are views of `data`. Raises `CorruptError` or `FormatError`."""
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
        return json.loads(bytes(body[start:end])), tensors.load(body[end:])
    except (struct.error, ValueError, LookupError, TypeError) as error:
        raise CorruptError(f"its contents are malformed: {error}") from error


def _python_scalar(value: object) -> object:
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON")
