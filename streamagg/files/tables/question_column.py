"""A question column. Answers to several questions about a task would replace one another."""

from collections.abc import Collection, Iterable, Sequence

from streamagg.contract.errors import InputError
from streamagg.files.reading import LineError, Reading
from streamagg.files.table import Table
from streamagg.files.tables.columns import QUESTION_COLUMNS, Columns, quoted

NO_QUESTION = "--question needs a question column; pick labels with --columns label="


def question_column(table: Table, taken: Collection[int]) -> int | None:
    found = map(table.find, QUESTION_COLUMNS)
    return next((i for i in found if i is not None and i not in taken), None)


def one_question(
    table: Table, position: int | None, found: dict[str, int], columns: Columns, reading: Reading
) -> Table:
    if position is None:
        if reading.question is not None and not columns.gold:
            raise InputError(NO_QUESTION)
        return table
    tasks = zip(table.column(found.get("campaign")), table.column(found["task"]), strict=True)
    kept = rows_to_keep(table.lines, tasks, table.column(position), reading)
    lines, rows = [table.lines[i] for i in kept], [table.rows[i] for i in kept]
    return Table(table.line, table.names, lines, rows)


def rows_to_keep(
    lines: Sequence[int], tasks: Iterable[object], asked: Sequence[str], reading: Reading
) -> Sequence[int]:
    """The places of the rows for --question. Without it, no task may have two questions."""
    if reading.question is None:
        first: dict[object, str] = {}
        for line, task, name in zip(lines, tasks, asked, strict=True):
            if name and first.setdefault(task, name) != name:
                names = quoted(dict.fromkeys(asked))
                raise LineError(
                    line, f"a task has several questions; pick one with --question: {names}"
                )
        return range(len(asked))
    kept = [i for i, name in enumerate(asked) if name == reading.question.strip()]
    if not kept:
        raise InputError(f"--question takes {quoted(dict.fromkeys(asked))}")
    if len(kept) < len(asked):
        reading.note(f"rows for other questions, left out: {len(asked) - len(kept):,}")
    return kept
