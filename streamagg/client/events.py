"""Sending events to a deployment, and reading its current outputs."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from streamagg.contract.events import Answer, Ban, Event, Gold, Retract, Unban
from streamagg.contract.outputs import output_key
from streamagg.contract.topics import SPELLINGS_HEADER
from streamagg.files.reading import Track
from streamagg.files.whole import usual_spellings
from streamagg.log.protocol import Headers, Log, Message, Record
from streamagg.log.topics import Topics, require_named

Table = dict[tuple[str, ...], dict[str, Any]]

_TICK = timedelta(milliseconds=1)  # of a record's timestamp
_LAST = datetime.max.replace(tzinfo=UTC) - _TICK


def send(
    log: Log,
    topics: Topics,
    events: Sequence[Event],
    rate: float | None = None,
    advance: Callable[[], None] = lambda: None,
) -> None:
    """Produce events in order, `rate` a second at most, and block until all are durable."""
    writer, started = log.writer(), time.monotonic()
    try:
        for sent, message in enumerate(_messages(topics, events)):
            if rate and (early := started + sent / rate - time.monotonic()) > 0:
                time.sleep(early)
            writer.send(message)
            advance()
        writer.flush()
    finally:
        writer.close()


def _messages(topics: Topics, events: Sequence[Event]) -> Iterator[Message]:
    campaigns = defaultdict(list)
    for event in events:
        campaigns[event.campaign].append(event)
    spellings = {name: usual_spellings(own) for name, own in campaigns.items()}
    # Untimed events follow timed ones. Their record's timestamp sees to that, unless a rival's
    # time is still to come. No other is dated ahead, for it would outrank later corrections.
    now, after = datetime.now(UTC), dict[object, datetime]()
    for event in events:
        if event.time and event.time > now - _TICK:
            rivals, later = _rivals(event), min(event.time, _LAST) + _TICK
            after[rivals] = max(after.get(rivals, later), later)
    for event in events:
        fields = fields_of(event)
        if after and not event.time and (untimed := after.get(_rivals(event))):
            fields["time"] = untimed.isoformat()
        headers: Headers = ()
        if usual := spellings.pop(event.campaign, None):
            headers = [(SPELLINGS_HEADER, orjson.dumps(usual))]
        yield event_message(topics, event.campaign, encode(fields), headers)


def fields_of(event: Event) -> dict[str, Any]:
    """Only those that it names, since a null would reset a setting."""
    return {**event.model_dump(mode="json", exclude_unset=True), "type": event.type}


def encode(fields: object) -> bytes:
    # Not orjson, which refuses an id past 64 bits.
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()


def event_message(topics: Topics, campaign: str, value: bytes, headers: Headers = ()) -> Message:
    """One key for a campaign keeps its events in order."""
    return Message(topics.answers, output_key(campaign), value, headers=headers)


def _rivals(event: Event) -> tuple[str, str, str | None]:
    """The same for events that can overrule one another."""
    match event:
        case Answer() | Retract():
            return event.campaign, "votes", event.task
        case Gold():
            return event.campaign, "gold", event.task
        case Ban() | Unban():
            return event.campaign, "ban", event.worker
    return event.campaign, event.type, None


def update(table: Table, records: Iterable[Record]) -> None:
    """Fold records of an output topic into the latest value of each key."""
    for record in records:
        key = tuple(orjson.loads(record.key or b"[]"))
        if record.value is None:
            table.pop(key, None)
        else:
            table[key] = orjson.loads(record.value)


def current(log: Log, topic: str, track: Track | None = None) -> Table:
    """The latest committed value of each key of an output topic."""
    require_named(log, topic)
    table: Table = {}
    reader = log.reader(topic)
    try:
        records: Iterable[Record] = reader.drain()
        if track:
            # Compaction and transactions leave gaps, so the bar may end early.
            most = sum(end - start for start, end in log.bounds(topic).values())
            records = track(records, f"Reading {topic}", most)
        update(table, records)
    finally:
        reader.close()
    return table
