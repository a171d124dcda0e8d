"""JSON and numeric arrays as one checksummed string of bytes.

    magic (8) | CRC-32C of all that follows (4) | version (4) | JSON size (8) | JSON | safetensors

Integers are little-endian. Every format must keep the first three fields, so that an older release
can tell a newer format from damage.
"""

import json
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from crc32c import crc32c

from streamagg.contract.errors import CorruptError, FormatError
from streamagg.store import tensors
from streamagg.store.tensors import Arrays

Bytes = bytes | bytearray
Meta = dict[str, Any]

FORMAT_VERSION = 1
_MAGIC = b"STRMAGG\0"
_ENVELOPE = struct.Struct("<8sI")
_VERSION = struct.Struct("<I")
_SIZE = struct.Struct("<Q")


class Contents(NamedTuple):
    meta: Meta
    arrays: Arrays


def pack(meta: Meta, arrays: Arrays) -> bytearray:
    """Raises `TypeError` for what is neither JSON nor an array of plain numbers."""
    # Not orjson, which would turn an infinity into null without a word.
    text = json.dumps(meta, separators=(",", ":"), default=_python_scalar).encode()
    head = _VERSION.pack(FORMAT_VERSION) + _SIZE.pack(len(text)) + text
    margin = _ENVELOPE.size + len(head)
    data = tensors.save(arrays, margin)
    data[_ENVELOPE.size : margin] = head
    _ENVELOPE.pack_into(data, 0, _MAGIC, crc32c(memoryview(data)[_ENVELOPE.size :]))
    return data


def _read_format1(body: memoryview) -> Contents:
    (text_size,) = _SIZE.unpack_from(body)
    end = _SIZE.size + text_size
    return Contents(json.loads(bytes(body[_SIZE.size : end])), tensors.load(body[end:]))


READERS: dict[int, Callable[[memoryview], Contents]] = {1: _read_format1}
"""By version, the reader of all that follows the version. A released reader stays for ever."""


def unpack(data: Bytes) -> Contents:
    """The arrays are views of `data`. Raises `CorruptError` or `FormatError`."""
    checked = memoryview(data)[_ENVELOPE.size :]
    if len(checked) < _VERSION.size or not data.startswith(_MAGIC):
        raise CorruptError("it is cut short, or was not written by streamagg")
    _, checksum = _ENVELOPE.unpack_from(data)
    if crc32c(checked) != checksum:
        raise CorruptError("its checksum does not match")
    (version,) = _VERSION.unpack_from(checked)
    if version not in READERS:
        raise FormatError(
            f"it is in format {version} and this release reads up to format {FORMAT_VERSION}; "
            "run the release that wrote it, or use an empty store"
        )
    try:
        return READERS[version](checked[_VERSION.size :])
    except (struct.error, ValueError, LookupError, TypeError) as error:
        raise CorruptError(f"its contents are malformed: {error}") from error


def _python_scalar(value: object) -> object:
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON")
