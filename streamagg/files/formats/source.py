"""The bytes of a file or of standard input, unpacked. The content says what they are."""

import gzip
import io
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, Literal

from streamagg.contract.errors import InputError
from streamagg.files.reading import MAX_BYTES, MAX_WORKBOOK_BYTES, check_bytes
from streamagg.files.tables.columns import quoted

STANDARD_INPUT = Path("-")
Kind = Literal["text", "workbook", "parquet"]

_LAYERS = 3  # of packing; an archive can be made to hold itself
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook; save it as plain .xlsx",
    b"\x28\xb5\x2f\xfd": "a Zstandard file; unpack it first",
    b"\xfd7zXZ": "an xz file; unpack it first",
    b"BZh91AY": "a bzip2 file; unpack it first",
    b"%PDF-": "a PDF; export the table as CSV",
}


def load(path: Path) -> tuple[Kind, bytes]:
    data = _read(path)
    try:
        for _ in range(_LAYERS):
            if data.startswith(b"\x1f\x8b"):
                data = _bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))
            elif data.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(io.BytesIO(data))
                if "[Content_Types].xml" in archive.namelist():
                    # zipfile never gives more than the sizes that an archive states.
                    check_bytes(sum(m.file_size for m in archive.filelist), MAX_WORKBOOK_BYTES)
                    return "workbook", data
                data = _only_member(archive)
            else:
                return _kind(data), data
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"it cannot be unpacked ({error}); download or save it again") from None
    raise InputError("it is packed several times over; unpack it first")


def _read(path: Path) -> bytes:
    try:
        if path != STANDARD_INPUT:
            check_bytes(path.stat().st_size, MAX_BYTES)
            with path.open("rb") as stream:
                return _bounded(stream)
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped in; pipe a file in, or name one")
        return _bounded(sys.stdin.buffer)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}; check the path") from error


def _bounded(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    held = io.BytesIO()
    while chunk := stream.read(1 << 20):
        held.write(chunk)
        check_bytes(held.tell(), MAX_BYTES)
    return held.getvalue()


def _only_member(archive: zipfile.ZipFile) -> bytes:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if "mimetype" in names:
        raise InputError("this is an OpenDocument file; save it as .xlsx or CSV")
    if len(names) != 1:
        raise InputError(f"this archive holds {quoted(names)}; unpack it, and name one file")
    check_bytes(archive.getinfo(names[0]).file_size, MAX_BYTES)
    return _bounded(archive.open(names[0]))


def _kind(data: bytes) -> Kind:
    for signature, kind in _UNSUPPORTED.items():
        if data.startswith(signature):
            raise InputError(f"this is {kind}")
    return "parquet" if data.startswith(b"PAR1\x15") else "text"
