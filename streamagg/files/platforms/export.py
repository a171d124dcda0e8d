"""What the readers of exports share: their columns, and an account of every row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256
from typing import Any

from pydantic_core import from_json

from streamagg.contract.errors import InputError
from streamagg.contract.fields import MAX_TEXT, fold
from streamagg.files.cells import texts
from streamagg.files.platforms.questions import Question
from streamagg.files.reading import LineError, Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns, plain, quoted
from streamagg.files.tables.long import refuse_total
from streamagg.files.tables.times import times

_ADDRESS = re.compile(
    r"\w+://.*|/data/.*|.*\.(jpe?g|png|gif|webp|tiff?|bmp|svg|wav|mp[34]|flac|ogg|webm|pdf|txt)",
    re.IGNORECASE,
)


class Export:
    """A platform's table. --columns can put another column in a field's place."""

    def __init__(self, table: Table, columns: Columns, reading: Reading) -> None:
        if unused := columns.named.keys() - {"task", "worker", "time"}:
            raise InputError(
                f"in an export, --columns takes task, worker and time, not {min(unused)}; "
                "pick the label with --question"
            )
        for line, cells in zip(table.lines, table.rows, strict=True):
            refuse_total(line, cells)
        self.table, self.columns, self.reading = table, columns, reading

    def raw(self, name: str) -> list[str]:
        return self.table.column(self.table.find(name))

    def texts(self, name: str, field: str = "") -> list[str]:
        return texts(self.table, self._position(field, [name]), self.reading, field)

    def times(self, *names: str, month_first: bool = False) -> list[datetime | None]:
        return times(self.table, self._position("time", names), self.reading, month_first)

    def flags(self, name: str) -> list[bool]:
        cells = [cell.lower().removesuffix(".0") for cell in self.raw(name)]
        for line, cell in zip(self.table.lines, cells, strict=True):
            if cell not in ("true", "t", "1", "false", "f", "0", ""):
                raise LineError(line, f"{name} is {cell!r:.40}; write true or false")
        return [cell in ("true", "t", "1") for cell in cells]

    def prefixed(self, prefix: str) -> dict[str, int]:
        """The columns whose names start so, by the rest of the name."""
        names = enumerate(self.table.names)
        return {name[len(prefix) :]: i for i, name in names if name.lower().startswith(prefix)}

    def varying(self, names: Sequence[str], tasks: Sequence[str]) -> list[str]:
        """The columns that differ within a task, which its own data cannot."""

        def varies(name: str) -> bool:
            cells = self.table.column(self.table.names.index(name))
            return len(set(zip(tasks, cells, strict=True))) > len(set(tasks))

        return [name for name in names if varies(name)]

    def possible_questions(self, names: Sequence[str], tasks: Sequence[str]) -> list[str]:
        """All but the task's own files. A column on which workers agree may still be a question."""
        varying = self.varying(names, tasks)

        def is_file(name: str) -> bool:
            cells = set(self.table.column(self.table.names.index(name))) - {""}
            return name not in varying and all(map(_ADDRESS.fullmatch, cells))

        return [name for name in names if not is_file(name)]

    def _position(self, field: str, names: Sequence[str]) -> int | None:
        if field in self.columns.named:
            given = self.columns.given(field, self.table.names)
            if len(given) > 1:
                raise InputError(f"--columns takes one column for the {field}")
            return given[0] if given else None
        return next((i for i in map(self.table.find, names) if i is not None), None)


class Ledger:
    """Gathers an export's events, and counts the rows that give no vote."""

    def __init__(self, platform: str, question: Question, reading: Reading) -> None:
        self._title = f"read as an export of {platform}, question {question.name!r:.60}"
        self._question, self._reading = question, reading
        self._rows: list[tuple[int, dict[str, Any]]] = []
        self._gold: dict[object, dict[str, tuple[int, dict[str, Any]]]] = {}
        self._retracted: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._made: Counter[str] = Counter()

    def made_id(self, *parts: object) -> str:
        """For a row that has none: the same in every export, and for no other row."""
        text = key(*map(str, parts))
        self._made[text] += 1
        return f"{text} | {self._made[text]}"

    def answer(self, line: int, **fields: Any) -> None:
        self._rows.append((line, fields))

    def gold(self, line: int, task: object, label: str | None, time: object) -> None:
        # With the row's time, sending it again cannot undo gold that was set since.
        if label is not None:
            fields = {"type": "gold", "task": task, "label": label, "time": time}
            self._gold.setdefault(str(task), {}).setdefault(fold(label), (line, fields))

    def reject(self, line: int, answer_id: str, why: str) -> None:
        """Also takes out the vote, if an earlier export has brought it."""
        self.count(why)
        if answer_id not in self._retracted:
            self._retracted.add(answer_id)
            self._rows.append((line, {"type": "retract", "id": answer_id}))

    def count(self, why: str) -> None:
        self._counts[why] += 1

    def close(self) -> Rows:
        idle = ", ".join(f"{count:,} {why}" for why, count in self._counts.items())
        self._reading.note(self._title + (f"; without a vote: {idle}" if idle else ""))
        labels = {fields.get("label") for _, fields in self._rows}
        if self._question.choice and "true" not in labels:
            self._reading.note(f"no answer has the choice {self._question.choice!r:.60}")
        if torn := [str(task) for task, labels in self._gold.items() if len(labels) > 1]:
            self._reading.note(f"tasks with several gold labels, and so with none: {quoted(torn)}")
        pins = [
            pin for labels in self._gold.values() if len(labels) == 1 for pin in labels.values()
        ]
        return [*pins, *self._rows]


@contextmanager
def on_line(line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise LineError(line, str(error)) from None


def has_all(names: Sequence[str], *wanted: str) -> bool:
    return set(map(plain, wanted)) <= set(map(plain, names))


def parsed(cell: str, name: str) -> Any:
    try:
        return from_json(cell)
    except ValueError as error:
        cause = str(error).replace("line 1 column", "character")
        raise InputError(f"{name} is not JSON: {cause}; download the export again") from None


def listed(cell: str) -> list[Any]:
    """A cell's choices, which may be written as JSON."""
    try:
        value = from_json(cell) if cell.startswith(("[", '{"')) else cell
    except ValueError:
        return [cell]
    return value if isinstance(value, list) else [value]


def key(*parts: str) -> str:
    """One id for these texts and no others, within the limit on an id."""
    escaped = (part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)
    text = parts[0] if len(parts) == 1 else " | ".join(escaped)
    if len(text) <= MAX_TEXT - 100:
        return text
    return f"{text[:200]}… {sha256(text.encode()).hexdigest()[:32]}"
