"""Events from a user's file, in any format that is read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.contract.events import Event, Gold, to_event
from streamagg.files.formats import records
from streamagg.files.formats.delimited import delimited_table
from streamagg.files.formats.source import STANDARD_INPUT, load
from streamagg.files.formats.text import is_unicode, read_lines
from streamagg.files.platforms import label_studio_export
from streamagg.files.platforms.recognise import platform
from streamagg.files.reading import LineError, Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns
from streamagg.files.tables.header import is_header, may_be_wide, why_no_header
from streamagg.files.tables.long import long_rows
from streamagg.files.tables.objects import object_rows
from streamagg.files.tables.wide import wide_rows
from streamagg.files.tables.zones import horizon, zone_of

_PLAINLY = Reading()
_NOT_GOLD = "this is an export of {}; give it as the file of answers, and its gold is read too"


def read_events(
    path: Path, campaign: str | None = None, reading: Reading = _PLAINLY
) -> list[Event]:
    """A file's events in row order. `campaign` fills in for rows that name none.

    Raises `InputError`, naming the file and the line, at the first fault.
    """
    with _opened(path, Columns.of_answers(reading.columns), reading) as file:
        return [file.event(line, fields, campaign) for line, fields in file.rows()]


def read_gold(path: Path, campaign: str | None = None, reading: Reading = _PLAINLY) -> list[Gold]:
    """Like `read_events`, for a file of true labels."""
    golds: list[Gold] = []
    seen: dict[object, tuple[int, str]] = {}
    with _opened(path, Columns.of_gold(reading.columns), replace(reading, sheet=None)) as file:
        for line, fields in file.rows():
            gold = file.event(line, {**fields, "type": fields.get("type") or "gold"}, campaign)
            if not isinstance(gold, Gold):
                raise LineError(line, f"type: {gold.type} is not gold; move it to the answers file")
            if file.is_table:
                _refuse_conflict(line, gold, seen)
            golds.append(gold)
    return golds


@dataclass
class _File:
    path: Path
    columns: Columns
    reading: Reading
    unit: str = "line"
    is_table: bool = False
    notes: list[str] = field(default_factory=list)
    horizon: datetime = field(default_factory=horizon)
    ahead: list[int] = field(default_factory=list)

    def event(self, line: int, fields: dict[str, Any], campaign: str | None) -> Event:
        event = _event(line, fields, campaign)
        if self.reading.live and event.time and event.time > self.horizon:
            self.ahead.append(line)
        return event

    def rows(self) -> Rows:
        reading = replace(self.reading, note=self.notes.append)
        kind, data = load(self.path)
        if kind == "workbook":
            from streamagg.files.formats.workbook import workbook_table

            self.unit = "row"
            return self._of_table(workbook_table(data, self.columns, reading), reading)
        if kind == "parquet":
            from streamagg.files.formats.parquet import parquet_table

            self.unit = "row"
            return self._of_table(parquet_table(data, reading), reading)
        # One --encoding serves both files, and the gold may well have been saved otherwise.
        own = self.columns.gold and is_unicode(data)
        lines = read_lines(data, replace(reading, encoding=None) if own else reading)
        del data
        if not records.is_json(lines):
            return self._of_table(delimited_table(lines, self.columns, reading), reading)
        if records.is_json_lines(lines):
            return self._of_records(records.json_lines(lines, reading), reading)
        items = records.json_document(lines)
        self.unit = "item"
        return self._of_records(records.numbered(items), reading)

    def _of_records(self, items: records.Records, reading: Reading) -> Rows:
        columns = self.columns
        if label_studio_export.holds_tasks(items):
            if columns.gold:
                raise InputError(_NOT_GOLD.format(label_studio_export.NAME))
            return label_studio_export.task_rows(items, reading)
        names = list(dict.fromkeys(key for _, item in items for key in item))
        if platform(names):
            return self._of_table(records.as_table(items, names, export=True), reading)
        wide = "type" not in names and may_be_wide(names, columns) and self._is_wide(names)
        if wide and not columns.has("worker", names):
            return self._of_table(records.as_table(items, names), reading)
        return object_rows(items, columns, reading, json_lines=self.unit == "line")

    def _of_table(self, table: Table, reading: Reading) -> Rows:
        self.is_table, columns = True, self.columns
        if export := platform(table.names):
            if columns.gold:
                raise InputError(_NOT_GOLD.format(export.NAME))
            rows: Rows = export.rows(table, columns, reading)
        elif not (is_header(table.names, columns) or may_be_wide(table.names, columns)):
            raise InputError(why_no_header(table.names, columns))
        elif not columns.gold and self._is_wide(table.names):
            return reading.track(wide_rows(table, columns, reading), "Checking", None)
        else:
            rows = long_rows(table, columns, reading)
        return reading.track(rows, "Checking", len(table.rows))

    def _is_wide(self, names: list[str]) -> bool:
        return len(self.columns.given("label", names)) > 1 or not self.columns.has("label", names)

    def placed(self, message: str) -> str:
        name = "standard input" if self.path == STANDARD_INPUT else self.path
        message = message.removeprefix("line 0: ")  # a header that stands on no line
        return f"{name}: " + re.sub(r"\bline(?= \d)|(?<=delete this )line", self.unit, message)


@contextmanager
def _opened(path: Path, columns: Columns, reading: Reading) -> Iterator[_File]:
    zone_of(reading.timezone)  # a mistyped zone is refused even where no time needs it
    file = _File(path, columns, reading)
    try:
        yield file
    except InputError as error:
        raise InputError(file.placed(str(error))) from None
    if file.ahead:
        file.notes.append(
            f"events with a time still to come: {len(file.ahead):,}, from line {min(file.ahead)}; "
            "until then they outrank any correction that has no later time"
        )
    for note in file.notes:
        reading.note(file.placed(note))


def _refuse_conflict(line: int, gold: Gold, seen: dict[object, tuple[int, str]]) -> None:
    # Most likely a table of answers was given as gold, and the last worker would become the truth.
    label = gold.label or ""
    first, earlier = seen.setdefault((gold.campaign, gold.task, gold.time), (line, label))
    if earlier.casefold() != label.casefold():
        raise LineError(
            line,
            f"task {gold.task!r:.60} has the gold label {label!r:.60} here and {earlier!r:.60} "
            f"on line {first}; keep one of the two",
        )


def _event(line: int, fields: dict[str, Any], campaign: str | None) -> Event:
    if campaign is not None:
        named = fields.get("campaign")
        if named is None or (isinstance(named, str) and not named.strip()):
            fields["campaign"] = campaign
    try:
        return to_event(fields)
    except InputError as error:
        raise LineError(line, f"{error}; correct or delete this line") from None
