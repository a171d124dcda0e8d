"""Toloka's results, as TSV."""

from collections.abc import Sequence

from streamagg.contract.errors import InputError
from streamagg.files.platforms.export import Export, cell_choices
from streamagg.files.platforms.ledger import Ledger, joined_key
from streamagg.files.platforms.questions import choose
from streamagg.files.reading import Rows, on_line

NAME = "Toloka"
_COUNTED = ("", "approved", "accepted", "submitted")
_UNFINISHED = ("active", "expired", "skipped")


def recognises(names: Sequence[str]) -> bool:
    prefixes = {name.lower().partition(":")[0] for name in names if ":" in name}
    return "output" in prefixes and bool(prefixes & {"input", "assignment"})


def rows(export: Export) -> Rows:
    outputs = export.prefixed("output:")
    question = choose(export.reading.question, outputs)
    if not export.has("ASSIGNMENT:worker_id") and "worker" not in export.columns.named:
        raise InputError(
            "there is no ASSIGNMENT:worker_id; download the results with worker ids, "
            "or give --columns worker= for anonymous votes"
        )
    tasks = _tasks(export)
    workers = export.texts("ASSIGNMENT:worker_id", "worker")
    assignments = export.texts("ASSIGNMENT:assignment_id")
    statuses = export.raw("ASSIGNMENT:status")
    times = export.times("ASSIGNMENT:submitted", "ASSIGNMENT:started")
    answers = export.texts_at(outputs[question.name], "label")
    truths = export.texts_at(export.prefixed("golden:").get(question.name))

    ledger = Ledger(NAME, question, export.reading)
    for row, line in enumerate(export.table.lines):
        task = tasks[row]
        worker = workers[row]
        time = times[row]
        status = statuses[row].lower()
        if not (task or worker or assignments[row] or answers[row]):
            ledger.count("with no task or answer")
            continue
        # An id may be on many tasks, and an assignment is rejected as a whole.
        answer_id = f"toloka:{assignments[row] or ledger.make_id(worker, task, time)}"
        with on_line(line):
            if truths[row]:
                ledger.gold(line, task, question.label(cell_choices(truths[row])), time)
            if status == "rejected":
                ledger.reject(line, answer_id, "rejected")
            elif status in _UNFINISHED:
                ledger.count(status)
            elif status in _COUNTED:
                label = question.label(cell_choices(answers[row]))
                ledger.answer(line, task=task, worker=worker, label=label, id=answer_id, time=time)
            else:
                raise InputError(
                    f"the status {status!r:.40} is unknown; write APPROVED or REJECTED"
                )
    return ledger.close()


def _tasks(export: Export) -> list[str]:
    if "task" in export.columns.named or export.has("ASSIGNMENT:task_id"):
        return export.texts("ASSIGNMENT:task_id", "task")
    inputs = export.prefixed("input:")
    if not inputs:
        raise InputError("there is no INPUT column to tell tasks by; give --columns task=NAME")
    # By name, so that a task keeps its id when the columns are moved.
    columns = [export.texts_at(inputs[name]) for name in sorted(inputs, key=str.lower)]
    return [joined_key(*parts) if any(parts) else "" for parts in zip(*columns, strict=True)]
