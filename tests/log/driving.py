"""Drives a log from a test."""

import threading
import time
from contextlib import closing

import confluent_kafka
from kafka import KafkaAdminClient
from kafka.admin import MemberToRemove

from tests.waiting import eventually


def drive(step, until=bool):
    """Like `eventually`, for a step that does the work itself, and so must be repeated quickly."""

    def burst():
        for _ in range(100):
            seen = step()
            if until(seen):
                break
            time.sleep(0.005)
        return seen

    return eventually(burst, until)


def write(log, messages):
    with closing(log.writer()) as writer:
        for message in messages:
            writer.send(message)
        writer.flush()


def drain(log, topic):
    with closing(log.reader(topic)) as reader:
        return list(reader.drain())


def values(records):
    return [record.value for record in records]


def assignment(member):
    """Poll until the member is given partitions."""

    poll = drive(lambda: member.poll(0.1, 100), lambda poll: poll.assigned or poll.records)
    assert not poll.records
    return poll.assigned


def read(member, count):
    records = []

    def read_more():
        records.extend(member.poll(0.1, count - len(records)).records)
        return records

    return drive(read_more, lambda records: len(records) >= count)


def poll_idly_until(member, look, until=bool):
    """Wait for a member's state, while its polls bring no record."""

    def step():
        assert not member.poll(0.05, 10).records
        return look()

    return drive(step, until)


def wait_for_threads(allowed):
    eventually(lambda: set(threading.enumerate()) - allowed, lambda others: not others)


def evict(bootstrap, group):
    """Have the broker drop a group's members, as it does when their heartbeats stop."""
    with KafkaAdminClient(bootstrap_servers=bootstrap) as admin:
        members = admin.describe_groups([group])[group]["members"]
        admin.remove_group_members(group, [MemberToRemove(m["member_id"]) for m in members])


def foreign_producer(kafka, settings):
    return confluent_kafka.Producer(
        {"bootstrap.servers": kafka, "enable.metrics.push": False, **settings}
    )


def open_transaction(kafka, topic):
    producer = foreign_producer(kafka, {"transactional.id": topic})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, b"undecided")
    assert producer.flush(30) == 0
    return producer
