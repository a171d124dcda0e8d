"""A table with one task in each row, and one column for each worker."""

import re
from collections import Counter

from streamagg.files.cells import mended, note_twins, texts
from streamagg.files.reading import LineError, Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import GOLD_COLUMNS, Columns, lookalike, plain, quoted
from streamagg.files.tables.long import check_rows, matched
from streamagg.files.tables.question_column import one_question, question_column
from streamagg.files.tables.times import times

_RESULTS = {"majority", "consensus", "final", "prediction", "predicted", "total", "mean", "average"}
_NOT_WORKERS = _RESULTS.union(*GOLD_COLUMNS["label"])
_NUMBERING = re.compile(r"\d+$|(?<=[ _-])[A-Za-z]$")


def wide_rows(table: Table, columns: Columns, reading: Reading) -> Rows:
    """A blank cell is no answer. The columns are those named as labels, or else all the rest."""
    if "label" in columns.named and columns.has("worker", table.names):
        raise LineError(table.line, "there is a worker column, so --columns takes only one label")
    rest = {field: names for field, names in columns.named.items() if field != "label"}
    others = Columns(columns.spellings, {"worker": [], **rest, "label": []})
    found = matched(table, others, reading)
    workers = [i for i in columns.given("label", table.names) if i not in found.values()]
    question = question_column(table, [*found.values(), *workers])
    table = one_question(table, question, found, columns, reading)
    if "label" not in columns.named:
        taken = {*found.values(), question}
        workers = [i for i, name in enumerate(table.names) if name and i not in taken]
        _check_guess(table, workers, columns)
    names = [table.names[i] for i in workers]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise LineError(table.line, f"two columns are called {twice[0]!r:.60}; rename one")
    check_rows(table, columns, found)
    reading.note(f"each of these columns was read as a worker: {quoted(names)}")

    tasks, campaigns = (texts(table, found.get(f), reading, f) for f in ("task", "campaign"))
    when = times(table, found.get("time"), reading)
    # One column at a time: a data frame writes 1.0 only in those that have gaps.
    quiet = Reading(note=lambda text: None)
    labels = [mended(table.column(i), table.lines, table.names[i], quiet) for i in workers]
    lines = {cell: line for own in labels for cell, line in zip(own, table.lines, strict=True)}
    note_twins(filter(None, lines), lines.__getitem__, "label", reading)
    empty = []
    for line, task, campaign, time, *cells in zip(
        table.lines, tasks, campaigns, when, *labels, strict=True
    ):
        shared = {"task": task} | {k: v for k, v in (("campaign", campaign), ("time", time)) if v}
        for worker, label in zip(names, cells, strict=True):
            if label:
                yield line, {**shared, "worker": worker, "label": label}
        if not any(cells):
            empty.append(line)
    if empty:
        reading.note(f"rows with no answer: {len(empty):,}, from line {empty[0]}")


def _check_guess(table: Table, workers: list[int], columns: Columns) -> None:
    """Workers' columns are numbered alike, or draw on the same few labels."""
    names = [table.names[i] for i in workers]
    if not columns.has("worker", names) and len(names) > 1:
        stems = {_NUMBERING.sub("", name) for name in names}
        if len(stems) == 1 and lookalike("worker", stems):
            return
        labels = [
            Counter(cell.casefold().removesuffix(".0") for cell in table.column(i) if cell)
            for i in workers
        ]
        spread = Counter(label for own in labels for label in own)
        shared = (
            2 * sum(count for label, count in own.items() if spread[label] > 1) >= own.total()
            for own in labels
        )
        if spread and all(shared) and not _NOT_WORKERS & set(map(plain, names)):
            return
    raise LineError(
        table.line,
        f"there is no label column among {quoted(table.names)}; "
        "name it with --columns label=NAME, "
        "or name one column for each worker, as in --columns label=ann,label=bo or 'label=rater*'",
    )
