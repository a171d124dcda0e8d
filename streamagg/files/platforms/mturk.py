"""The results of a batch on Amazon Mechanical Turk."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.contract.fields import fold
from streamagg.files.cells import texts
from streamagg.files.platforms.export import Export, Ledger, has_all, listed, on_line, parsed
from streamagg.files.platforms.questions import choose
from streamagg.files.reading import Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns, plain, quoted

NAME = "MTurk"
_NUMBERED = re.compile(r"(\D*?)[-_ ]?(\d{1,6})(\D*)")
_TICKS = {"true": True, "false": False}

_Slots = dict[str, dict[int, str]]
"""By name without its number, the full name for each number."""


def recognises(names: Sequence[str]) -> bool:
    answered = any(name.lower().startswith("answer.") for name in names)
    return answered and has_all(names, "HITId", "WorkerId")


def shortest_row(names: Sequence[str]) -> int:
    """MTurk leaves off a row's last cells, such as Approve and Reject. No other table may."""
    if not recognises(names):
        return len(names)
    return next(i for i, name in enumerate(names) if name.lower().startswith("answer.")) + 1


def rows(table: Table, columns: Columns, reading: Reading) -> Rows:
    export = Export(table, columns, reading)
    answers = _answers(export)
    names = list(dict.fromkeys(name for own in answers for name in own))
    inputs = _numbered(export.prefixed("input."))
    # Numbered answers are about several tasks only if the inputs are numbered alike.
    series = {
        stem: slots
        for stem, slots in _numbered(names).items()
        if any(slots.keys() <= own.keys() for own in inputs.values() if len(own) > 1)
    }
    members = {name for slots in series.values() for name in slots.values()}
    question = choose(reading.question, [*series, *(n for n in names if n not in members)], members)
    slots: dict[int | None, str] = {None: question.name}
    if question.name in series:
        slots = dict(sorted(series[question.name].items()))
    tasks = {number: _tasks(export, number, inputs) for number in slots}

    hits = export.raw("HITId")
    given: dict[str, set[str]] = defaultdict(set)
    ledger = Ledger(NAME, question, reading)
    for row, (line, worker, assignment, status, marked, time, own) in enumerate(
        zip(
            table.lines,
            export.texts("WorkerId", "worker"),
            export.texts("AssignmentId"),
            map(str.lower, export.raw("AssignmentStatus")),
            export.raw("Reject"),
            export.times("SubmitTime"),
            answers,
            strict=True,
        )
    ):
        answer_id = f"mturk:{assignment or ledger.made_id(worker, hits[row], time)}"
        if status == "rejected" or (marked and status != "approved"):
            ledger.reject(line, answer_id, "rejected")
            continue
        with on_line(line):
            if status not in ("", "submitted", "approved"):
                raise InputError(
                    f"the status {status!r:.40} is unknown; write Approved or Rejected"
                )
            for number, name in slots.items():
                task, label = tasks[number][row], question.label(_choices(own.get(name)))
                if number is not None and not task:
                    ledger.count("for a blank input")
                    continue
                if label:
                    given[name].add(fold(label))
                ledger.answer(line, task=task, worker=worker, label=label, id=answer_id, time=time)
    if None not in slots:
        if reading.question is None:
            _refuse_disjoint(question.name, given)
        reading.note(
            f"each row is split into a task for each of {quoted(slots.values())}; "
            "if they are questions about one task, pick one with --question"
        )
    return ledger.close()


def _refuse_disjoint(series: str, given: dict[str, set[str]]) -> None:
    """Tasks of one kind draw on the same labels."""
    spread = Counter(label for own in given.values() for label in own)
    for name, own in given.items():
        if len(given) > 1 and all(spread[label] == 1 for label in own):
            raise InputError(
                f"{name!r:.60} shares no label with the other numbered answers, so they may be "
                f"different questions; pick one with --question: {quoted(given)}; "
                f"or give --question {series!r:.60} if they are one question about several tasks"
            )


def _tasks(export: Export, number: int | None, inputs: _Slots) -> list[str]:
    """A HIT's id, and the task's number within it. Blank where the HIT was not filled."""
    if number is None:
        return export.texts("HITId", "task")
    named = export.columns.named.get("task", ())
    for stem, slots in inputs.items():
        if number in slots and any(name.lower() == f"input.{stem.lower()}" for name in named):
            return export.texts(f"Input.{slots[number]}")
    own = [export.raw(f"Input.{slots[number]}") for slots in inputs.values() if number in slots]
    hits = zip(export.texts("HITId", "task"), *own, strict=True)
    return [f"{hit}:{number}" if hit and any(cells) else "" for hit, *cells in hits]


def _numbered(names: Iterable[str]) -> _Slots:
    slots: _Slots = defaultdict(dict)
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            slots[(match[1] + match[3]).strip("-_ ") or "#"][int(match[2])] = name
    return slots


def _answers(export: Export) -> list[dict[str, Any]]:
    """Each row's answers in the shape of taskAnswers, which the columns are a flat form of."""
    table = export.table
    answers: list[dict[str, Any]] = [{} for _ in table.rows]
    for column, i in export.prefixed("answer.").items():
        name, _, part = column.partition(".")
        cells = texts(table, i, export.reading)
        for line, own, cell in zip(table.lines, answers, cells, strict=True):
            if plain(name) == "taskanswers":
                with on_line(line):
                    own.update(_form(parsed(cell or "[]", "Answer.taskAnswers")))
            elif not part:
                own[name] = [] if cell == "{}" else _several(cell)
            elif isinstance(parts := own.setdefault(name, {}), dict):
                named = part.lower() in ("label", "labels")
                parts[part] = cell.split("|") if named else _TICKS.get(cell.lower(), cell or False)
    return answers


def _several(cell: str) -> list[Any]:
    values = listed(cell)
    return cell.split("|") if values == [cell] else values


def _form(value: Any) -> dict[str, Any]:
    forms = value if isinstance(value, list) else [value]
    if len(forms) > 1 or not all(isinstance(form, dict) for form in forms):
        raise InputError("Answer.taskAnswers is not a list of one object; download the batch again")
    return forms[0] if forms else {}


def _choices(value: Any) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if [name.lower() for name in value] in (["label"], ["labels"], ["on"]):
        return _choices(*value.values())
    if all(isinstance(ticked, bool) for ticked in value.values()):
        return [name for name, ticked in value.items() if ticked]
    return [value]
