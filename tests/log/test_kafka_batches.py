"""Our own encoding and decoding of records, each against librdkafka's."""

import random
from contextlib import closing

import confluent_kafka
import pytest

from streamagg.log.placement import murmur2, murmur2_all
from streamagg.log.protocol import LogError, Message
from tests.log.driving import (
    assignment,
    drain,
    foreign_producer,
)
from tests.waiting import eventually


def contents(count):
    """Keys, values and headers, with sizes on both sides of each length of varint."""
    rng = random.Random(count)

    def data():
        size = rng.choice([None, 0, 1, 5, 63, 64, 200, 8191, 8192])
        return None if size is None else rng.randbytes(size)

    return [(data(), data(), (("é", b"1"), ("b", b"")) * (n % 7 == 3)) for n in range(count)]


def topic_with(admin, name, settings):
    admin.create_topics({name: {"num_partitions": 1, "configs": settings}}, wait_for_metadata=True)
    return name


@pytest.mark.parametrize("log", ["kafka"], indirect=True)
@pytest.mark.parametrize("most_bytes", [1 << 20, 40_000])
def test_a_commit_is_read_whole_and_in_order(log, kafka, admin, prefix, join, most_bytes):
    topic = topic_with(admin, f"{prefix}.out", {"max.message.bytes": str(most_bytes)})
    member, sent, found = join(), contents(300), []
    assignment(member)
    member.commit([Message(topic, key, value, 0, headers) for key, value, headers in sent], {})
    settings = {"bootstrap.servers": kafka, "group.id": topic, "check.crcs": True}
    with closing(confluent_kafka.Consumer(settings | {"enable.metrics.push": False})) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])

        def consume():
            found.extend(consumer.consume(1000, 0.1))
            return len(found)

        eventually(consume, lambda count: count >= len(sent))
    assert [(m.key(), m.value(), tuple(m.headers() or ())) for m in found] == sent


@pytest.mark.parametrize("log", ["kafka"], indirect=True)
def test_one_record_too_large_for_its_topic_fails_the_commit(log, admin, prefix, join):
    topic = topic_with(admin, f"{prefix}.out", {"max.message.bytes": "2000"})
    member = join()
    assignment(member)
    with pytest.raises(LogError, match="TooLarge"):
        member.commit([Message(topic, None, b"x" * size) for size in (1, 1, 1, 3000)], {})
    assert drain(log, topic) == []


@pytest.mark.parametrize("log", ["kafka"], indirect=True)
@pytest.mark.parametrize(("codec", "times"), [("none", "CreateTime"), ("lz4", "LogAppendTime")])
def test_records_are_read_as_they_were_written(log, kafka, admin, prefix, codec, times):
    topic = topic_with(admin, f"{prefix}.in", {"message.timestamp.type": times})
    producer, written = foreign_producer(kafka, {"compression.type": codec, "linger.ms": 100}), []
    for n, (key, value, headers) in enumerate(sent := contents(300)):
        options = {"headers": list(headers), "timestamp": 1_700_000_000_000 + (-n) ** 3 * (n % 2)}
        producer.produce(topic, value, key, on_delivery=lambda _, m: written.append(m), **options)
    assert producer.flush(30) == 0
    records = drain(log, topic)
    assert [(r.key, r.value, r.headers) for r in records] == sent
    assert [(r.offset, r.timestamp) for r in records] == [
        (m.offset(), m.timestamp()[1]) for m in written
    ]


@pytest.mark.parametrize("longest", [0, 3, 40, 256, 300])
def test_many_keys_hash_as_each_would(longest):
    rng = random.Random(longest)
    keys = [rng.randbytes(n % (longest + 1)) for n in range(400)] + [b"\0" * min(longest, 5)]
    assert murmur2_all(keys) == list(map(murmur2, keys))
