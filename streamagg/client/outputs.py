"""Reads a deployment's current outputs, as `streamagg export` does."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

import orjson

from streamagg.files.reading import Track
from streamagg.log.protocol import Log, Record
from streamagg.log.topics import require_named

Table = dict[tuple[str, ...], dict[str, Any]]


def update(table: Table, records: Iterable[Record]) -> None:
    """Fold records of an output topic into the latest value of each key."""
    for record in records:
        key = tuple(orjson.loads(record.key or b"[]"))
        if record.value is None:
            table.pop(key, None)
        else:
            table[key] = orjson.loads(record.value)


def current(log: Log, topic: str, track: Track | None = None) -> Table:
    """The latest committed value of each key of an output topic.

    Blocks while it reads the whole topic. Raises `InputError` if there is no such topic.
    """
    require_named(log, topic)
    table: Table = {}
    with closing(log.reader(topic)) as reader:
        records: Iterable[Record] = reader.drain()
        if track:
            # Compaction and transactions leave gaps, so the bar may end early.
            at_most = sum(bounds.end - bounds.start for bounds in log.bounds(topic).values())
            records = track(records, f"Reading {topic}", at_most)
        update(table, records)
    return table
