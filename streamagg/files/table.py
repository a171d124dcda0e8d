"""The rows of a CSV or TSV file, as events' fields."""

import csv
import logging
import re
from collections.abc import Iterator
from itertools import islice

from streamagg.files.columns import Spellings, is_header, plain, quoted
from streamagg.files.formulas import restore
from streamagg.files.header import Header, find_header
from streamagg.files.text import LineError

_LINE_END = re.compile(r"\r\n?|\n")
_QUOTING = 'put the whole cell in double quotes, and write a quote inside it as ""'
_TOTALS = {"total", "totals", "subtotal", "grand total"}
_WORD = re.compile(r"[^\W\d]")
_log = logging.getLogger(__name__)


def table_rows(
    lines: list[str], spellings: Spellings, source: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's first line and its fields. Blank optional fields are left out."""
    # An ignored column may hold a whole document. The limit is global, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    header = find_header(lines, spellings)
    if "worker" in spellings and "worker" not in header.columns:
        _warn_of_anonymity(header, source)
    columns = list(header.columns.items())
    width, task = len(header.names), header.columns["task"]
    titles = {name.casefold() for name in header.names} | {"task"}
    for line, cells in _records(lines, header):
        if len(cells) != width or not cells[task].strip():
            if not "".join(cells).strip():
                continue
            _check_width(line, cells, header)
        if cells[task].strip().casefold() in titles and _repeats(line, cells, header, spellings):
            continue
        if cells[0][:12].strip(" :").casefold() in _TOTALS:
            _refuse_total(line, cells, header)
        fields = {"task": "", "label": ""}
        for field, i in columns:
            if cell := cells[i].strip():
                fields[field] = restore(cell) if cell[0] == "'" else cell
        yield line, fields


def _records(lines: list[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    body = islice(lines, header.line, None)
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            last = header.line + reader.line_num
            if last > line and _swallows_rows(cells, header.delimiter):
                raise LineError(
                    line, f"a quote opens here and takes in the rows up to line {last}; {_QUOTING}"
                )
            yield line, cells
            line = last + 1
    except csv.Error:
        raise LineError(
            line, f"a quote is not closed, or text follows its closing quote; {_QUOTING}"
        ) from None


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell runs from one row's end to another's start, as between two stray quotes."""
    for i, cell in enumerate(cells):
        counts = [part.count(delimiter) for part in _LINE_END.split(cell)]
        if len(counts) > 1 and (counts[0], counts[-1]) == (len(cells) - 1 - i, i):
            return True
    return False


def _check_width(line: int, cells: list[str], header: Header) -> None:
    width = len(header.names)
    counts = f"the header has {width} columns and this row has {len(cells)}"
    if len(cells) < width:
        raise LineError(line, f"{counts}; give every column a cell, even an empty one")
    if "".join(cells[width:]).strip():
        raise LineError(
            line, f"{counts}; name every column, and quote cells that hold {header.delimiter!r}"
        )


def _repeats(line: int, cells: list[str], header: Header, spellings: Spellings) -> bool:
    """Whether the row is the header again, as where files were joined."""
    names = [plain(cell) for cell in cells[: len(header.names)]]
    expected = [plain(name) for name in header.names]
    if names == expected:
        return True
    # A row may have the task "task" and the label "label", but then its other cells are data.
    known = {name for groups in spellings.values() for group in groups for name in group}
    if is_header(cells, spellings) and set(names) <= known.union(expected):
        raise LineError(line, "a second header has other columns; keep one table in a file")
    return False


def _refuse_total(line: int, cells: list[str], header: Header) -> None:
    # With a count in every cell it cannot be told from data, but a totals row has gaps.
    worker = header.columns.get("worker")
    if worker is not None and not cells[worker].strip() and not _WORD.search("".join(cells[1:])):
        raise LineError(line, "this looks like a row of totals, not an answer; delete it")


def _warn_of_anonymity(header: Header, source: str) -> None:
    others = [name for i, name in enumerate(header.names) if i not in header.columns.values()]
    if others:
        _log.warning(
            "%s has no worker column, so every answer is anonymous; "
            "if one of %s says who answered, rename it to worker",
            source,
            quoted(others),
        )
