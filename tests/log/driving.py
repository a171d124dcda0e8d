"""Drives a log from a test."""

import time
from contextlib import closing

import confluent_kafka
from kafka import KafkaAdminClient
from kafka.admin import MemberToRemove

PATIENCE = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return result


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

    def assigned():
        poll = member.poll(0.1, 100)
        assert not poll.records
        return poll.assigned

    return until(assigned)


def read(member, count):
    records = []

    def enough():
        records.extend(member.poll(0.1, count - len(records)).records)
        return len(records) >= count

    until(enough)
    return records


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
