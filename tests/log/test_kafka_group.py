"""Partitions changing hands on Kafka."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaProducer

from streamagg.log.kafka import group as kafka_group
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.protocol import LogError, Message, TopicSpec
from tests.log.driving import (
    assignment,
    drain,
    drive,
    evict,
    read,
    values,
    write,
)
from tests.waiting import eventually

DIE_IN_COMMIT = """
import os, signal, sys
from kafka import KafkaProducer
from streamagg.log.protocol import Message
from streamagg.log.kafka.log import KafkaLog

bootstrap, group, source, sink = sys.argv[1:]
KafkaProducer.commit_transaction = lambda self: os.kill(os.getpid(), signal.SIGKILL)
member = KafkaLog(bootstrap).join(group, source)
assert member.poll(60, 1).assigned
member.commit([Message(sink, None, b"never committed")], {0: 1})
"""


@pytest.fixture
def log(kafka):
    with closing(KafkaLog(kafka)) as log:
        yield log


def test_a_newcomer_takes_only_its_share_with_polls_that_never_wait(log, source, join):
    write(log, [Message(source, None, b"%d" % n, p) for p in (0, 1) for n in range(3)])
    first = join()
    read(first, 6)
    first.commit([], {0: 1, 1: 1})
    second = join()
    revoked, assigned = [], {}

    def handed_over():
        revoked.extend(first.poll(0, 10).revoked)
        assigned.update(second.poll(0, 10).assigned)
        return assigned

    drive(handed_over)
    (moved,) = revoked
    assert assigned == {moved: 1}
    assert values(read(second, 2)) == [b"1", b"2"]
    first.commit([], {1 - moved: 3})
    second.close()
    assert assignment(first) == {moved: 1}
    assert values(read(first, 2)) == [b"1", b"2"]


def test_a_pause_outlasts_a_rebalance_and_ends_with_a_revocation(log, source, join):
    write(log, [Message(source, None, b"%d" % p, p) for p in (0, 1)])
    first = join()
    assignment(first)
    second = join()
    revoked = []

    def handed_over():
        for partition in (0, 1):  # at every stage of the rebalance
            first.resume(partition)
            first.pause(partition)
        poll = first.poll(0, 10)
        assert not poll.records
        revoked.extend(poll.revoked)
        return second.poll(0, 10).assigned

    drive(handed_over)
    (moved,) = revoked
    second.close()
    assert assignment(first) == {moved: 0}
    assert [record.partition for record in read(first, 1)] == [moved]
    assert not first.poll(0.3, 10).records
    first.resume(1 - moved)
    assert [record.partition for record in read(first, 1)] == [1 - moved]


def test_members_come_and_go_under_load_with_no_error_loss_or_repeat(log, prefix, sink):
    """An error would make its member rejoin, and that could fail the others in turn."""
    log.ensure([TopicSpec(prefix, 6, "default")])
    copied = [0, 0, 0]
    stops = [threading.Event() for _ in copied]

    def copy(index):
        owned = {}
        with closing(log.join(prefix, prefix)) as member:
            while not stops[index].is_set():
                poll = member.poll(0.01, 20)
                for partition in poll.revoked:
                    del owned[partition]
                owned.update(poll.assigned)
                for record in poll.records:
                    assert record.offset == owned[record.partition]
                    owned[record.partition] += 1
                if owned:  # even with nothing new, so that commits meet every stage of a rebalance
                    member.commit([Message(sink, None, r.value) for r in poll.records], owned)
                copied[index] += len(poll.records)

    sent, running = [], []

    def feed_until(look, until=bool):
        def step():
            for future in running:
                if future.done():
                    future.result()
            sent.append(b"%d" % len(sent))
            writer.send(Message(prefix, sent[-1], sent[-1]))
            return look()

        drive(step, until)

    with closing(log.writer()) as writer, ThreadPoolExecutor(3) as pool:
        try:
            for index in range(3):
                running.append(pool.submit(copy, index))
                feed_until(lambda index=index: copied[index], lambda count: count > 20)
            stops[0].set()
            feed_until(running[0].done)
            writer.flush()
            eventually(
                lambda: len(sent) - sum(copied),
                lambda left: left <= 0 or any(copier.done() for copier in running[1:]),
            )
        finally:
            for stop in stops:
                stop.set()
    for future in running:
        future.result()
    assert sorted(values(drain(log, sink))) == sorted(sent)


def test_an_evicted_member_neither_commits_nor_returns(log, kafka, prefix, sink, join):
    stale = join()
    assignment(stale)
    evict(kafka, prefix)
    eventually(stale.joined, lambda joined: not joined)
    # Its generation is now -1, which the broker would accept.
    with pytest.raises(LogError, match="dropped this member"):
        stale.commit([Message(sink, None, b"stale")], {0: 0})
    heir = join()
    assignment(heir)
    evict(kafka, prefix)
    with pytest.raises(LogError, match="dropped this member"):
        read(heir, 1)
    assert drain(log, sink) == []


def test_an_eviction_found_by_the_rejoin_is_an_error_too(kafka, prefix, join, monkeypatch):
    monkeypatch.setattr(kafka_group, "HEARTBEAT_SECONDS", 8)
    stale = join()
    assignment(stale)
    evict(kafka, prefix)
    stale._consumer._coordinator.request_rejoin()
    with pytest.raises(LogError, match="dropped this member"):
        read(stale, 1)


def test_an_heir_waits_for_offsets_that_are_still_pending(
    log, kafka, prefix, source, join, monkeypatch
):
    write(log, [Message(source, None, b"once", 0)])
    stale = join()
    read(stale, 1)
    pending, release = threading.Event(), threading.Event()
    commit = KafkaProducer.commit_transaction

    def delayed(producer):
        pending.set()
        release.wait(30)
        commit(producer)

    monkeypatch.setattr(KafkaProducer, "commit_transaction", delayed)
    with ThreadPoolExecutor(1) as pool:
        committing = pool.submit(stale.commit, [], {0: 1})
        assert pending.wait(30)
        evict(kafka, prefix)
        heir = join()
        assert not heir.poll(1, 10).assigned
        release.set()
        committing.result()
    assert assignment(heir) == {0: 1, 1: 0}


def test_an_heir_takes_over_from_a_process_killed_in_a_commit(
    log, kafka, prefix, source, sink, join
):
    write(log, [Message(source, None, b"work", 0)])
    victim = subprocess.run([sys.executable, "-c", DIE_IN_COMMIT, kafka, prefix, source, sink])
    assert victim.returncode == -signal.SIGKILL
    heir = join()
    assert assignment(heir) == {0: 0, 1: 0}
    heir.commit([Message(sink, None, read(heir, 1)[0].value)], {0: 1})
    assert values(drain(log, sink)) == [b"work"]
