"""A question column. Answers to several questions about a task would replace one another."""

from collections.abc import Collection, Iterable, Sequence

from streamagg.contract.errors import InputError
from streamagg.files.formats.table import Table
from streamagg.files.reading import LineError, Reading, quoted
from streamagg.files.tables.columns import QUESTION_COLUMNS, Columns

NO_QUESTION = "--question needs a question column; pick labels with --columns label="


def question_column(table: Table, taken: Collection[int]) -> int | None:
    for position in map(table.find, QUESTION_COLUMNS):
        if position is not None and position not in taken:
            return position
    return None


def one_question(
    table: Table, position: int | None, found: dict[str, int], columns: Columns, reading: Reading
) -> Table:
    """The table with only the rows for --question. Raises `InputError` rather than mix them."""
    if position is None:
        if reading.question is not None and not columns.gold:
            raise InputError(NO_QUESTION)
        return table
    tasks = zip(table.column(found.get("campaign")), table.column(found["task"]), strict=True)
    kept = rows_to_keep(table.lines, tasks, table.column(position), reading)
    lines = [table.lines[place] for place in kept]
    rows = [table.rows[place] for place in kept]
    return Table(table.header_line, table.names, lines, rows)


def rows_to_keep(
    lines: Sequence[int], tasks: Iterable[object], questions: Sequence[str], reading: Reading
) -> Sequence[int]:
    """The places of the rows for --question. Without it, no task may have two questions."""
    if reading.question is None:
        first: dict[object, str] = {}
        for line, task, name in zip(lines, tasks, questions, strict=True):
            if name and first.setdefault(task, name) != name:
                names = quoted(dict.fromkeys(questions))
                raise LineError(
                    line, f"a task has several questions; pick one with --question: {names}"
                )
        return range(len(questions))
    kept = [place for place, name in enumerate(questions) if name == reading.question.strip()]
    if not kept:
        raise InputError(f"--question takes {quoted(dict.fromkeys(questions))}")
    if len(kept) < len(questions):
        reading.note(f"rows for other questions, left out: {len(questions) - len(kept):,}")
    return kept
