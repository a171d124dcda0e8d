"""The journal's records, and their bytes: JSON objects with a format version."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from streamagg.contract.errors import FormatError
from streamagg.contract.events import Answer, Event, parse_json, plain_answer, to_event
from streamagg.contract.fields import from_microseconds, microseconds
from streamagg.contract.outputs import to_json
from streamagg.journal.answers import Answers, Entry, in_columns
from streamagg.journal.arrays import Array
from streamagg.journal.policy import Policy

FORMAT = 1
PACK_EVENTS = 500
_PACK_BYTES = 256 << 10
_COLUMNS_FROM = 4  # answers in a row; fewer are smaller as entries


@dataclass(frozen=True)
class Pack:
    campaign: str
    entries: Sequence[Entry | Answers]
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


def read_entry(value: bytes | None, default_time: int, origin: int) -> tuple[str, Entry]:
    """The campaign and the entry of an event's JSON. Raises `InputError` with the reason."""
    fields = parse_json(value)
    if plain := plain_answer(fields):
        campaign, time, rest = plain
        when = default_time if time is None else microseconds(time)
        return campaign, (when, origin, "answer", *rest)
    event = to_event(fields)
    return event.campaign, to_entry(event, default_time, origin)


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


def count_events(entries: Sequence[Entry | Answers]) -> int:
    return sum(len(e) if isinstance(e, Answers) else e[2] != "spellings" for e in entries)


def encode_packs(campaign: str, entries: Sequence[Entry], **notes: int) -> Iterator[bytes]:
    """Encode entries, in order, as packs of bounded count and size. `notes` are `Pack` fields."""
    for start in range(0, len(entries), PACK_EVENTS):
        some = entries[start : start + PACK_EVENTS]
        runs = in_columns(some, _COLUMNS_FROM)
        plain = [run.to_json() if isinstance(run, Answers) else run for run in runs]
        data = _dump("pack", campaign=campaign, **notes, entries=plain)
        if len(data) <= _PACK_BYTES or len(some) == 1:
            yield data
        else:
            yield from encode_packs(campaign, some[: len(some) // 2], **notes)
            yield from encode_packs(campaign, some[len(some) // 2 :], **notes)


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
    return to_json({"format": FORMAT, "kind": kind, **fields})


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
        if kind == "pack":
            entries = [Answers.from_json(e) if type(e) is dict else e for e in fields["entries"]]
            return Pack(**{**fields, "entries": entries})
        return {"republish": Republish}[kind](**fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise FormatError(f"a journal record was not written by streamagg: {error!r}") from None
