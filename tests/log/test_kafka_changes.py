"""Clients of the Kafka log while topics change under them, and the client's own defaults."""

import subprocess
import sys
from contextlib import closing

import pytest
from kafka.record.default_records import DefaultRecordBatch

from streamagg.log.kafka import cluster as kafka_cluster
from streamagg.log.kafka import writer as kafka_writer
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.kafka.patches import decoding
from streamagg.log.protocol import LogError, Message, SetupError, TopicSpec
from tests.log.driving import (
    assignment,
    drive,
    foreign_producer,
    open_transaction,
    poll_idly_until,
    read,
    values,
    write,
)
from tests.waiting import eventually

USE_AFTER_FORK = """
import os, sys
from streamagg.log.protocol import SetupError
from streamagg.log.kafka.log import KafkaLog

reader = KafkaLog(sys.argv[1]).reader(sys.argv[2])
if os.fork():
    os.wait()
else:
    try:
        reader.poll(0)
    except SetupError as error:
        print(error, flush=True)
os._exit(0)
"""


@pytest.fixture
def log(kafka, monkeypatch):
    monkeypatch.setattr(kafka_cluster, "METADATA_SECONDS", 0.2)
    with closing(KafkaLog(kafka)) as log:
        yield log


def test_an_added_partition_is_written_and_read(log, admin, source, join, monkeypatch):
    monkeypatch.setattr(kafka_writer, "RECOUNT_SECONDS", 0)
    member = join()
    with (
        closing(log.writer()) as writer,
        closing(log.reader(source)) as polled,
        closing(log.reader(source)) as drained,
    ):
        writer.send(Message(source, None, b"old", 0))
        writer.flush()
        seen = [read(member, 1), eventually(lambda: polled.poll(0.1)), drained.drain()]
        assert list(map(values, seen)) == [[b"old"]] * 3
        admin.create_partitions({source: 3})
        eventually(lambda: log.describe(source), lambda info: info.partitions == 3)
        writer.send(Message(source, None, b"new", 2))
        writer.flush()
        seen = [list(drained.drain()), read(member, 1), eventually(lambda: polled.poll(0.1))]
        assert list(map(values, seen)) == [[b"new"]] * 3


def test_no_position_carries_over_to_a_topic_created_again(log, kafka, admin, source, join):
    write(log, [Message(source, None, b"old", 0)])
    member = join()
    read(member, 1)
    member.commit([], {0: 1})
    with closing(log.reader(source)) as reader, closing(KafkaLog(kafka)) as other:
        assert values(reader.drain()) == [b"old"]
        admin.delete_topics([source])
        eventually(lambda: other.describe(source), lambda info: info is None)
        assert not reader.poll(0.5)
        assert other.describe(source) is None  # reading it did not create it
        other.ensure([TopicSpec(source, 2, "default")])
        for use in (
            reader.drain,
            lambda: eventually(lambda: reader.poll(0.1)),
            lambda: read(member, 1),
        ):
            with pytest.raises(LogError, match="deleted and created again") as raised:
                use()
            assert not isinstance(raised.value, SetupError)
    member.close()
    write(log, [Message(source, None, value, 0) for value in (b"first", b"second")])
    assert values(read(join(), 2)) == [b"first", b"second"]


def test_an_offset_past_the_end_may_yet_turn_up(log, source, join):
    """A deposed leader answers just so about an offset that only its successor has."""
    member = join()
    assignment(member)
    member.seek(0, 2)
    poll_idly_until(member, lambda: member._flow._first_denied_at)
    write(log, [Message(source, None, b"%d" % number, 0) for number in range(3)])
    assert values(read(member, 1)) == [b"2"]


def test_a_member_starts_early_skips_aborted_records_and_commits_nothing(log, kafka, prefix, sink):
    open_transaction(kafka, sink).abort_transaction(30)
    write(log, [Message(sink, None, b"kept")])
    for _ in range(2):
        with closing(log.join(prefix, sink)) as member:
            assert not member._consumer.config["enable_auto_commit"]
            assert values(read(member, 1)) == [b"kept"]


def test_a_poll_unpacks_only_so_much(log, kafka, sink, monkeypatch):
    monkeypatch.setattr(decoding, "POLL_BYTES", 100_000)
    producer = foreign_producer(kafka, {"compression.type": "zstd"})
    for _ in range(100):
        producer.produce(sink, b"x" * 10_000)
    assert producer.flush(30) == 0
    polls = []

    def poll_once():
        polls.append(reader.poll(0.1))
        return sum(map(len, polls))

    with closing(log.reader(sink)) as reader:
        drive(poll_once, lambda count: count >= 100)
    assert [record.offset for poll in polls for record in poll] == list(range(100))
    assert max(map(len, polls)) < 15


@pytest.mark.parametrize("good", [3, 4])
def test_a_batch_damaged_in_transit_is_an_error(log, sink, monkeypatch, good):
    with closing(log.writer()) as writer:
        for _ in range(6):
            writer.send(Message(sink, None, b"x"))
            writer.flush()
    monkeypatch.setattr(DefaultRecordBatch, "validate_crc", lambda batch: batch.base_offset != good)
    with closing(log.reader(sink)) as reader, pytest.raises(LogError, match="failed crc"):
        list(reader.drain())


def test_a_forked_child_gets_an_error_and_does_not_hang(kafka, sink):
    command = [sys.executable, "-c", USE_AFTER_FORK, kafka, sink]
    assert b"cannot cross a fork" in subprocess.check_output(command, timeout=60)
