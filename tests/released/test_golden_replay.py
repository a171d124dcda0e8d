"""A stored journal gives the stored outputs, byte for byte, until OUTPUT_VERSION is raised."""

import json
from collections import defaultdict
from itertools import zip_longest

import pytest

from tests.released.replay import (
    OUTPUT_VERSION,
    outputs_path,
    replay,
    stored_journal,
    stored_outputs,
    write,
)

WRITE = "python -m tests.released.replay"
CHANGED = (
    "The outputs changed. If you meant that, raise OUTPUT_VERSION in streamagg/engine/version.py,"
    f" so that deployments republish their keys, and run: {WRITE}"
)


def first_difference(expected, found):
    """Where two lists of output lines part, in words, or None if they are the same."""
    for old, new in zip_longest(expected, found):
        if old != new:
            outputs = [json.loads(line) for line in (old, new) if line is not None]
            offset, key, _ = min(outputs, key=lambda output: output[0])
            return f"journal record {offset}, key {key}\n  expected {old}\n  found    {new}"
    return None


@pytest.fixture(scope="module")
def expected():
    if not outputs_path(OUTPUT_VERSION).exists():
        pytest.fail(f"Output version {OUTPUT_VERSION} has no golden file. Run: {WRITE}", False)
    return stored_outputs(OUTPUT_VERSION)


@pytest.fixture(scope="module")
def records():
    return [json.loads(line) for line in stored_journal()]


@pytest.fixture(scope="module")
def rows(expected):
    """Every value of the golden outputs, by topic."""
    by_topic = defaultdict(list)
    for _, key, row in map(json.loads, expected):
        by_topic[key[0]].append(row)
    return by_topic


def test_the_journal_gives_the_outputs_of_the_declared_version(expected):
    if difference := first_difference(expected, replay()):
        pytest.fail(f"First difference: {difference}\n{CHANGED}", pytrace=False)


def test_a_restore_before_every_record_changes_no_output(expected, records):
    if difference := first_difference(expected, replay(restore_at=range(len(records)))):
        hint = "If the plain replay passes, a snapshot leaves out some state."
        pytest.fail(f"First difference: {difference}\n{hint}", pytrace=False)


def test_a_difference_is_named_by_its_record_and_key():
    first = b'[3,["labels","c","t1"],{"confidence":0.5}]'
    second = b'[4,["workers","c","w"],{"accuracy":0.7}]'
    moved = first.replace(b"0.5", b"0.500001")
    assert first_difference([first, second], [first, second]) is None
    assert "record 3, key ['labels', 'c', 't1']" in first_difference([first], [moved])
    assert "record 3, key ['labels', 'c', 't1']" in first_difference([second], [first, second])
    assert "record 4, key ['workers', 'c', 'w']" in first_difference([first, second], [first])


def test_the_writer_refuses_to_overwrite(tmp_path):
    path = tmp_path / "outputs-1.jsonl.xz"
    path.write_bytes(b"released")
    with pytest.raises(SystemExit, match="Raise OUTPUT_VERSION"):
        write(path)
    assert path.read_bytes() == b"released"


def test_the_journal_holds_every_kind_of_record(records):
    by_kind = defaultdict(list)
    for record in records:
        by_kind[record["kind"]].append(record)
    assert {record["format"] for record in records} == {1}
    assert set(by_kind) == {"pack", "tick", "revision", "republish"}
    assert {part["parts"] for part in by_kind["revision"]} == {1, 2, 3}
    for kind in ("tick", "republish"):
        assert {record["campaigns"] is None for record in by_kind[kind]} == {True, False}


def test_the_journal_holds_every_type_of_event(records):
    entries = [entry for record in records for entry in record.get("entries", [])]
    columns = [entry for entry in entries if isinstance(entry, dict)]
    by_type = defaultdict(list)
    for entry in entries:
        if isinstance(entry, list):
            _time, _origin, event_type, *fields = entry
            by_type[event_type].append(fields)
    events = {"answer", "retract", "gold", "ban", "unban", "configure", "retrain", "spellings"}
    assert set(by_type) == events
    retracts = {" ".join(sorted(fields)) for (fields,) in by_type["retract"]}
    assert retracts == {"id", "task worker", "all task"}
    assert any("id" in run for run in columns)
    assert any(None in run["labels"] for run in columns), "no skip"
    assert any(worker is None for _task, worker, *_ in by_type["answer"]), "no anonymous vote"


def test_the_outputs_show_every_state_of_a_task(rows):
    assert None in rows["labels"], "no tombstone"
    labels = [row for row in rows["labels"] if row]
    assert {row["status"] for row in labels} == {"needs_more", "done", "escalate"}
    assert {row["source"] for row in labels} == {"online", "revised", "gold"}
    assert any(row["tie"] for row in labels)
    assert any(row["label"] is None for row in labels)
    assert max(row["answers"] for row in labels) > 64, "no heavy task"
    edited = [(row["label"], row["answers"]) for row in labels if row["task"] == "edit"]
    assert edited[:2] == [("Finch", 1), ("Wren", 1)]


def test_the_outputs_show_every_flag_of_a_worker(rows):
    flags = {flag for row in rows["workers"] for flag in row["flags"]}
    assert flags >= {"spammer", "adversarial", "drifting", "banned"}
    assert any(row["gold_accuracy"] for row in rows["workers"])


def test_the_outputs_show_every_state_of_a_campaign(rows, records):
    summaries = rows["campaigns"]
    sent_to = {record["campaign"] for record in records if record["kind"] == "pack"}
    published = {row["campaign"] for row in summaries}
    assert len(published) == 6
    assert sent_to - published == {"refused"}
    counted = {name for row in summaries for name, count in row["counts"].items() if count}
    assert counted == set(summaries[0]["counts"])
    assert max(len(row["classes"]) for row in summaries) > 100
    assert {row["settled"] for row in summaries} == {True, False}
    assert any(row["revision"] and row["revision"]["changed"] for row in summaries)
    birds = [row for row in summaries if row["campaign"] == "vögel"]
    assert birds[-1]["merged"].items() >= {("wren", "Wren"), ("troglodyte", "Wren")}
    assert any("owl" in row["classes"] for row in birds)
    assert birds[-1]["classes"] == ["Finch", "Wren"], "no reclassification"
