"""JSON objects: events, which mean what they do on Kafka, or plain rows, as in a table."""

from contextlib import suppress
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.contract.events import EVENT_TYPES
from streamagg.files.cells import spelt
from streamagg.files.formats.records import Records
from streamagg.files.reading import LineError, Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables import ids
from streamagg.files.tables.columns import (
    ANSWER_COLUMNS,
    QUESTION_COLUMNS,
    Columns,
    lookalike,
    plain,
)
from streamagg.files.tables.question_column import NO_QUESTION, rows_to_keep
from streamagg.files.tables.times import in_zone, times


def object_rows(records: Records, columns: Columns, reading: Reading, json_lines: bool) -> Rows:
    """Changes the records in place."""
    kind = "gold" if columns.gold else "answer"
    own = [pair for pair in records if pair[1].get("type") in (None, kind)]
    typed = any(spelt(record.get("type")) in EVENT_TYPES for _, record in records)
    events = (json_lines or typed) and not columns.named and _are_events(own, columns)
    names = list(dict.fromkeys(key for _, record in own for key in record))
    if not events:
        _rename(own, columns, reading)
        _read_times(own, reading)
    elif not columns.gold:
        _note_spellings(names, columns, reading)
    if reading.timezone:
        _apply_zone(records, reading)
    left_out: set[int] = set()
    if not columns.gold:
        # Beside other events, an id may well be what a retract names.
        if not typed and (name := next((n for n in names if plain(n) == "id"), None)):
            _drop_row_numbers(own, name, events, columns, reading)
        left_out = _other_questions(own, reading)
        _check_ids(
            [p for p in own if p[0] not in left_out], events or "id" in columns.named, reading
        )
    for number, record in reading.track(records, "Checking", len(records)):
        if not record.keys() <= ANSWER_COLUMNS.keys() and record.get("type") in (None, "answer"):
            # Unknown fields are only counted, and a document in one could pass an event's limit.
            record = {k: value if k in ANSWER_COLUMNS else None for k, value in record.items()}
        if number not in left_out:
            yield number, record


def _are_events(records: Records, columns: Columns) -> bool:
    """Whether Kafka would take each as it stands, and with its worker."""
    for keys in {tuple(record) for _, record in records}:
        if "task" not in keys or "label" not in keys:
            return False
        if columns.gold and not set(keys) <= {"type", *columns.spellings}:
            return False
        nameless = not columns.gold and "worker" not in keys
        if nameless and (columns.has("worker", keys) or lookalike("worker", keys)):
            return False
    return not any(value != value for _, record in records for value in record.values())


def _note_spellings(names: list[str], columns: Columns, reading: Reading) -> None:
    unknown = [name for name in names if name not in ANSWER_COLUMNS]
    for field in ANSWER_COLUMNS:
        spellings = (name for name in unknown if columns.has(field, [name]))
        name = next((n for n in spellings if plain(n) not in QUESTION_COLUMNS), None)
        if name := name or (None if field == "worker" else lookalike(field, unknown)):
            reading.note(
                f"{name!r:.60} is no field of an event, and is ignored, as it is on Kafka; "
                f"if it is the {field}, give --columns {f'{field}={name}'!r:.80}"
            )


def _rename(records: Records, columns: Columns, reading: Reading) -> None:
    renames: dict[tuple[str, ...], dict[str, str]] = {}
    notes: dict[str, None] = {}
    for number, record in records:
        keys = tuple(record)
        if keys not in renames:
            try:
                found = columns.match(keys)
            except InputError as error:
                raise LineError(number, str(error).replace(" column", " field")) from None
            notes |= dict.fromkeys(columns.outranked(keys, found))
            displaced = {field: f"_{field}" for field in columns.named}
            renames[keys] = displaced | {keys[i]: field for field, i in found.items()}
        # NaN is how Python writes a data frame's gaps.
        fields = {renames[keys].get(k, k): v if v == v else None for k, v in record.items()}
        record.clear()
        record.update(fields)
    for note in notes:
        reading.note(note)


def _read_times(records: Records, reading: Reading) -> None:
    timed = [pair for pair in records if pair[1].get("time") is not None]
    table = Table(0, ["time"], [n for n, _ in timed], [[cell] for cell in _texts(timed, "time")])
    for (_, record), time in zip(timed, times(table, 0, reading), strict=True):
        record["time"] = time


def _apply_zone(records: Records, reading: Reading) -> None:
    for _, record in records:
        if isinstance(record.get("time"), str):
            with suppress(ValueError):  # the event's own check names the fault
                record["time"] = in_zone(record["time"].strip(), reading)


def _drop_row_numbers(
    records: Records, name: str, events: bool, columns: Columns, reading: Reading
) -> None:
    named = [record for _, record in records if spelt(record.get("worker")).strip()]
    if named and events and ids.counts_rows(_texts(records, "id")):
        reading.note(
            "the ids number the rows, so another file that is numbered alike would replace "
            "answers; if they are not ids of answers, give --columns id="
        )
    elif named and ids.is_row_number(name, _texts(records, "id"), columns, reading):
        for record in named:
            del record["id"]


def _other_questions(records: Records, reading: Reading) -> set[int]:
    names = {plain(key): key for key in {key for _, record in records for key in record}}
    name = next((names[own] for own in QUESTION_COLUMNS if own in names), None)
    if name is None:
        if reading.question is not None:
            raise InputError(NO_QUESTION)
        return set()
    lines = [number for number, _ in records]
    tasks = zip(_texts(records, "campaign"), _texts(records, "task"), strict=True)
    kept = rows_to_keep(lines, tasks, _texts(records, name), reading)
    return set(lines) - {lines[i] for i in kept}


def _check_ids(records: Records, meant: bool, reading: Reading) -> None:
    records = [pair for pair in records if "id" in pair[1]]
    cells = (_texts(records, field) for field in ("campaign", "task", "id", "worker"))
    ids.check_owners([n for n, _ in records], zip(*cells, strict=True), reading, meant)


def _texts(records: Records, key: str) -> list[str]:
    values: list[Any] = [record.get(key) for _, record in records]
    return [spelt(value).strip() for value in values]
