"""Writes each record in the oldest format that can hold it. That format's reader describes it.

So an older release can still take over until the journal holds something that it does not know.
"""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from streamagg.contract.outputs import to_json
from streamagg.journal import format1
from streamagg.journal.arrays import Array
from streamagg.journal.columns import AnswerColumns, PackEntry, in_columns
from streamagg.journal.entries import AnswerEntry, EventEntry, Spellings
from streamagg.journal.records import LeaseRequest, Republish, RevisionPart, Tick

FORMAT = 3  # the newest
PACK_EVENTS = 500
_PACK_BYTES = 256 << 10
_COLUMNS_FROM = 4  # answers in a row; fewer are smaller one by one


def encode_packs(campaign: str, entries: Sequence[PackEntry], **fields: int) -> Iterator[bytes]:
    """Encode entries, in order, as packs of bounded count and size. `fields` are a `Pack`'s."""
    for start in range(0, len(entries), PACK_EVENTS):
        some = entries[start : start + PACK_EVENTS]
        stored = [_entry(entry) for entry in in_columns(some, _COLUMNS_FROM)]
        data = _record(_pack_format(some), "pack", campaign=campaign, **fields, entries=stored)
        if len(data) <= _PACK_BYTES or len(some) == 1:
            yield data
        else:
            half = len(some) // 2
            yield from encode_packs(campaign, some[:half], **fields)
            yield from encode_packs(campaign, some[half:], **fields)


def _pack_format(entries: Sequence[PackEntry]) -> int:
    for entry in entries:
        if isinstance(entry, EventEntry):
            known = format1.KNOWN.entries.get(entry.event.type)
            if known is None or not known >= entry.to_fields().keys():
                return 3
    return 1


def encode(record: Tick | Republish | RevisionPart | LeaseRequest) -> bytes:
    match record:
        case Tick(now, policy, campaigns):
            return _record(1, "tick", now=now, policy=policy._asdict(), campaigns=campaigns)
        case Republish(campaigns):
            return _record(1, "republish", campaigns=campaigns)
        case RevisionPart():
            return _revision(record)
        case LeaseRequest():
            wishes = [list(wish) for wish in record.wishes]
            return _record(3, "lease", **vars(record) | {"wishes": wishes})


def _revision(part: RevisionPart) -> bytes:
    fields: dict[str, Any] = vars(part) | {"posterior": _numbers(part.posterior, "<f4")}
    if part.ambiguity is None and part.credibility is None:
        for name in ("unrevised", "ambiguity", "workers", "credibility"):
            del fields[name]
        return _record(1, "revision", **fields)
    for name in ("ambiguity", "credibility"):
        if fields[name] is not None:
            fields[name] = _numbers(fields[name], "<f4")
    return _record(2, "revision", **fields)


def _record(version: int, kind: str, **fields: Any) -> bytes:
    return to_json({"format": version, "kind": kind, **fields})


def _entry(entry: PackEntry) -> list[Any] | dict[str, Any]:
    match entry:
        case AnswerColumns():
            return _columns(entry)
        case AnswerEntry(time, origin, task, worker, label, answer_id, unknown_fields):
            return [time, origin, "answer", task, worker, label, answer_id, unknown_fields]
        case EventEntry(time, origin, event):
            return [time, origin, event.type, entry.to_fields()]
        case Spellings(labels):
            return [0, 0, "spellings", {"labels": labels}]


def _columns(answers: AnswerColumns) -> dict[str, Any]:
    stored = {
        "time": _numbers(answers.time, "<i8"),
        "origin": _numbers(answers.origin, "<i8"),
        "label": _numbers(answers.label, "<u2"),
        "labels": answers.labels,
        "unknown": answers.unknown_fields,
    }
    for name, texts in (("task", answers.task), ("worker", answers.worker), ("id", answers.id)):
        if texts.data:
            stored[name] = [texts.data.decode(), _numbers(texts.lengths, "<u2")]
    return stored


def _numbers(array: Array, stored_as: str) -> str:
    return b64encode(array.astype(stored_as).tobytes()).decode()
