"""Labels and workers as CSV."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TextIO

from streamagg.files.formulas import neutralise
from streamagg.files.order import natural_order

LABEL_COLUMNS = ("task", "label", "confidence", "answers", "status", "source", "majority", "tie")
WORKER_COLUMNS = (
    *("worker", "accuracy", "answers", "low", "high"),
    *("gold_answers", "gold_accuracy", "flags"),
)
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')  # some locales split at semicolons
_STEP = 1e-6


def write_labels(rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    """Write rows shaped like `TaskLabel`, in natural order of the task."""
    _write(LABEL_COLUMNS, rows, out)


def write_workers(rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    """Write rows shaped like `WorkerReliability`, in natural order of the worker."""
    _write(WORKER_COLUMNS, map(flat_worker, rows), out)


def flat_worker(row: Mapping[str, Any]) -> dict[str, Any]:
    low, high = row["interval"]
    return {**row, "low": low, "high": high, "flags": " ".join(row["flags"])}


def _write(columns: tuple[str, ...], rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    out.write(",".join(columns) + "\n")
    for row in sorted(rows, key=lambda row: natural_order(row[columns[0]])):
        out.write(",".join(_cell(row[column]) for column in columns) + "\n")


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, float):
        # Rounding must not pass an estimate off as certain.
        return f"{min(max(value, _STEP), 1 - _STEP) if 0 < value < 1 else value:.6f}"
    return str(value).lower()


@lru_cache(maxsize=4096)  # labels, statuses and sources recur
def _text(value: str) -> str:
    text = neutralise(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
