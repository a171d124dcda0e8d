"""JSON and JSON Lines."""

import re
from itertools import islice
from typing import Any

from pydantic_core import from_json, to_json

from streamagg.contract.errors import InputError
from streamagg.files.cells import NESTED, spelt
from streamagg.files.reading import LineError, Reading, check_size
from streamagg.files.table import Table

Records = list[tuple[int, dict[str, Any]]]

_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([\[{\]]|$))')
_OWN_KEYS = ("task", "type", "annotations")


def is_json(lines: list[str]) -> bool:
    top = [line[:100] for line in lines[:50] if line.strip()]
    # Below a comment or a code fence, it is better refused as JSON than as a table.
    below = len(top) > 1 and top[0].lstrip().startswith(("//", "```"))
    return any(_JSON.match(line) for line in top[: 1 + below])


def is_json_lines(lines: list[str]) -> bool:
    first, *more = islice(filter(str.strip, lines), 2)
    try:
        record = from_json(first) if first.lstrip().startswith("{") else None
    except ValueError:
        return False
    return record is not None and (bool(more) or any(key in record for key in _OWN_KEYS))


def json_lines(lines: list[str], reading: Reading) -> Records:
    records = []
    for number, line in enumerate(reading.track(lines, "Reading", len(lines)), 1):
        if text := line.strip():
            try:
                record = from_json(text)
            except ValueError as error:
                cause = str(error).replace("line 1 column", "column")
                raise LineError(
                    number, f"not JSON: {cause}; write one object on each line"
                ) from None
            records.append((number, _object(number, record)))
    return records


def json_document(lines: list[str]) -> list[Any]:
    """A list of objects, which may be wrapped in one, or a single object."""
    try:
        document = from_json("".join(lines))
    except ValueError as error:
        raise InputError(
            f"not JSON: {error}; write one list of objects, or one object on each line"
        ) from None
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if any(key in document for key in _OWN_KEYS) or len(lists) != 1:
            document = [document]
        elif "campaign" in document:
            raise InputError("campaign belongs in each object of the list; or give --campaign")
        else:
            document = lists[0]
    check_size(len(document))
    return list(document)


def numbered(items: list[Any]) -> Records:
    return [(number, _object(number, item)) for number, item in enumerate(items, 1)]


def _object(number: int, record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise LineError(number, "this is not a JSON object; write an event such as an answer")
    return record


def as_table(records: Records, names: list[str], export: bool = False) -> Table:
    def cell(value: object) -> str:
        if isinstance(value, list | dict):
            return to_json(value).decode() if export else NESTED  # as their CSV has it
        return spelt(value)

    check_size(0, len(records) * len(names))
    rows = ((number, [cell(record.get(name)) for name in names]) for number, record in records)
    return Table.of(0, names, rows)
