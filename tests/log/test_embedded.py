"""The embedded log's file, and several processes sharing it."""

import random
import subprocess
import sys
import time
from contextlib import closing

import pytest

from streamagg.log.embedded import reader as embedded_reader
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.protocol import LogError, Message, TopicSpec
from tests.log.driving import assignment, drain, read, values, write

PRELUDE = """
import sys
from pathlib import Path
from streamagg.log.protocol import LogError, Message, TopicSpec
from streamagg.log.embedded.log import EmbeddedLog
log = EmbeddedLog(Path(sys.argv[1]))
"""


@pytest.fixture
def log(tmp_path):
    return EmbeddedLog(tmp_path)


def spawn(folder, script):
    command = [sys.executable, "-c", PRELUDE + script, folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_it_does_not_import_the_kafka_client(tmp_path):
    assert spawn(tmp_path, "print('kafka' in sys.modules)").communicate()[0] == "False\n"


def test_looking_creates_nothing(tmp_path):
    assert EmbeddedLog(tmp_path / "typo").describe("labels") is None
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_database_is_named(log, tmp_path):
    (tmp_path / "log.sqlite3").write_text("task,worker,label\n" * 100)
    with pytest.raises(LogError, match=r"log\.sqlite3: file is not a database"):
        log.describe("labels")


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LogError, match="Not a directory"):
        EmbeddedLog(tmp_path / "file" / "log").ensure([TopicSpec("labels", 1, "default")])


def test_a_full_disk_fails_the_whole_commit(log, sink, join):
    member = join()
    assignment(member)
    member._connection.execute("PRAGMA max_page_count = 100")
    with pytest.raises(LogError, match="disk is full"):
        member.commit([Message(sink, None, b"fits"), Message(sink, None, bytes(1 << 20))], {})
    assert drain(log, sink) == []


def test_a_compacted_topic_does_not_grow_the_file(log, tmp_path):
    log.ensure([TopicSpec("labels", 2, "compacted")])
    for turn in range(40):
        write(log, [Message("labels", b"%d" % key, bytes([turn]) * 1000) for key in range(100)])
    assert values(drain(log, "labels")) == [bytes([39]) * 1000] * 100
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 500_000  # of 4 MB written


def test_drain_misses_no_key_that_is_rewritten_meanwhile(log, monkeypatch):
    monkeypatch.setattr(embedded_reader, "POLL_RECORDS", 1)
    log.ensure([TopicSpec("labels", 1, "compacted")])
    write(log, [Message("labels", key, b"old") for key in (b"a", b"b", b"c")])
    with closing(log.reader("labels")) as reader:
        records = reader.drain()
        assert next(records).key == b"a"
        write(log, [Message("labels", b"b", b"new")])
        assert [record.key for record in records] == [b"b", b"c"]
        assert values(reader.poll(0)) == [b"new"]


def test_a_busy_partition_does_not_starve_another(log, source, join):
    write(log, [Message(source, None, b"busy", 0)] * 50 + [Message(source, None, b"quiet", 1)])
    member = join()
    assert b"quiet" in values(read(member, 5) + read(member, 5))


def test_a_second_member_stands_by_until_the_first_leaves(join):
    first, second = join(), join()
    assignment(first)
    assert not second.poll(0.1, 10).assigned
    assert second.joined()
    first.close()
    assert assignment(second) == {0: 0, 1: 0}


def test_a_standby_takes_over_from_a_killed_process(log, tmp_path, prefix, source, join):
    write(log, [Message(source, None, b"done", 0), Message(source, None, b"left", 0)])
    script = f"""
member = log.join({prefix!r}, {source!r})
member.poll(10, 1)
member.commit([], {{0: 1}})
print("owner", flush=True)
input()
"""
    with spawn(tmp_path, script) as owner:
        assert owner.stdout.readline() == "owner\n"
        standby = join()
        assert not standby.poll(0.1, 10).assigned
        owner.kill()
    assert assignment(standby) == {0: 1, 1: 0}
    assert values(read(standby, 1)) == [b"left"]


def test_processes_can_create_and_write_the_log_at_once(log, tmp_path):
    script = """
print(flush=True)
name = input().encode()
log.ensure([TopicSpec("answers", 1, "default")])
writer = log.writer()
for number in range(200):
    writer.send(Message("answers", name, b"%d" % number))
    if number % 10 == 9:
        writer.flush()
"""
    writers = {name: spawn(tmp_path, script) for name in "abc"}
    for process in writers.values():
        process.stdout.readline()
    for name, process in writers.items():
        print(name, file=process.stdin, flush=True)
    for process in writers.values():
        process.communicate()
        assert process.returncode == 0
    records = drain(log, "answers")
    assert [record.offset for record in records] == list(range(600))
    for name in writers:
        assert [int(r.value) for r in records if r.key == name.encode()] == list(range(200))


def test_kills_lose_no_acknowledged_commit_and_split_none(log, tmp_path):
    # Each commit copies one record 20 times, over many pages.
    script = """
member = log.join("copier", "source")
while True:
    for record in member.poll(1, 50).records:
        copies = [Message("copies", None, record.value.ljust(1000), n % 2) for n in range(20)]
        member.commit(copies, {0: record.offset + 1})
        print(record.offset, flush=True)
"""
    log.ensure([TopicSpec("source", 1, "default"), TopicSpec("copies", 2, "default")])
    write(log, [Message("source", None, b"%d" % number) for number in range(5000)])
    moments = random.Random(0)
    for _ in range(12):
        with spawn(tmp_path, script) as copier:
            acknowledged = [copier.stdout.readline()]
            time.sleep(moments.uniform(0, 0.02))
            copier.kill()
            acknowledged += copier.stdout.readlines()
        copied = sorted(int(value) for value in values(drain(log, "copies")))
        assert copied == sorted([*range(copied[-1] + 1)] * 20)
        assert copied[-1] - int(acknowledged[-1]) in (0, 1)
