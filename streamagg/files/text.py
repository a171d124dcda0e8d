"""A user's file as lines of text."""

import io
import json
from pathlib import Path

from streamagg.errors import InputError

_SAVE_AS_CSV = "save it as CSV"
_UNPACK = "unpack it first"
_SIGNATURES = {
    b"PAR1\x15": ("a Parquet file", _SAVE_AS_CSV),
    b"PK\x03\x04": ("a workbook or a zip archive", f"{_SAVE_AS_CSV}, or {_UNPACK}"),
    b"\xd0\xcf\x11\xe0": ("an Excel workbook", _SAVE_AS_CSV),
    b"\x1f\x8b": ("a gzip file", _UNPACK),
    b"\x28\xb5\x2f\xfd": ("a Zstandard file", _UNPACK),
}


class LineError(InputError):
    """A fault on one line of the file being read, counted from 1."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


def read_lines(path: Path) -> list[str]:
    """The lines with their ends, which may be LF, CRLF or CR."""
    if str(path) in ("-", "/dev/stdin"):
        raise InputError("standard input is not supported; save it to a file and name that")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}; check the path") from error
    for signature, (kind, cure) in _SIGNATURES.items():
        if data.startswith(signature):
            raise InputError(f"this is {kind}, which is not supported; {cure}")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        raise LineError(
            len(_split(f"{before}.")),
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; "
            'save the file as UTF-8 (in Excel, "CSV UTF-8")',
        ) from None
    if "\0" in text:
        raise LineError(
            len(_split(text[: text.index("\0") + 1])),
            "a NUL character shows that the file is damaged or is not text; save it again as UTF-8",
        )
    if not text.strip():
        raise InputError("the file is empty; check the export that made it")
    # Files joined end to end keep their byte order marks.
    return [line.lstrip("\ufeff") for line in _split(text)]


def _split(text: str) -> list[str]:
    # str.splitlines would also break at characters that a label may hold, such as U+2028.
    return io.StringIO(text, newline="").readlines()
