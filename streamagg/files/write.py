"""Labels and workers as CSV."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TextIO

from streamagg.files.formulas import neutralise
from streamagg.files.order import natural_order

LABEL_COLUMNS = ("task", "label", "confidence", "answers", "status", "source", "majority", "tie")
WORKER_COLUMNS = (
    "worker", "accuracy", "answers", "low", "high", "gold_answers", "gold_accuracy", "flags"
)  # fmt: skip
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')  # some locales split at semicolons
_LAST_DECIMAL = 1e-6


def write_labels(rows: Iterable[Mapping[str, Any]], out: TextIO, readings: bool = False) -> None:
    """Write rows shaped like `TaskLabel`, in natural order of the task."""
    _write((*LABEL_COLUMNS, "ambiguity") if readings else LABEL_COLUMNS, rows, out)


def write_workers(rows: Iterable[Mapping[str, Any]], out: TextIO, readings: bool = False) -> None:
    """Write rows shaped like `WorkerReliability`, in natural order of the worker."""
    columns = (*WORKER_COLUMNS, "credibility") if readings else WORKER_COLUMNS
    _write(columns, map(flat_worker, rows), out)


def flat_worker(row: Mapping[str, Any]) -> dict[str, Any]:
    """A worker's row with one value in each field."""
    low, high = row["interval"]
    return {**row, "low": low, "high": high, "flags": " ".join(row["flags"])}


def _write(columns: tuple[str, ...], rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    out.write(",".join(columns) + "\n")
    for row in sorted(rows, key=lambda row: natural_order(row[columns[0]])):
        # A row that an older release published has no readings.
        out.write(",".join(_cell(row.get(column)) for column in columns) + "\n")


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
