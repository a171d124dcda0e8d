"""Estimates a campaign's memory from its sizes, so that growth can be refused before it happens."""

from collections.abc import Sequence
from functools import cache

from streamagg.contract.events import MAX_CLASSES
from streamagg.engine.campaign import Engine
from streamagg.engine.kernels.state import SLOTS
from streamagg.journal.answers import Answers, Entry
from streamagg.journal.records import count_events

# Bytes, with the room that arrays keep spare.
_CAMPAIGN = 16_000
_ANSWER = 110
_NAME, _LABEL = 25, 200
_TASK, _TASK_SLOT = 130, 18
_WORKER, _WORKER_CLASS = 650, 30
_COLUMN_CLASS = 10
_SPARE = 100  # workers


def footprint(engine: Engine | None, entries: Sequence[Entry | Answers] = ()) -> int:
    """Roughly the bytes that the campaign holds, or might hold after `entries`."""
    engine = engine or _empty()
    graph, more, classes = engine.graph, count_events(entries), _classes(engine, entries)
    names = (graph.tasks, graph.workers, graph.ids)
    return (
        _CAMPAIGN
        + sum(len(table) * _NAME + table.text_bytes for table in names)
        + len(engine.classes.labels) * _LABEL
        + engine.classes.labels.characters
        + (len(graph.rows) + more) * _ANSWER
        + (len(graph.tasks) + more) * (_TASK + _TASK_SLOT * min(classes, SLOTS + 1))
        + len(graph.workers) * _WORKER
        + (len(graph.workers) + max(more, min(len(graph.rows), _SPARE))) * _WORKER_CLASS * classes
        + (int(engine.online.totals["columns"]) + more) * _COLUMN_CLASS * classes
    )


@cache
def _empty() -> Engine:
    """Not made at import, which would load a kernel."""
    return Engine("")


def _classes(engine: Engine, entries: Sequence[Entry | Answers]) -> int:
    """One record can add hundreds of classes, and every worker pays for each."""
    known, labels = engine.classes.labels.index, set()
    most, is_open = len(engine.classes.names), engine.settings.classes is None
    for entry in entries:
        if isinstance(entry, Answers):
            labels.update(entry.labels)
        elif entry[2] == "answer":
            labels.add(entry[5])
        else:
            kind, fields = entry[2:]
            labels.update(fields.get("labels", [fields.get("label")]))
            if kind == "configure" and "classes" in fields:
                most = max(most, len(fields["classes"] or known))
                is_open = is_open or fields["classes"] is None
    new = sum(label not in known for label in labels - {None}) if is_open else 0
    return min(most + new, MAX_CLASSES)
