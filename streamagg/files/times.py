"""A column of times, as platforms and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from streamagg.core.fields import optional_time
from streamagg.files.reading import LineError, Reading
from streamagg.files.table import Table

_CURE = "write ISO 8601, such as 2026-03-01T09:30:00Z, or give --columns time= to go by row order"
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b", re.ASCII)
_SERIAL = re.compile(r"[345]\d{4}([.,]\d+)?", re.ASCII)  # days, for the years 1982 to 2064
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_HOURS = {None: 0, "UTC": 0, "GMT": 0, "PST": -8, "PDT": -7}  # MTurk keeps Pacific time


def times(
    table: Table, position: int | None, reading: Reading, month_first: bool = False
) -> list[datetime | None]:
    """`month_first` is for a platform known to write dates so, if the dates do not show it."""
    cells = table.column(position)
    lines = dict(zip(reversed(cells), reversed(table.lines), strict=True))
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    if distinct and all(map(_SERIAL.fullmatch, distinct)):
        days = {c: _of_day_number(c) for c in distinct}
        reading.note(
            f"times are spreadsheet day numbers, so {distinct[0]} is {days[distinct[0]]:%Y-%m-%d}"
        )
        return [days.get(cell) for cell in cells]
    read: dict[str, datetime | None] = {}
    for cell in distinct:
        with suppress(ValueError):
            read[cell] = optional_time(cell.removesuffix(" UTC"))
    rest = {cell: lines[cell] for cell in distinct if cell not in read}
    day_first = _day_first(rest, month_first)
    for cell, line in reading.track(rest.items(), "Reading times", len(rest)):
        try:
            read[cell] = _spelt_out(cell, day_first and bool(_NUMERIC_DATE.match(cell)))
        except (ValueError, ArithmeticError, KeyError):
            raise LineError(line, f"time: {cell!r:.60} cannot be read; {_CURE}") from None
    return [read.get(cell) for cell in cells]


def _of_day_number(cell: str) -> datetime:
    return _DAY_ZERO + timedelta(milliseconds=round(float(cell.replace(",", ".")) * 86_400_000))


def _day_first(cells: dict[str, int], month_first: bool) -> bool:
    shown: dict[bool, str] = {}
    doubtful = None
    for cell in cells:
        if match := _NUMERIC_DATE.match(cell):
            first, second = int(match[1]), int(match[3])
            if max(first, second) > 12 or match[2] == ".":
                shown.setdefault(second <= 12, cell)
            elif first != second:
                doubtful = doubtful or cell
    if len(shown) > 1:
        day, month = shown[True], shown[False]
        raise LineError(
            cells[month],
            f"time: {month!r:.60} has the month first, and {day!r:.60} on line {cells[day]} "
            f"the day; {_CURE}",
        )
    if doubtful and not shown and not month_first:
        raise LineError(
            cells[doubtful], f"time: {doubtful!r:.60} may have the day or the month first; {_CURE}"
        )
    return True in shown


def _spelt_out(cell: str, day_first: bool) -> datetime:
    from dateutil.parser import parse

    def zone(name: str | None, offset: int | None) -> int:
        return 3600 * _HOURS[name] if offset is None else offset

    if len(cell) > 100:
        raise ValueError("too long")
    time: datetime = parse(cell, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=zone)
    if time.year < 1900:
        raise ValueError("no year")
    return time.astimezone(UTC)
