"""Appen's full report, formerly Figure Eight's and CrowdFlower's."""

from collections.abc import Sequence

from streamagg.files.cells import texts
from streamagg.files.platforms.export import Export, Ledger, on_line
from streamagg.files.platforms.questions import choose
from streamagg.files.reading import Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns

NAME = "Appen"
_OF_GOLD = ("_gold", "_gold_reason")


def recognises(names: Sequence[str]) -> bool:
    return {"_unit_id", "_worker_id"} <= {name.lower() for name in names}


def rows(table: Table, columns: Columns, reading: Reading) -> Rows:
    export = Export(table, columns, reading)
    names = {name.lower(): i for i, name in enumerate(table.names)}

    def own(name: str) -> list[str]:
        # By its exact name, since the job's data may have an `id` beside Appen's `_id`.
        return texts(table, names.get(name), reading)

    # Answers and the job's data are not marked apart, but only a question has a gold column.
    rest = [n for n in table.names if n[:1] not in "_" and not n.lower().endswith(_OF_GOLD)]
    units = own("_unit_id")
    if golden_ones := [name for name in rest if f"{name.lower()}_gold" in names]:
        varying = export.varying(rest, units)
        asked = [name for name in rest if name in varying or name in golden_ones]
    else:
        asked = export.possible_questions(rest, units)
    question = choose(reading.question, asked or rest, rest)
    ledger = Ledger(NAME, question, reading)
    for line, task, worker, judgment, tainted, golden, time, answer, truth in zip(
        table.lines,
        export.texts("_unit_id", "task"),
        export.texts("_worker_id", "worker"),
        own("_id"),
        export.flags("_tainted"),
        export.flags("_golden") if "_golden" in names else [True] * len(table.rows),
        export.times("_created_at", month_first=True),
        texts(table, names.get(question.name.lower()), reading, "label"),
        own(f"{question.name.lower()}_gold"),
        strict=True,
    ):
        answer_id = f"appen:{judgment or ledger.made_id(worker, task, time)}"
        with on_line(line):
            if golden and truth and question.choice:
                ledger.gold(line, task, question.label(truth.splitlines()), time)
            elif golden:
                for accepted in truth.splitlines():
                    ledger.gold(line, task, question.label([accepted]), time)
            if tainted:
                ledger.reject(line, answer_id, "tainted")
            else:
                label = question.label(answer.splitlines())
                ledger.answer(line, task=task, worker=worker, label=label, id=answer_id, time=time)
    return ledger.close()
