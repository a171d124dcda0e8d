"""The journal's records, and their bytes: JSON objects with a format version."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from streamagg.core.events import Answer, Event
from streamagg.core.fields import from_microseconds, microseconds
from streamagg.core.policy import Policy
from streamagg.core.tables import Array
from streamagg.errors import FormatError

FORMAT = 1
PACK_EVENTS = 500
_PACK_BYTES = 256 << 10

Entry = Sequence[Any]
"""A valid event as (time, origin, type, ...). The greatest (time, origin) wins a conflict.

An answer goes on with task, worker, label, id and its number of unknown fields. Any other type
goes on with one object, of the fields that the event named.
"""


@dataclass(frozen=True)
class Pack:
    campaign: str
    entries: Sequence[Entry]
    sent: int | None = None  # when the earliest of its batch was produced, in epoch milliseconds
    max_campaigns: int | None = None  # in the partition; here, so that a replay needs no settings


@dataclass(frozen=True)
class Tick:
    now: float
    policy: Policy
    campaigns: Sequence[str] | None = None  # None for all; naming them bounds a record's work


@dataclass(frozen=True)
class Republish:
    """Makes every key due, say because another build takes over."""

    campaigns: Sequence[str] | None = None


@dataclass(frozen=True)
class RevisionPart:
    campaign: str
    base: int  # the last journal offset that the models saw
    part: int
    parts: int
    report: dict[str, Any]  # how it was made
    classes: list[str]
    tasks: list[str]
    posterior: Array  # [tasks, classes]


JournalRecord = Pack | Tick | Republish | RevisionPart


def origin(partition: int, offset: int) -> int:
    """One number that sorts like (partition, offset)."""
    return partition << 47 | offset


def to_entry(event: Event, default_time: int, origin: int) -> Entry:
    time = default_time if event.time is None else microseconds(event.time)
    if isinstance(event, Answer):
        unknown = len(event.model_extra or ())
        return time, origin, "answer", event.task, event.worker, event.label, event.id, unknown
    named = event.model_fields_set - {"type", "campaign", "time"}
    return time, origin, event.type, event.model_dump(include=named)


def source(origin: int) -> tuple[int, int]:
    """The partition and offset of an origin."""
    return divmod(origin, 1 << 47)


def to_fields(campaign: str, entry: Entry) -> dict[str, Any]:
    """The event of an entry, as a producer would write it."""
    time, _, kind, *rest = entry
    names = ("task", "worker", "label", "id")
    fields = dict(zip(names, rest, strict=False)) if kind == "answer" else rest[0]
    when = from_microseconds(time).isoformat()
    return {"type": kind, "campaign": campaign, "time": when, **fields}


def spellings_entry(labels: Sequence[str]) -> Entry:
    """Makes these the first spellings seen."""
    return 0, 0, "spellings", {"labels": list(labels)}


def encode_packs(campaign: str, entries: Iterable[Entry], **notes: int) -> Iterator[bytes]:
    """Encode entries, in order, as packs of bounded count and size. `notes` are `Pack` fields."""
    held: list[orjson.Fragment] = []
    size = 0
    for entry in entries:
        data = orjson.dumps(entry)
        if held and (len(held) == PACK_EVENTS or size + len(data) > _PACK_BYTES):
            yield _dump("pack", campaign=campaign, **notes, entries=held)
            held, size = [], 0
        held.append(orjson.Fragment(data))
        size += len(data)
    if held:
        yield _dump("pack", campaign=campaign, **notes, entries=held)


def encode(record: Tick | Republish | RevisionPart) -> bytes:
    match record:
        case Tick():
            return _dump("tick", **{**vars(record), "policy": record.policy._asdict()})
        case Republish():
            return _dump("republish", campaigns=record.campaigns)
        case RevisionPart():
            posterior = b64encode(record.posterior.astype("<f4").tobytes()).decode()
            return _dump("revision", **{**vars(record), "posterior": posterior})


def _dump(kind: str, **fields: Any) -> bytes:
    return orjson.dumps({"format": FORMAT, "kind": kind, **fields})


def decode(value: bytes | None) -> JournalRecord:
    """Raises `FormatError`: to skip a record that is not understood would lose answers."""
    try:
        fields = orjson.loads(value or b"")
        version, kind = fields.pop("format"), fields.pop("kind")
        if version != FORMAT:
            raise FormatError(f"journal format {version!r} needs a newer streamagg")
        if kind == "tick":
            return Tick(**{**fields, "policy": Policy(**fields["policy"])})
        if kind == "revision":
            posterior = np.frombuffer(b64decode(fields["posterior"]), "<f4")
            shape = len(fields["tasks"]), len(fields["classes"])
            return RevisionPart(**{**fields, "posterior": posterior.reshape(shape)})
        return Republish(**fields) if kind == "republish" else {"pack": Pack}[kind](**fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise FormatError(f"a journal record was not written by streamagg: {error!r}") from None
