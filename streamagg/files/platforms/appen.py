"""Appen's full report, formerly Figure Eight's and CrowdFlower's."""

from collections.abc import Sequence

from streamagg.files.platforms.export import Export
from streamagg.files.platforms.ledger import Ledger
from streamagg.files.platforms.questions import Question, choose
from streamagg.files.reading import Rows, on_line

NAME = "Appen"
_GOLD_SUFFIXES = ("_gold", "_gold_reason")


def recognises(names: Sequence[str]) -> bool:
    return {"_unit_id", "_worker_id"} <= {name.lower() for name in names}


def rows(export: Export) -> Rows:
    # By exact name, since the job's data may have an `id` beside Appen's `_id`.
    positions = {name.lower(): position for position, name in enumerate(export.table.names)}
    question = _question(export, positions)
    tasks = export.texts("_unit_id", "task")
    workers = export.texts("_worker_id", "worker")
    judgments = export.texts_at(positions.get("_id"))
    tainted = export.flags("_tainted")
    golden = export.flags("_golden") if "_golden" in positions else [True] * len(tasks)
    times = export.times("_created_at", month_first=True)
    answers = export.texts_at(positions.get(question.name.lower()), "label")
    truths = export.texts_at(positions.get(f"{question.name.lower()}_gold"))

    ledger = Ledger(NAME, question, export.reading)
    for row, line in enumerate(export.table.lines):
        task = tasks[row]
        worker = workers[row]
        time = times[row]
        answer_id = f"appen:{judgments[row] or ledger.make_id(worker, task, time)}"
        accepted = truths[row].splitlines() if golden[row] else []
        with on_line(line):
            if accepted and question.choice:
                ledger.gold(line, task, question.label(accepted), time)
            else:
                for truth in accepted:
                    ledger.gold(line, task, question.label([truth]), time)
            if tainted[row]:
                ledger.reject(line, answer_id, "tainted")
            else:
                label = question.label(answers[row].splitlines())
                ledger.answer(line, task=task, worker=worker, label=label, id=answer_id, time=time)
    return ledger.close()


def _question(export: Export, positions: dict[str, int]) -> Question:
    """Answers and the job's data are not marked apart, but only a question has a gold column."""
    names = [name for name in export.table.names if name and not name.startswith("_")]
    names = [name for name in names if not name.lower().endswith(_GOLD_SUFFIXES)]
    units = export.texts_at(positions.get("_unit_id"))
    if with_gold := [name for name in names if f"{name.lower()}_gold" in positions]:
        likely = [name for name in names if name in with_gold or export.varies(name, units)]
    else:
        likely = [name for name in names if export.may_be_question(name, units)]
    return choose(export.reading.question, likely or names, names)
