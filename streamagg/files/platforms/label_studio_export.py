"""Label Studio's exports: JSON, and the flat CSV, TSV and JSON-MIN."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.files.cells import texts
from streamagg.files.platforms import label_studio
from streamagg.files.platforms.export import Export, Ledger, has_all, listed, on_line
from streamagg.files.platforms.questions import choose
from streamagg.files.reading import Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns, plain

NAME = "Label Studio"
_OWN = {"id", "annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement"}

_Tasks = Sequence[tuple[int, Mapping[str, Any]]]


def holds_tasks(items: _Tasks) -> bool:
    def is_task(item: Mapping[str, Any]) -> bool:
        return "id" in item and "task" not in item and isinstance(item.get("annotations"), list)

    return any(is_task(item) for _, item in items)


def task_rows(tasks: _Tasks, reading: Reading) -> Rows:
    """Predictions and drafts are not answers. A task may be listed twice."""
    if reading.columns and Columns.of_answers(reading.columns).named:
        raise InputError("--columns does not apply to Label Studio's JSON; see --question")
    annotations, bare = [], 0
    classes: dict[str, None] = {}
    others: dict[str, None] = {}
    for line, task in tasks:
        with on_line(line):
            own = task.get("annotations")
            if not isinstance(own, list) or not all(isinstance(a, dict) for a in own):
                raise InputError("annotations is not a list of objects; export the project as JSON")
            bare += not own
            for annotation in own:
                annotations.append((line, task.get("id"), annotation))
                if not annotation.get("was_cancelled"):
                    whole, rest = label_studio.questions(annotation)
                    classes |= dict.fromkeys(whole)
                    others |= dict.fromkeys(rest)
    question = choose(reading.question, classes, others)
    ledger = Ledger(NAME, question, reading)
    seen = set()
    for line, task_id, annotation in annotations:
        with on_line(line):
            answer, *gold = label_studio.fields_of(annotation, task_id, question)
        if repr(answer) in seen:
            ledger.count("listed twice")
            continue
        seen.add(repr(answer))
        ledger.answer(line, **answer)
        if annotation.get("was_cancelled"):
            ledger.count("cancelled")
        if gold:
            ledger.gold(line, task_id, answer["label"], answer["time"])
    if bare:
        reading.note(f"tasks with no annotation: {bare:,}")
    return ledger.close()


def recognises(names: Sequence[str]) -> bool:
    return has_all(names, "id", "annotation_id", "annotator", "lead_time")


def rows(table: Table, columns: Columns, reading: Reading) -> Rows:
    export = Export(table, columns, reading)
    # Answers and the task's data are not marked apart.
    rest = [name for name in table.names if name and plain(name) not in _OWN]
    asked = export.possible_questions(rest, export.raw("id"))
    question = choose(reading.question, asked or rest, rest)
    ledger = Ledger(NAME, question, reading)
    for line, task, worker, number, time, cell in zip(
        table.lines,
        export.texts("id", "task"),
        export.texts("annotator", "worker"),
        export.texts("annotation_id"),
        export.times("updated_at", "created_at"),
        texts(table, table.names.index(question.name) if rest else None, reading, "label"),
        strict=True,
    ):
        if not number:
            ledger.count("with no annotation")
            continue
        with on_line(line):
            label, answer_id = question.label(_choices(cell)), label_studio.answer_id(number)
        ledger.answer(line, task=task, worker=worker, label=label, id=answer_id, time=time)
    return ledger.close()


def _choices(cell: str) -> list[Any]:
    values = listed(cell)
    if not all(isinstance(value, dict) for value in values):
        return values
    results = [{"from_name": "this column", "value": value} for value in values]
    return label_studio.choices({"result": results}, "this column")
