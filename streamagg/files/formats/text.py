"""Bytes as lines of text."""

import codecs
import io
import json
import re
from contextlib import suppress
from itertools import islice

from streamagg.contract.errors import InputError
from streamagg.files.reading import LineError, Reading, check_size
from streamagg.files.tables.columns import quoted

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_WINDOWS = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "gbk", "cp949", "cp950")
_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,40}")
# An accent or two among plain letters, or ordinary punctuation. Other scripts rarely pass for it.
_ACCENT = "[À-ÏÑ-ÖØ-Üß-ïñ-öø-üœ]"
_WESTERN = re.compile(
    rf"[\u2018“«¿¡]?(?:à|é|(?=.*[A-Za-z])(?:[A-Za-z]|{_ACCENT}{{1,2}}(?!{_ACCENT})|(?<=\w)\u2019)+)"
    r"[\u2019”»…]?|[\u2013—€£«»]|°[CF]?|[A-Za-z]*(?:\xa0[A-Za-z]*)+"
)


def read_lines(data: bytes, reading: Reading) -> list[str]:
    """The lines with their ends, which may be LF, CRLF or CR."""
    text = _decode(data, reading)
    check_size(max(text.count("\n"), text.count("\r")), max(map(text.count, ",;\t|")))
    if "\0" in text:
        raise LineError(
            len(_split(text[: text.index("\0") + 1])),
            "a NUL character shows that the file is damaged or is not text; save it again as UTF-8",
        )
    if not text.strip():
        raise InputError("the file is empty; check the export that made it")
    # Files joined end to end keep their byte order marks.
    return [line.lstrip("\ufeff") for line in _split(text)]


def is_unicode(data: bytes) -> bool:
    try:
        data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return False
    return True


def _decode(data: bytes, reading: Reading) -> str:
    named = None if data.startswith(_MARKS) else reading.encoding
    encoding = named or json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(_split(error.object[: error.start].decode(encoding, "replace") + "."))
        fault = f"byte 0x{error.object[error.start]:02x} is not valid {encoding.upper()}"
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {named!r:.40} is not one such as cp1252 or utf-16") from None
    cure = 'name the encoding with --encoding, or save the file as UTF-8 (in Excel, "CSV UTF-8")'
    if named or encoding != "utf-8":
        raise LineError(line, f"{fault}; {cure}")
    words = list(dict.fromkeys(word[0] for word in islice(_WORD.finditer(data), 100_000)))
    western = [word.decode("cp1252", "replace") for word in words]
    if all(map(_WESTERN.fullmatch, western)) and "\ufffd" not in (
        text := data.decode("cp1252", "replace")
    ):
        reading.note(
            f"it is not UTF-8, so it was read as Windows-1252, with {quoted(western[:5])} from "
            f"line {line}; if that is misspelt, give --encoding"
        )
        return text
    raise LineError(line, f"{fault}; {cure}{_suggestions(words[0])}")


def _suggestions(word: bytes) -> str:
    """Labels are too short for a detector to rank encodings, but a person knows the word."""
    offers = []
    for encoding in _WINDOWS:
        with suppress(UnicodeDecodeError):
            offers.append(f"{encoding} gives {word.decode(encoding)!r:.24}")
    return f": {', '.join(offers)}" if offers else ""


def _split(text: str) -> list[str]:
    # str.splitlines would also break at characters that a label may hold, such as U+2028.
    return io.StringIO(text, newline="").readlines()
