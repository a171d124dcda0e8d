"""The journal reads every older format, and halts on whatever it does not know."""

import importlib
import json

import pytest

from streamagg import Answer, Gold, journal
from streamagg.contract.errors import FormatError
from streamagg.contract.events import EVENT_TYPES
from streamagg.journal import format1, reading, writing
from streamagg.journal.entries import to_entry
from tests.engine.driving import Live

NEWEST = importlib.import_module(f"streamagg.journal.format{journal.FORMAT}")
NEXT = journal.FORMAT + 1


def stored_pack(*events):
    entries = [to_entry(event, 0, origin) for origin, event in enumerate(events)]
    (data,) = journal.encode_packs("c", entries)
    return json.loads(data)


def decode(fields):
    return journal.decode(json.dumps(fields).encode())


def test_the_format_that_is_written_is_the_newest_that_is_read():
    assert max(reading.READERS) == journal.FORMAT
    assert reading.READERS[journal.FORMAT] is NEWEST.read


@pytest.mark.parametrize("kind", sorted(EVENT_TYPES))
def test_the_newest_format_knows_every_field_of_an_event(kind):
    fields = EVENT_TYPES[kind].model_fields.keys() - {"type", "campaign", "time"}
    known = NEWEST.KNOWN.columns if kind == "answer" else NEWEST.KNOWN.entries.get(kind)
    advice = "a new event or field needs a new journal format: see docs/developers/architecture.md"
    assert known is not None, advice
    assert fields <= known, advice


def test_a_new_format_is_read_beside_the_old(monkeypatch):
    def read_next_format(fields):
        fields["campaign"] = fields.pop("project")
        return NEWEST.read(fields)

    old = stored_pack(Answer(task="t", worker="ann", label="x"))
    with monkeypatch.context() as next_release:
        next_release.setitem(reading.READERS, NEXT, read_next_format)
        next_release.setattr(writing, "FORMAT", NEXT)
        new = stored_pack(Answer(task="t", worker="bo", label="x"))
        new["project"] = new.pop("campaign")
        assert Live().apply(decode(old)).apply(decode(new)).label("t")["answers"] == 2
    with pytest.raises(FormatError, match=f"journal format {NEXT} needs a newer streamagg"):
        decode(new)


def test_a_format_that_only_adds_an_event_shares_the_old_reader():
    entries = {kind: fields for kind, fields in NEWEST.KNOWN.entries.items() if kind != "gold"}
    without_gold = NEWEST.KNOWN._replace(entries=entries)
    pack = stored_pack(Gold(task="t", label="x"))
    del pack["format"]
    assert len(format1.read(dict(pack), NEWEST.KNOWN).entries) == 1
    with pytest.raises(FormatError, match="'gold' needs a newer streamagg"):
        format1.read(dict(pack), without_gold)


@pytest.mark.parametrize(
    "change",
    [
        lambda pack: pack.update(kind="novel"),
        lambda pack: pack.update(novel=1),
        lambda pack: pack["entries"][0].update(novel="AAAA"),
        lambda pack: pack["entries"][1][3].update(novel=True),
        lambda pack: pack["entries"].append([0, 0, "novel", {}]),
    ],
    ids=["record", "field", "column", "event's field", "event"],
)
def test_whatever_is_unknown_is_refused_by_name(change):
    pack = stored_pack(*[Answer(task="t", label="x")] * 4, Gold(task="t", label="x"))
    assert len(decode(pack).entries) == 2
    change(pack)
    with pytest.raises(FormatError, match="'novel' needs a newer streamagg"):
        decode(pack)


def test_a_single_answer_with_a_further_value_is_refused():
    pack = stored_pack(Answer(task="t", label="x"))
    pack["entries"][0].append("novel")
    with pytest.raises(FormatError):
        decode(pack)
