"""Finds a table's header and delimiter, below any title rows."""

import csv
import re
from dataclasses import dataclass

from streamagg.errors import InputError
from streamagg.files.columns import Spellings, is_header, match_columns, platform
from streamagg.files.text import LineError

_SEARCHED_LINES = 50
_DELIMITERS = ",\t;|"
_JSON = re.compile(r'\s*(\{\s*("|$)|\[\s*([\[{\]]|$))')
_DECLARED = re.compile(r'"?sep=([^"\r\n])', re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    names: list[str]
    """Up to the last column that has a name."""
    columns: dict[str, int]


def find_header(lines: list[str], spellings: Spellings) -> Header:
    """The first line that names a task and a label column, under any delimiter."""
    top = [(n, line) for n, line in enumerate(lines[:_SEARCHED_LINES], 1) if line.strip()]
    if not top:
        raise InputError(f"the first {_SEARCHED_LINES} lines are blank; put the header on top")
    if _JSON.match(top[0][1]):
        raise InputError(
            "this is JSON, and JSON documents such as platform exports are not supported; "
            "write one event a line, in a file whose name ends in .jsonl"
        )
    declared = _DECLARED.match(top[0][1])
    delimiters = (declared[1] if declared else "") + _DELIMITERS
    for number, line in top:
        for delimiter in delimiters:
            names = _cells(line, delimiter)
            if is_header(names, spellings):
                while not names[-1]:
                    names.pop()
                try:
                    header = Header(number, delimiter, names, match_columns(names, spellings))
                except InputError as error:
                    raise LineError(number, str(error)) from None
                _check_titles(lines, header)
                return header
    widest = max(top[:5], key=lambda item: max(map(item[1].count, delimiters)))
    raise LineError(*_why_no_header(top[0], widest))


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _check_titles(lines: list[str], header: Header) -> None:
    # Sorting a sheet can move its header down among the rows.
    needed = (header.columns["task"], header.columns["label"])
    for number, line in enumerate(lines[: header.line - 1], 1):
        cells = _cells(line, header.delimiter)
        if len(cells) > max(needed) and all(cells[i] for i in needed) and line[0] != "#":
            raise LineError(
                number,
                f"this looks like a row of data, but the header is on line {header.line}; "
                "move the header to the top, or delete this line",
            )


def _why_no_header(first: tuple[int, str], widest: tuple[int, str]) -> tuple[int, str]:
    for number, line in (first, widest):
        for delimiter in _DELIMITERS:
            if name := platform(_cells(line, delimiter)):
                return number, (
                    f"this is {name} export, which is not supported; "
                    "make a table of it with the columns task, worker and label"
                )
    return widest[0], (
        f"no header with a task and a label column was found in {widest[1].strip()!r:.120}; "
        "name the columns task and label, and separate them with commas, semicolons or tabs"
    )
