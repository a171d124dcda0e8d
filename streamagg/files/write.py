"""Labels and workers as CSV."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TextIO

from streamagg.files.formulas import neutralise
from streamagg.files.order import natural_order
from streamagg.files.soft_labels import SoftLabels

LABEL_COLUMNS = ("task", "label", "confidence", "answers", "status", "source", "majority", "tie")
WORKER_COLUMNS = (
    "worker", "accuracy", "answers", "low", "high", "gold_answers", "gold_accuracy", "flags"
)  # fmt: skip
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')  # some locales split at semicolons
_LAST_DECIMAL = 1e-6


def write_labels(
    rows: Iterable[Mapping[str, Any]],
    out: TextIO,
    readings: bool = False,
    probabilities: Iterable[str] | None = None,
) -> None:
    """Write rows shaped like `TaskLabel`, in natural order of the task.

    Give the campaign's classes as `probabilities` to add a `p:CLASS` column for each.
    """
    columns = (*LABEL_COLUMNS, "ambiguity") if readings else LABEL_COLUMNS
    ordered = _in_order(rows, "task")
    if probabilities is None:
        write_table(columns, ordered, out)
        return
    soft = SoftLabels(probabilities, ordered)
    write_table((*columns, *soft.columns), ({**row, **soft.of(row)} for row in ordered), out)


def write_workers(rows: Iterable[Mapping[str, Any]], out: TextIO, readings: bool = False) -> None:
    """Write rows shaped like `WorkerReliability`, in natural order of the worker."""
    columns = (*WORKER_COLUMNS, "credibility") if readings else WORKER_COLUMNS
    write_table(columns, map(flat_worker, _in_order(rows, "worker")), out)


def flat_worker(row: Mapping[str, Any]) -> dict[str, Any]:
    """A worker's row with one value in each field."""
    low, high = row["interval"]
    return {**row, "low": low, "high": high, "flags": " ".join(row["flags"])}


def write_table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    """Write CSV in which a spreadsheet finds no formula."""
    out.write(",".join(map(_text, columns)) + "\n")
    for row in rows:
        # A row that an older release published has no readings.
        out.write(",".join(_cell(row.get(column)) for column in columns) + "\n")


def _in_order(rows: Iterable[Mapping[str, Any]], field: str) -> list[Mapping[str, Any]]:
    return sorted(rows, key=lambda row: natural_order(row[field]))


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, float):
        if 0 < value < 1:  # rounding must not pass an estimate off as certain
            value = min(max(value, _LAST_DECIMAL), 1 - _LAST_DECIMAL)
        return f"{value:.6f}"
    return str(value).lower()


@lru_cache(maxsize=4096)  # labels, statuses and sources recur
def _text(value: str) -> str:
    text = neutralise(value)
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text
