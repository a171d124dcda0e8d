"""Zooniverse's classifications. Its task is our question, and its subject is our task."""

from collections.abc import Iterator, Sequence
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.files.platforms.export import Export, Ledger, has_all, on_line, parsed
from streamagg.files.platforms.questions import choose
from streamagg.files.reading import Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns

NAME = "Zooniverse"
_CHOICE_KEYS = ("choice", "label", "value")  # of a survey, and of a dropdown


def recognises(names: Sequence[str]) -> bool:
    return has_all(names, "classification_id", "annotations", "subject_ids")


def rows(table: Table, columns: Columns, reading: Reading) -> Rows:
    export = Export(table, columns, reading)
    workflows = export.texts("workflow_id")
    # Every workflow has its own T0.
    qualified = len(set(workflows)) > 1 or ":" in (reading.question or "").partition("=")[0]
    answers = []
    for line, workflow, cell in zip(table.lines, workflows, export.raw("annotations"), strict=True):
        with on_line(line):
            pairs = _answers(parsed(cell, "annotations"))
            answers.append({f"{workflow}:{k}" if qualified else k: value for k, value in pairs})
    question = choose(reading.question, dict.fromkeys(name for own in answers for name in own))
    ledger = Ledger(NAME, question, reading)
    for line, task, worker, number, time, golden, own in zip(
        table.lines,
        export.texts("subject_ids", "task"),
        _workers(export),
        export.texts("classification_id"),
        export.times("created_at"),
        export.flags("gold_standard"),
        answers,
        strict=True,
    ):
        if question.name not in own:
            ledger.count("not asked this question")
            continue
        with on_line(line):
            if not number:
                raise InputError("classification_id is blank; download the export again")
            label = question.label(own[question.name])
        answer_id = f"zooniverse:{number}"
        ledger.answer(line, task=task, worker=worker, label=label, id=answer_id, time=time)
        if golden:
            ledger.gold(line, task, label, time)
    return ledger.close()


def _workers(export: Export) -> list[str]:
    if "worker" in export.columns.named or export.table.find("user_name") is None:
        return export.texts("user_id", "worker")
    # A visitor's name is made from their address, which a whole school may share.
    names = export.texts("user_name")
    known = export.raw("user_id") if export.table.find("user_id") is not None else names
    pairs = zip(names, known, strict=True)
    return [name if user and not name.startswith("not-logged-in-") else "" for name, user in pairs]


def _answers(annotations: Any) -> Iterator[tuple[str, list[Any] | None]]:
    if not isinstance(annotations, list) or not all(map(_is_annotation, annotations)):
        raise InputError("annotations is not a list of tasks and values; download the export again")
    for annotation in annotations:
        value = annotation.get("value")
        items = value if isinstance(value, list) else [value]
        if items and all(map(_is_annotation, items)):  # a combo task holds others
            yield from _answers(items)
        else:
            yield str(annotation["task"]), None if value is None else [*map(_choice, items)]


def _is_annotation(item: object) -> bool:
    return isinstance(item, dict) and "task" in item


def _choice(item: Any) -> Any:
    if isinstance(item, dict) and "tool" not in item:
        return next((item[key] for key in _CHOICE_KEYS if key in item), item)
    return item
