"""Estimates a campaign's memory from its sizes, so that growth can be refused before it happens."""

from collections.abc import Sequence
from functools import cache

from streamagg.contract.events import MAX_CLASSES, Configure, Gold
from streamagg.engine.campaign import Engine
from streamagg.engine.kernels.state import SLOTS
from streamagg.journal.columns import AnswerColumns, PackEntry, count_events
from streamagg.journal.entries import (
    AnswerEntry,
    EventEntry,
    Spellings,
)

# Bytes, with the room that arrays keep spare.
_CAMPAIGN = 16_000
_ANSWER = 110
_NAME, _LABEL = 25, 200
_TASK, _TASK_SLOT = 130, 18
_WORKER, _WORKER_CLASS = 650, 30
_COLUMN_CLASS = 10
_SPARE = 100  # workers


def footprint(engine: Engine | None, entries: Sequence[PackEntry] = ()) -> int:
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


def _classes(engine: Engine, entries: Sequence[PackEntry]) -> int:
    """One record can add hundreds of classes, and every worker pays for each."""
    known, labels = engine.classes.labels.index, set[str | None]()
    most, is_open = len(engine.classes.names), engine.settings.classes is None
    for entry in entries:
        match entry:
            case AnswerColumns() | Spellings():
                labels.update(entry.labels)
            case AnswerEntry(label=label) | EventEntry(event=Gold(label=label)):
                labels.add(label)
            case EventEntry(event=Configure() as event) if "classes" in event.model_fields_set:
                most = max(most, len(event.classes or known))
                is_open = is_open or event.classes is None
    new = sum(label not in known for label in labels - {None}) if is_open else 0
    return min(most + new, MAX_CLASSES)
