"""A column of times, as platforms and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from streamagg.contract.fields import optional_time
from streamagg.files.reading import LineError, Reading
from streamagg.files.table import Table
from streamagg.files.tables.zones import horizon, zone_of

_CURE = "write ISO 8601, such as 2026-03-01T09:30:00Z, or give --columns time= to go by row order"
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b", re.ASCII)
_SERIAL = re.compile(r"[345]\d{4}([.,]\d+)?", re.ASCII)  # days, for the years 1982 to 2064
_DAY_ZERO = datetime(1899, 12, 30)
_EPOCH = re.compile(r"(?!(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$)-?\d+(\.\d*)?([eE][+-]?\d+)?", re.ASCII)
_EPOCH_YEARS = range(1990, 2100)
# dateutil would take GMT+9 as POSIX does, for nine hours behind. Browsers add the zone's name.
_FROM_GMT = re.compile(r"(?<![a-z])(?:GMT|UTC) ?([+-][\d:]+)(?: \([^()]*\))?", re.IGNORECASE)
_HOURS = {"UTC": 0, "GMT": 0, "PST": -8, "PDT": -7}  # MTurk keeps Pacific time


def times(
    table: Table, position: int | None, reading: Reading, month_first: bool = False
) -> list[datetime | None]:
    """`month_first` is for a platform known to write dates so, if the dates do not show it."""
    cells = table.column(position)
    lines = dict(zip(reversed(cells), reversed(table.lines), strict=True))
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    if distinct and all(map(_SERIAL.fullmatch, distinct)):
        read = {cell: _of_day_number(cell) for cell in distinct}
        reading.note(
            f"times are spreadsheet day numbers, so {distinct[0]} is {read[distinct[0]]:%Y-%m-%d}"
        )
    else:
        read = _as_written({cell: lines[cell] for cell in distinct}, reading, month_first)
    zone, latest = zone_of(reading.timezone), horizon()
    for cell in distinct:
        if read[cell].tzinfo is None:
            read[cell] = read[cell].replace(tzinfo=zone)
            if reading.live and read[cell] > latest:
                raise LineError(
                    lines[cell],
                    f"time: {cell!r:.60} names no zone, and in {zone} it is still to come, so it "
                    "would outrank later corrections; give its zone with --timezone, such as "
                    "Asia/Tokyo or +09:00, or give --columns time= to go by row order",
                )
        with suppress(OverflowError):  # the event's own check refuses it
            read[cell] = read[cell].astimezone(UTC)  # exports make ids of it
    return [read.get(cell) for cell in cells]


def in_zone(text: str, reading: Reading) -> datetime:
    """An event's time, in --timezone if it names no zone. Raises `ValueError`."""
    time = _of_event(text)
    return time if time.tzinfo else time.replace(tzinfo=zone_of(reading.timezone))


def _of_event(text: str) -> datetime:
    return (_EPOCH.fullmatch(text) and optional_time(text)) or datetime.fromisoformat(text)


def _as_written(lines: dict[str, int], reading: Reading, month_first: bool) -> dict[str, datetime]:
    """Each cell's time, with a zone only if it names one."""
    read = {}
    for cell, line in lines.items():
        with suppress(ValueError):
            time = _of_event(cell.removesuffix(" UTC"))
            read[cell] = time.replace(tzinfo=time.tzinfo or UTC) if cell[-4:] == " UTC" else time
        if cell in read and read[cell].year not in _EPOCH_YEARS and _EPOCH.fullmatch(cell):
            raise LineError(
                line,
                f"time: {cell!r:.60} would be in {read[cell].year}, so it is more likely a "
                f"duration or a count; {_CURE}",
            )
    rest = {cell: line for cell, line in lines.items() if cell not in read}
    day_first = _day_first(rest, month_first)
    for cell, line in reading.track(rest.items(), "Reading times", len(rest)):
        try:
            read[cell] = _spelt_out(cell, day_first and bool(_NUMERIC_DATE.match(cell)))
        except (ValueError, ArithmeticError, KeyError):
            raise LineError(line, f"time: {cell!r:.60} cannot be read; {_CURE}") from None
    return read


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

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and (f"{name}+" in cell or f"{name}-" in cell):
            raise ValueError("EST+5 may be five hours ahead or behind")
        return 3600 * _HOURS[name] if name and offset is None else offset

    if len(cell) > 100:
        raise ValueError("too long")
    cell = _FROM_GMT.sub(r" \1", cell.replace("\u2212", "-"))
    time: datetime = parse(cell, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=zone)
    if time.year < 1900:
        raise ValueError("no year")
    return time.astimezone(UTC) if time.tzinfo else time
