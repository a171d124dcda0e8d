"""Excel workbooks. openpyxl streams rows and keeps error cells, where faster readers do neither."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from streamagg.contract.errors import InputError
from streamagg.files.cells import UNCALCULATED, spelt
from streamagg.files.reading import Reading, check_size
from streamagg.files.table import Record, Table
from streamagg.files.tables.columns import ANSWER_COLUMNS, Columns, quoted
from streamagg.files.tables.header import (
    SEARCHED_LINES,
    Candidate,
    find_header,
    is_header,
    may_be_wide,
)

_SHEET_ROWS = 1 << 20
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")


def workbook_table(data: bytes, columns: Columns, reading: Reading) -> Table:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheet = _choose(book.worksheets, columns, reading)
            records = list(reading.track(_records(sheet, data), "Reading", None))
    except InputError:
        raise
    except Exception as error:  # damage can surface anywhere in openpyxl, as any type
        raise InputError(f"this workbook cannot be read ({error!s:.80}); save it again") from None
    header = find_header([Candidate.of(*record) for record in records[:SEARCHED_LINES]], columns)
    return Table.of(header.line, header.names, records[header.line :])


def _choose(sheets: list[Any], columns: Columns, reading: Reading) -> Any:
    titles = [sheet.title for sheet in sheets]
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state too few rows
    if reading.sheet is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == reading.sheet.strip().casefold():
                return sheet
        raise InputError(
            f"no sheet is called {reading.sheet!r:.60}; --sheet takes {quoted(titles)}"
        )
    tops = {
        sheet: [
            [spelt(cell).strip() for cell in row] for row in islice(sheet.values, SEARCHED_LINES)
        ]
        for sheet in sheets
    }
    used = [sheet for sheet, top in tops.items() if any(map(any, top))] or sheets[:1]
    fitting = [sheet for sheet in used if any(_fits(row, columns) for row in tops[sheet])]
    if len(used) > 1 and len(fitting) != 1:
        problem = "several sheets have" if fitting else "no sheet has"
        cure = "save the gold in a file of its own" if columns.gold else "pick one with --sheet"
        names = quoted(sheet.title for sheet in fitting or used)
        raise InputError(f"{problem} a task and a label column; {cure}: {names}")
    (chosen,) = fitting or used
    if others := [sheet.title for sheet in used if sheet is not chosen]:
        reading.note(f"the sheet {chosen.title!r} was read, and not {quoted(others)}")
    return chosen


def _fits(row: list[str], columns: Columns) -> bool:
    if columns.gold and Columns(ANSWER_COLUMNS, {}).has("worker", row):
        return False
    return is_header(row, columns) or may_be_wide(row, columns)


def _records(sheet: Any, data: bytes) -> Iterator[Record]:
    # A streamed sheet does not tell its merged cells, nor a formula from a blank.
    with sheet._get_source() as source:
        xml = source.read()
    merged = defaultdict(list)
    for cells in _MERGED.findall(xml):
        left, top, _, bottom = range_boundaries(cells.decode())
        merged[top].append((left - 1, bottom))
    formulas = None
    if _FORMULA.search(xml):
        unevaluated = load_workbook(io.BytesIO(data), read_only=True)[sheet.title]
        unevaluated.reset_dimensions()
        formulas = unevaluated.iter_rows()
    del xml

    running: dict[int, tuple[int, str]] = {}  # by column: a merged cell's last row, and its text
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell) for cell in row]
        for i, cell in enumerate(next(formulas) if formulas else ()):
            if cell.data_type == "f" and row[i].value is None and row[i].data_type == "n":
                cells[i] = UNCALCULATED
        if running or number in merged:
            starting = merged.get(number, [])
            running |= {i: (last, cells[i]) for i, last in starting if i < len(cells)}
            for i, (_, text) in running.items():
                cells += [""] * (i + 1 - len(cells))
                cells[i] = text
            running = {i: held for i, held in running.items() if held[0] > number}
        count += len(cells)
        check_size(0, count)
        if number > _SHEET_ROWS:
            raise InputError(f"a sheet has more than the limit of {_SHEET_ROWS:,} rows")
        yield number, cells


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type != "n":
        return spelt(value)
    text, shown = spelt(float(value)), cell.number_format
    # The format 000 shows, and saves to CSV, 7 as 007.
    return text.zfill(len(shown)) if text.isdigit() and not shown.strip("0") else text
