"""From pandas frames to events, and from output rows to frames."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from streamagg.api.values import event_of
from streamagg.contract.errors import InputError
from streamagg.contract.events import Answer, Event, Gold
from streamagg.contract.fields import fold
from streamagg.engine.publishing.views import Row
from streamagg.engine.tables import Array
from streamagg.files.bulk import collector_paused
from streamagg.files.order import SortKeys
from streamagg.files.tables.ids import counts_rows, first_shared
from streamagg.files.write import flat_worker

_LABELS = {
    "task": "str",
    "label": "object",
    "confidence": "float64",
    "answers": "int64",
    "status": "object",
    "source": "object",
    "majority": "object",
    "tie": "bool",
}
_WORKERS = {
    "worker": "str",
    "accuracy": "float64",
    "answers": "int64",
    "low": "float64",
    "high": "float64",
    "gold_answers": "int64",
    "gold_accuracy": "float64",
    "flags": "object",
}


def answers_in(frame: Any) -> list[Answer]:
    """A frame's rows as answers, in order. Raises `InputError`, naming the row at fault."""
    columns = _columns(frame, "answers", ("task", "worker", "label"), ("id", "time", "campaign"))
    with collector_paused():
        answers = [e for e in _events("answer", "answers", columns) if isinstance(e, Answer)]
    row = first_shared((a.campaign, a.task, a.id, a.worker) for a in answers)
    if row is not None:
        raise InputError(
            f"answers, row {row} (counted from 0): it has an earlier row's task and id, and would "
            'replace another worker\'s answer; leave the ids out with frame.drop(columns="id")'
        )
    return answers


def without_row_numbers(answers: list[Answer]) -> list[Event]:
    """The next frame's rows may be numbered alike, and would then replace these."""
    if not any(a.worker for a in answers) or not counts_rows([a.id for a in answers]):
        return [*answers]
    warnings.warn(
        "id only numbers the rows, so answers with a worker do not take it as their id; "
        'if it is one, add frame.to_dict("records")',
        stacklevel=4,
    )
    return [a.model_copy(update={"id": None}) if a.worker else a for a in answers]


def gold_in(gold: Any) -> list[Event]:
    """Gold from a mapping or a series by task, or from a frame of `task` and `label`."""
    if isinstance(gold, Mapping):
        columns: dict[str, Iterable[Any]] = {"task": gold.keys(), "label": gold.values()}
    elif isinstance(gold, pd.Series):
        columns = {"task": gold.index, "label": _cells(gold)}
    else:
        if isinstance(gold, pd.DataFrame) and "label" not in gold:
            gold = gold.rename(columns={"true_label": "label"})  # crowd-kit's name
        columns = _columns(gold, "gold", ("task", "label"), ("campaign",))
    events = list(_events("gold", "gold", columns))
    seen: dict[str, str] = {}
    for event in events:
        assert isinstance(event, Gold)
        label = event.label or ""
        if fold(seen.setdefault(event.task, label)) != fold(label):
            raise InputError(
                f"gold: task {event.task!r:.60} has both {seen[event.task]!r:.60} and "
                f"{label!r:.60}; keep one of the two"
            )
    return events


def label_frame(columns: Mapping[str, Array], keys: SortKeys) -> pd.DataFrame:
    return _frame(_LABELS, columns, keys)


def worker_frame(rows: Iterable[Row], keys: SortKeys) -> pd.DataFrame:
    flat = list(map(flat_worker, rows))
    columns = {name: np.fromiter((row[name] for row in flat), object) for name in _WORKERS}
    return _frame(_WORKERS, columns, keys)


def _frame(types: dict[str, str], columns: Mapping[str, Array], keys: SortKeys) -> pd.DataFrame:
    index = next(iter(types))
    ranks = list(map(keys.__getitem__, columns[index].tolist()))
    order = np.array(sorted(range(len(ranks)), key=ranks.__getitem__), np.int64)
    series = {name: pd.Series(columns[name][order], dtype=types[name]) for name in types}
    return pd.DataFrame(series).set_index(index)


def _columns(
    frame: Any, what: str, required: Sequence[str], optional: Sequence[str]
) -> dict[str, Iterable[Any]]:
    if hasattr(frame, "to_pandas"):  # polars and pyarrow
        frame = frame.to_pandas()
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{what} must be a pandas DataFrame, not {type(frame).__name__}")
    names = list(frame.columns)
    columns: dict[str, Iterable[Any]] = {}
    for name in (*required, *optional):
        if names.count(name) > 1:
            raise InputError(f"{what}: there are several {name} columns; drop all but one")
        if name in names:
            columns[name] = _cells(frame[name])
        elif name in frame.index.names:
            columns[name] = frame.index.get_level_values(name)
        elif name in required:
            found = ", ".join(f"{column!r:.40}" for column in names[:20]) or "none"
            anonymous = ', or set frame["worker"] = None if they are anonymous' * (name == "worker")
            raise InputError(
                f"{what}: there is no {name} column (the columns are {found}); "
                f'rename one with frame.rename(columns={{...: "{name}"}}){anonymous}'
            )
    return columns


def _cells(column: pd.Series) -> Iterable[Any]:
    # tolist would widen a float32, and its 0.1 would become 0.10000000149011612.
    narrow = getattr(column.dtype, "numpy_dtype", column.dtype) in (np.float16, np.float32)
    cells: Iterable[Any] = column.array if narrow else column.tolist()
    return cells


def _events(kind: str, what: str, columns: Mapping[str, Iterable[Any]]) -> Iterator[Event]:
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        try:
            yield event_of(dict(zip(columns, cells, strict=True), type=kind))
        except InputError as error:
            raise InputError(f"{what}, row {row} (counted from 0): {error}") from None
