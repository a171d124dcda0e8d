"""Labels and workers as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from streamagg.files.formulas import neutralise

LABEL_COLUMNS = ("task", "label", "confidence", "answers", "status", "source", "majority", "tie")
WORKER_COLUMNS = (
    *("worker", "accuracy", "answers", "low", "high"),
    *("gold_answers", "gold_accuracy", "flags"),
)
_DIGITS = re.compile(r"([0-9]+)")
_STEP = 1e-6


def write_labels(rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    """Write rows shaped like `TaskLabel`, in natural order of the task."""
    _write(LABEL_COLUMNS, rows, out)


def write_workers(rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    """Write rows shaped like `WorkerReliability`, in natural order of the worker."""
    _write(WORKER_COLUMNS, map(_flat_worker, rows), out)


def _flat_worker(row: Mapping[str, Any]) -> dict[str, Any]:
    low, high = row["interval"]
    return {**row, "low": low, "high": high, "flags": " ".join(row["flags"])}


def _write(columns: tuple[str, ...], rows: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    # Python 3.11 quotes a carriage return only if its own line end has one, hence the detour.
    line = io.StringIO(newline="")
    writer = csv.writer(line, lineterminator="\r\n")
    out.write(",".join(columns) + "\n")
    for row in sorted(rows, key=lambda row: _natural(row[columns[0]])):
        line.seek(0)
        line.truncate()
        writer.writerow([_cell(row[column]) for column in columns])
        out.write(line.getvalue().removesuffix("\r\n") + "\n")


def _natural(text: str) -> tuple[list[str | int], str]:
    parts = _DIGITS.split(text)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return neutralise(value)
    if isinstance(value, float):
        # Rounding must not pass an estimate off as certain.
        return f"{min(max(value, _STEP), 1 - _STEP) if 0 < value < 1 else value:.6f}"
    return str(value).lower()
