"""Appends records to the embedded log's tables, and reads them back."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from streamagg.log.protocol import Headers, LogError, Message, Record

FETCH_BYTES = 16 << 20


class Topic(NamedTuple):
    id: int
    name: str
    identity: str
    partitions: int
    compacted: bool


class Entry(NamedTuple):
    message: Message
    partition: int
    timestamp: int


def find_topic(connection: sqlite3.Connection, name: str) -> Topic | None:
    query = "SELECT id, name, identity, partitions, compacted FROM topics WHERE name = ?"
    row = connection.execute(query, (name,)).fetchone()
    return Topic(*row) if row else None


def end_offsets(connection: sqlite3.Connection, topic: Topic) -> dict[int, int]:
    return dict(connection.execute("SELECT part, next FROM ends WHERE topic = ?", (topic.id,)))


def append(connection: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    """Call inside a transaction."""
    topics: dict[str, tuple[Topic, dict[int, int]]] = {}
    moved: dict[tuple[int, int], int] = {}
    rows = []
    for (name, key, value, _, headers), partition, timestamp in entries:
        if name not in topics:
            if (found := find_topic(connection, name)) is None:
                raise LogError(f"Topic {name} does not exist.")
            topics[name] = found, end_offsets(connection, found)
        topic, ends = topics[name]
        if topic.compacted and key is None:
            raise LogError(f"Topic {name} is compacted, so its messages need a key.")
        offset = ends[partition]
        ends[partition] = moved[topic.id, partition] = offset + 1
        packed = _pack(headers) if headers else None
        rows.append((topic.id, partition, offset, timestamp, topic.compacted, key, packed, value))
    connection.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    connection.executemany(
        "UPDATE ends SET next = ? WHERE topic = ? AND part = ?",
        [(end, *place) for place, end in moved.items()],
    )


def fetch(
    connection: sqlite3.Connection, topic: Topic, positions: dict[int, int], limit: int
) -> list[Record]:
    """Read on from `positions`, and advance them."""
    ends = end_offsets(connection, topic)
    records: list[Record] = []
    size = 0
    for partition in [p for p, position in positions.items() if position < ends[p]]:
        rows = connection.execute(
            """SELECT position, timestamp, key, value, headers FROM records
            WHERE topic = ? AND part = ? AND position >= ? ORDER BY position""",
            (topic.id, partition, positions[partition]),
        )
        # Moving it to the back keeps a busy partition from starving the others.
        positions[partition] = positions.pop(partition)
        with closing(rows):
            for offset, timestamp, key, value, packed in rows:
                headers = _unpack(packed) if packed else ()
                records.append(Record(partition, offset, timestamp, key, value, headers))
                positions[partition] = offset + 1
                size += len(value or b"")
                if len(records) >= limit or size >= FETCH_BYTES:
                    return records
    return records


def _pack(headers: Headers) -> str:
    return json.dumps([(name, None if raw is None else raw.hex()) for name, raw in headers])


def _unpack(packed: str) -> Headers:
    pairs = json.loads(packed)
    return tuple((name, None if text is None else bytes.fromhex(text)) for name, text in pairs)
