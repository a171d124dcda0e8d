"""Events from CSV, TSV and JSON Lines files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamagg.core.events import EVENT_TYPES, Event, Gold, parse_json, to_event
from streamagg.core.fields import optional_text
from streamagg.errors import InputError
from streamagg.files.columns import ANSWER_COLUMNS, GOLD_COLUMNS, lookalike
from streamagg.files.table import table_rows
from streamagg.files.text import LineError, read_lines

_JSON_LINES = (".jsonl", ".ndjson")
_Rows = Iterator[tuple[int, dict[str, Any]]]


def read_events(path: Path, campaign: str | None = None) -> list[Event]:
    """A file's events in row order. `campaign` fills in for rows that name none.

    Raises `InputError`, naming the file and the line, at the first fault.
    """
    campaign = _campaign_name(campaign)
    with _naming(path):
        rows = _json_answers(path) if _is_json_lines(path) else _table_answers(path)
        return [_event(line, fields, campaign) for line, fields in rows]


def read_gold(path: Path, campaign: str | None = None) -> list[Gold]:
    """Like `read_events`, for a file of true labels."""
    campaign = _campaign_name(campaign)
    golds: list[Gold] = []
    seen: dict[object, tuple[int, str]] = {}
    with _naming(path):
        is_log = _is_json_lines(path)
        rows: _Rows = (
            _json_rows(path) if is_log else table_rows(read_lines(path), GOLD_COLUMNS, str(path))
        )
        for line, fields in rows:
            gold = _event(line, {**fields, "type": fields.get("type") or "gold"}, campaign)
            if not isinstance(gold, Gold):
                raise LineError(line, f"type: {gold.type} is not gold; move it to the answers file")
            if not is_log:
                _refuse_conflict(line, gold, seen)
            golds.append(gold)
    return golds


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


def _table_answers(path: Path) -> _Rows:
    for line, fields in table_rows(read_lines(path), ANSWER_COLUMNS, str(path)):
        if "type" in fields:
            kind = fields.pop("type").lower()
            if kind in EVENT_TYPES and kind != "answer":
                raise LineError(
                    line,
                    f"a table holds only answers, and this row's type is {kind}; "
                    "use a .jsonl file for other events, or rename the type column",
                )
        yield line, fields


def _json_answers(path: Path) -> _Rows:
    for line, fields in _json_rows(path):
        anonymous = "worker" not in fields and fields.get("type") in (None, "answer")
        if anonymous and (name := lookalike("worker", fields)):
            raise LineError(
                line,
                f"there is no worker field, but {name!r:.60} looks like one; "
                'rename it to worker, or add "worker": null for an anonymous answer',
            )
        yield line, fields


def _json_rows(path: Path) -> _Rows:
    for line, text in enumerate(read_lines(path), 1):
        if text := text.strip():
            try:
                fields = parse_json(text.encode())
                if not isinstance(fields, dict):
                    raise InputError("this is not a JSON object")
            except InputError as error:
                cause = str(error).replace("line 1 column", "column")
                raise LineError(line, f"{cause}; write one event on each line") from None
            yield line, fields


def _event(line: int, fields: dict[str, Any], campaign: str | None) -> Event:
    if campaign is not None:
        named = fields.get("campaign")
        if named is None or (isinstance(named, str) and not named.strip()):
            fields["campaign"] = campaign
    try:
        return to_event(fields)
    except InputError as error:
        raise LineError(line, f"{error}; correct or delete this line") from None


def _campaign_name(campaign: str | None) -> str | None:
    try:
        return optional_text(campaign)
    except ValueError as error:
        raise InputError(f"campaign: {error}") from None


def _is_json_lines(path: Path) -> bool:
    return path.suffix.lower() in _JSON_LINES


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
