"""Label Studio's flat exports: CSV, TSV and JSON-MIN."""

from collections.abc import Sequence
from typing import Any

from streamagg.files.formats.table import plain
from streamagg.files.platforms import label_studio
from streamagg.files.platforms.export import Export, cell_choices, has_all
from streamagg.files.platforms.label_studio_config import Controls
from streamagg.files.platforms.ledger import Ledger
from streamagg.files.platforms.questions import choose
from streamagg.files.reading import Rows, on_line

NAME = "Label Studio"
_METADATA = {"id", "annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement"}


def recognises(names: Sequence[str]) -> bool:
    return has_all(names, "id", "annotation_id", "annotator", "lead_time")


def rows(export: Export) -> Rows:
    # Answers and the task's data are not marked apart.
    header = export.table.names
    names = [name for name in header if name and plain(name) not in _METADATA]
    task_ids = export.raw("id")
    likely = [name for name in names if export.may_be_question(name, task_ids)]
    question = choose(export.reading.question, likely or names, names)
    tasks = export.texts("id", "task")
    workers = export.texts("annotator", "worker")
    annotation_ids = export.texts("annotation_id")
    times = export.times("updated_at", "created_at")
    answers = export.texts_at(header.index(question.name) if names else None, "label")

    others = [] if export.columns.content else [name for name in names if name != question.name]
    data = {name: export.raw(name) for name in others if _is_data(export, name, likely)}

    ledger = Ledger(NAME, question, export.reading)
    for row, line in enumerate(export.table.lines):
        if row == 0 or tasks[row] != tasks[row - 1]:
            task = {"id": tasks[row], "data": {name: cells[row] for name, cells in data.items()}}
            ledger.task(line, label_studio.task_fields(task, Controls()))
        if not annotation_ids[row]:
            ledger.count("with no annotation")
            continue
        with on_line(line):
            label = question.label(_choices(answers[row]))
            answer_id = label_studio.answer_id(annotation_ids[row])
        ledger.answer(
            line, task=tasks[row], worker=workers[row], label=label, id=answer_id, time=times[row]
        )
    return ledger.close()


def _is_data(export: Export, name: str, likely_questions: Sequence[str]) -> bool:
    """Only a column that cannot be an answer, since an auditor must not see the crowd's."""
    if name not in likely_questions:
        return True
    cells = zip(export.raw(name), export.raw("annotation_id"), strict=True)
    needs_no_annotation = any(cell and not annotation for cell, annotation in cells)
    return needs_no_annotation or (name == "text" and not export.varies(name, export.raw("id")))


def _choices(cell: str) -> list[Any]:
    values = cell_choices(cell)
    if not label_studio.is_list_of_objects(values):
        return values
    return label_studio.choices("this column", values)
