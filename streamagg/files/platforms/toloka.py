"""Toloka's results, as TSV."""

from collections.abc import Sequence

from streamagg.contract.errors import InputError
from streamagg.files.cells import texts
from streamagg.files.platforms.export import Export, Ledger, key, listed, on_line
from streamagg.files.platforms.questions import choose
from streamagg.files.reading import Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns

NAME = "Toloka"
_COUNTED = ("", "approved", "accepted", "submitted")
_UNFINISHED = ("active", "expired", "skipped")


def recognises(names: Sequence[str]) -> bool:
    prefixes = {name.lower().partition(":")[0] for name in names if ":" in name}
    return "output" in prefixes and bool(prefixes & {"input", "assignment"})


def rows(table: Table, columns: Columns, reading: Reading) -> Rows:
    export = Export(table, columns, reading)
    outputs = export.prefixed("output:")
    question = choose(reading.question, outputs)
    ledger = Ledger(NAME, question, reading)
    if table.find("ASSIGNMENT:worker_id") is None and "worker" not in columns.named:
        raise InputError(
            "there is no ASSIGNMENT:worker_id; download the results with worker ids, "
            "or give --columns worker= for anonymous votes"
        )
    for line, task, worker, assignment, status, time, answer, golden in zip(
        table.lines,
        _tasks(export),
        export.texts("ASSIGNMENT:worker_id", "worker"),
        export.texts("ASSIGNMENT:assignment_id"),
        map(str.lower, export.raw("ASSIGNMENT:status")),
        export.times("ASSIGNMENT:submitted", "ASSIGNMENT:started"),
        texts(table, outputs[question.name], reading, "label"),
        texts(table, export.prefixed("golden:").get(question.name), reading),
        strict=True,
    ):
        if not (task or worker or assignment or answer):
            ledger.count("with no task or answer")
            continue
        # An id may be on many tasks, and an assignment is rejected as a whole.
        answer_id = f"toloka:{assignment or ledger.made_id(worker, task, time)}"
        with on_line(line):
            if golden:
                ledger.gold(line, task, question.label(listed(golden)), time)
            if status == "rejected":
                ledger.reject(line, answer_id, "rejected")
            elif status in _UNFINISHED:
                ledger.count(status)
            elif status in _COUNTED:
                label = question.label(listed(answer))
                ledger.answer(line, task=task, worker=worker, label=label, id=answer_id, time=time)
            else:
                raise InputError(
                    f"the status {status!r:.40} is unknown; write APPROVED or REJECTED"
                )
    return ledger.close()


def _tasks(export: Export) -> list[str]:
    table = export.table
    if "task" in export.columns.named or table.find("ASSIGNMENT:task_id") is not None:
        return export.texts("ASSIGNMENT:task_id", "task")
    inputs = sorted((name.lower(), i) for name, i in export.prefixed("input:").items())
    if not inputs:
        raise InputError("there is no INPUT column to tell tasks by; give --columns task=NAME")
    cells = zip(*(texts(table, i, export.reading) for _, i in inputs), strict=True)
    return [key(*parts) if any(parts) else "" for parts in cells]
