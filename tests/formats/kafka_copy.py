"""Copies a deployment's Kafka topics to a file and back, with a client that is not streamagg's.

Every record returns to its offset, since checkpoints, revisions and versions name offsets. A broker
chooses its topics' ids, so the ids and the prefix are replaced wherever they were written: in the
records of the topics in `_NAMING`, and in the store's folder name and manifests. The journal's
records, the outputs, the campaigns' blobs and the weights come back byte for byte.
"""

import gzip
import hashlib
import json
from base64 import b64decode
from contextlib import closing
from itertools import groupby

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource, NewTopic
from crc32c import crc32c

from tests.waiting import eventually

_NAMING = ("layout", "positions", "jobs", "dead-letters")
_GROUPS = {"intake": "answers", "aggregator": "journal", "trainer": "jobs"}
_CHECKSUM = slice(8, 12)  # of a file in the store; it covers all that follows
_SECONDS = 120


def save(bootstrap, prefix, path):
    """Write the committed records and group offsets of one-partition topics to a gzipped JSON."""
    admin = AdminClient({"bootstrap.servers": bootstrap})
    topics = {}
    for name in _topics_under(admin, prefix):
        records, end = _read(bootstrap, name)
        topics[name.removeprefix(f"{prefix}.")] = {
            "identity": _identity(admin, name),
            "config": _config(admin, name),
            "end": end,
            "records": records,
        }
    groups = {}
    for role, topic in _GROUPS.items():
        places = [TopicPartition(f"{prefix}.{topic}", 0)]
        asked = ConsumerGroupTopicPartitions(f"{prefix}.{role}", places)
        (place,) = _result(admin.list_consumer_group_offsets([asked])).topic_partitions
        groups[role] = place.offset
    text = json.dumps({"prefix": prefix, "groups": groups, "topics": topics})
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def load(bootstrap, prefix, path, store):
    """Create the saved topics under `prefix`, and move the folder `store` to the new journal."""
    saved = json.loads(gzip.decompress(path.read_bytes()))
    admin = AdminClient({"bootstrap.servers": bootstrap})
    renames = {saved["prefix"]: prefix}
    for short, topic in saved["topics"].items():
        name = f"{prefix}.{short}"
        _result(admin.create_topics([NewTopic(name, 1, config=topic["config"])]))
        eventually(lambda: _topics_under(admin, prefix), lambda names, name=name: name in names)
        renames[topic["identity"]] = _identity(admin, name)
    for short, topic in saved["topics"].items():
        records = topic["records"]
        if short in _NAMING:
            records = json.loads(_renamed(json.dumps(records), renames))
        _write(bootstrap, f"{prefix}.{short}", records, topic["end"])
        assert _read(bootstrap, f"{prefix}.{short}") == (records, topic["end"])
    for role, offset in saved["groups"].items():
        places = [TopicPartition(f"{prefix}.{_GROUPS[role]}", 0, offset)]
        wanted = ConsumerGroupTopicPartitions(f"{prefix}.{role}", places)
        _result(admin.alter_consumer_group_offsets([wanted]))
    journal = saved["topics"]["journal"]["identity"]
    _move_store(store, journal.encode(), renames[journal].encode())


def _renamed(text, renames):
    for old, new in renames.items():
        text = text.replace(old, new)
    return text


def _move_store(store, old_identity, new_identity):
    (folder,) = store.iterdir()
    for manifest in folder.rglob("*.manifest"):
        data = bytearray(manifest.read_bytes().replace(old_identity, new_identity))
        data[_CHECKSUM] = crc32c(data[_CHECKSUM.stop :]).to_bytes(4, "little")
        manifest.write_bytes(data)
    folder.rename(store / hashlib.sha256(new_identity).hexdigest()[:32])


def _result(futures):
    (future,) = futures.values()
    return future.result(_SECONDS)


def _topics_under(admin, prefix):
    names = admin.list_topics(timeout=_SECONDS).topics
    return sorted(name for name in names if name.startswith(f"{prefix}."))


def _identity(admin, topic):
    topic_id = _result(admin.describe_topics(TopicCollection([topic]))).topic_id
    return b64decode(f"{topic_id}==").hex()


def _config(admin, topic):
    entries = _result(admin.describe_configs([ConfigResource("topic", topic)])).values()
    own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
    return {entry.name: entry.value for entry in entries if entry.source == own}


def _consumer(bootstrap, isolation):
    settings = {"bootstrap.servers": bootstrap, "group.id": "copy", "isolation.level": isolation}
    settings |= {"enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    return closing(Consumer(settings))


def _text(data):
    return None if data is None else data.decode()


def _read(bootstrap, topic):
    """The committed records, and the offset after the last record or transaction marker."""
    records = []
    with _consumer(bootstrap, "read_committed") as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        while True:
            message = consumer.poll(_SECONDS)
            assert message is not None, f"{topic} gave neither a record nor its end"
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                return records, message.offset()
            record = {
                "offset": message.offset(),
                "timestamp": message.timestamp()[1],
                "key": _text(message.key()),
                "value": _text(message.value()),
                "headers": {name: _text(value) for name, value in message.headers() or ()},
            }
            records.append(record)


def _write(bootstrap, topic, records, end):
    """A gap of one offset is a commit's marker. A wider one is made by an aborted transaction."""
    plain = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})
    transactional = Producer({"bootstrap.servers": bootstrap, "transactional.id": f"{topic}.copy"})
    transactional.init_transactions(_SECONDS)
    by_offset = {record["offset"]: record for record in records}
    runs = [list(run) for _, run in groupby(range(end), by_offset.__contains__)]

    def produce(producer, offsets):
        for offset in offsets:
            fields = dict(by_offset.get(offset, {"key": "aborted"}))
            fields.pop("offset", None)
            producer.produce(topic, partition=0, **fields)
        assert producer.flush(_SECONDS) == 0

    with _consumer(bootstrap, "read_uncommitted") as consumer:

        def reach(offset):
            # A broker writes a marker after it has answered, so a later record could overtake it.
            place = TopicPartition(topic, 0)
            eventually(lambda: consumer.get_watermark_offsets(place)[1], lambda at: at == offset)

        for run, following in zip(runs, [*runs[1:], []], strict=True):
            if run[0] not in by_offset:
                if len(run) > 1:
                    transactional.begin_transaction()
                    produce(transactional, run[1:])
                    transactional.abort_transaction(_SECONDS)
                reach(run[-1] + 1)
            elif len(following) == 1:
                transactional.begin_transaction()
                produce(transactional, run)
                transactional.commit_transaction(_SECONDS)
            else:
                produce(plain, run)
