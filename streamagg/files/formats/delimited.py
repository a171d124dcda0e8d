"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator

from streamagg.files.platforms import mturk
from streamagg.files.reading import LineError, Reading
from streamagg.files.table import Record, Table
from streamagg.files.tables.columns import Columns
from streamagg.files.tables.header import SEARCHED_LINES, Candidate, find_header

_DELIMITERS = ",\t;|"
_HEADER_CHARACTERS = 1 << 20
_DECLARED = re.compile(r'\s*"?sep=([^"\r\n])', re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")
_QUOTING = 'put the whole cell in double quotes, and write a quote inside it as ""'


def delimited_table(lines: list[str], columns: Columns, reading: Reading) -> Table:
    # An ignored column may hold a whole document. The limit is global, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    declared = _DECLARED.match(lines[0])
    delimiters = dict.fromkeys((declared[1] if declared else "") + _DELIMITERS)
    candidates = [
        Candidate.of(number, _cells(line[:_HEADER_CHARACTERS], delimiter), delimiter)
        for number, line in enumerate(lines[:SEARCHED_LINES], 1)
        for delimiter in delimiters
    ]
    header = find_header(candidates, columns)
    return Table.of(header.line, header.names, _records(lines, header, reading))


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " "), [])


def _records(lines: list[str], header: Candidate, reading: Reading) -> Iterator[Record]:
    body = reading.track(lines[header.line :], "Reading", len(lines) - header.line)
    delimiter, least = header.delimiter, mturk.shortest_row(header.names)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            last = header.line + reader.line_num
            if last > line and _swallows_rows(cells, delimiter):
                raise LineError(
                    line, f"a quote opens here and takes in the rows up to line {last}; {_QUOTING}"
                )
            if len(cells) < least and "".join(cells).strip():
                raise LineError(
                    line,
                    f"the header has {len(header.names)} columns and this row has {len(cells)}, "
                    f"from {cells[0]!r:.40}; give every column a cell, even an empty one, "
                    "or delete the line",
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
