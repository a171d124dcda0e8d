"""Estimates a campaign's memory from its sizes, so that growth can be refused before it happens."""

from collections.abc import Sequence

from streamagg.core.engine import Engine
from streamagg.core.events import MAX_CLASSES
from streamagg.core.journal import Entry

# Bytes, with the room that arrays and dictionaries keep spare.
_CAMPAIGN = 16_000
_ANSWER = 140
_NAME = 130
_TASK, _TASK_CLASS = 130, 21
_WORKER, _WORKER_CLASS = 750, 18
_COLUMN_CLASS = 12  # a worker has a column for each label that they have given
_EMPTY = Engine("")


def footprint(engine: Engine | None, entries: Sequence[Entry] = ()) -> int:
    """Roughly the bytes that the campaign holds, or might hold after `entries`."""
    engine = engine or _EMPTY
    graph, more = engine.graph, len(entries)
    names = (graph.tasks, graph.workers, graph.ids, engine.classes.labels)
    classes = _classes(engine, entries)
    return (
        _CAMPAIGN
        + sum(len(table) * _NAME + table.characters for table in names)
        + (len(graph.rows) + more) * _ANSWER
        + (len(graph.tasks) + more) * (_TASK + _TASK_CLASS * classes)
        + len(graph.workers) * (_WORKER + _WORKER_CLASS * classes)
        + (int(engine.online.totals["columns"]) + more) * _COLUMN_CLASS * classes
    )


def _classes(engine: Engine, entries: Sequence[Entry]) -> int:
    """One record can add hundreds of classes, and every task pays for each."""
    now, known = len(engine.classes.names), engine.classes.labels.index
    labels = {entry[5] for entry in entries if entry[2] == "answer"}
    most, is_open = now, engine.settings.classes is None
    for _, _, kind, fields in (entry for entry in entries if entry[2] != "answer"):
        labels.update(fields.get("labels", [fields.get("label")]))
        if kind == "configure" and "classes" in fields:
            most = max(most, len(fields["classes"] or known))
            is_open = is_open or fields["classes"] is None
    new = sum(label not in known for label in labels - {None}) if is_open else 0
    return min(most + new, MAX_CLASSES)
