"""Transactions that really hang: their coordinator is never told where they wrote."""

import logging
import re
import time
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import AbortTransactionSpec
from kafka.producer import transaction_manager

from services.kafka import missing_tools
from streamagg.log.kafka import group as kafka_group
from streamagg.log.kafka import hanging as kafka_hanging
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.protocol import Message
from streamagg.log.topics import Topics
from streamagg.roles.runtime import hanging
from streamagg.roles.runtime.topic_watch import Watch
from tests.log.driving import assignment, drain, until, values, write
from tests.log.secured import PASSWORD, grant, secured_broker

pytestmark = pytest.mark.skipif(bool(missing_tools()), reason="Needs Java 17+ and Maven.")

ABORT = r"kafka-transactions\.sh \S+ \S+ abort --topic (\S+) --partition (\d+) --start-offset (\d+)"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    trusting = {"transaction.partition.verification.enable": "false"}
    with secured_broker(tmp_path_factory.mktemp("hanging"), trusting) as cluster:
        yield cluster


class Scene:
    def __init__(self, broker, prefix, caplog, stack):
        self.bootstrap, self.caplog, self.stack = broker.bootstrap, caplog, stack
        self.log = stack.enter_context(closing(KafkaLog(self.bootstrap)))
        self.admin = stack.enter_context(KafkaAdminClient(bootstrap_servers=self.bootstrap))
        self.topics, self.group = Topics(prefix), f"{prefix}.intake"
        self.topics.create_missing(self.log, 1)
        self.watch = Watch(self.log, self.topics)

    def begin(self, name):
        producer = KafkaProducer(bootstrap_servers=self.bootstrap, transactional_id=name)
        self.stack.callback(producer.close, timeout=1)
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(self.topics.dead_letters, b"known").get(60)
        return producer

    def hang(self, name, topic, ending, offsets=False, timestamp=None):
        producer = self.begin(name)
        if topic:
            producer._transaction_manager._partitions_in_transaction.add(TopicPartition(topic, 0))
            producer.send(topic, b"hung", b"key", timestamp_ms=timestamp).get(60)
        if offsets:
            request = transaction_manager.AddOffsetsToTxnRequest
            other = {"group_id": f"{self.group[:-1]}f"}  # hashes to the next partition
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(
                    transaction_manager, request.__name__, lambda **told: request(**told | other)
                )
                position = {TopicPartition(self.topics.answers, 0): OffsetAndMetadata(1)}
                producer.send_offsets_to_transaction(position, self.group)
        getattr(producer, f"{ending}_transaction")()
        until(lambda: "Complete" in self.admin.describe_transactions([name])[name].state.value)

    def reports(self):
        self.caplog.clear()
        for _ in range(2):
            self.watch.check()
        found = [r for r in self.caplog.records if r.name == hanging.__name__]
        return [(record.levelno, record.getMessage()) for record in found]

    def abort(self, text):
        """As Kafka's tool does, given the commands in `text`."""
        for topic, partition, offset in re.findall(ABORT, text):
            source = TopicPartition(topic, int(partition))
            producers = self.admin.describe_producers([source])[source].active_producers
            (own,) = (p for p in producers if p.current_transaction_start_offset == int(offset))
            epochs = own.producer_epoch, max(own.coordinator_epoch, 0)
            self.admin.abort_transaction(AbortTransactionSpec(source, own.producer_id, *epochs))


@pytest.fixture
def scene(broker, prefix, caplog, monkeypatch):
    monkeypatch.setattr(kafka_hanging, "SUSPECT_SECONDS", 1e-6)
    with ExitStack() as stack:
        yield Scene(broker, prefix, caplog, stack)


def test_an_open_transaction_is_no_alarm_even_if_it_ends_in_mid_look(scene, prefix, monkeypatch):
    monkeypatch.setattr(kafka_hanging, "DOUBT_SECONDS", 0)
    producer = scene.begin(prefix)
    assert scene.reports() == []
    ask, asked = kafka_hanging._coordinators, []

    def late(admin, producers):
        asked.append(producers)
        producer.commit_transaction()
        until(lambda: not ask(admin, producers).popitem()[1][1].topic_partitions)
        return ask(admin, producers)

    monkeypatch.setattr(kafka_hanging, "_coordinators", late)
    assert scene.reports() == []
    assert len(asked) == 1


def test_a_hanging_abort_is_reported_and_its_commands_cure_it(scene, monkeypatch):
    journal = scene.topics.journal
    write(scene.log, [Message(journal, None, b"before")])
    scene.hang(f"{scene.group}-1", journal, "abort", offsets=True)
    write(scene.log, [Message(journal, None, b"after")])
    ((level, text),) = scene.reports()
    assert level == logging.ERROR
    assert f"{journal} partition 0 at offset 1" in text
    assert re.search("CompleteAbort.*loses nothing", text)
    assert [found[0] for found in re.findall(ABORT, text)] == ["__consumer_offsets", journal]
    assert scene.reports() == []
    assert scene.watch.hanging() == 1
    later = time.monotonic() + hanging._REPEAT_SECONDS
    with monkeypatch.context() as patch:
        patch.setattr(hanging, "time", type("Clock", (), {"monotonic": lambda: later}))
        assert scene.reports() == [(level, text)]

    monkeypatch.setattr(kafka_group, "OVERDUE_SECONDS", 0)
    with closing(scene.log.join(scene.group, scene.topics.answers)) as member:
        until(lambda: not member.poll(0.3, 1).assigned and member._group.seat)
        until(lambda: not member.joined())
        scene.abort(text)
        assert assignment(member) == {0: 0}
        assert member.joined()
    assert values(drain(scene.log, journal)) == [b"before", b"after"]
    scene.watch.check()
    assert scene.watch.hanging() == 0


def test_what_may_have_been_committed_comes_with_a_warning_and_a_repair(scene, prefix):
    scene.hang(f"{prefix}-1", scene.topics.journal, "commit")
    scene.hang(f"{prefix}-2", scene.topics.labels, "commit")
    scene.hang(f"{prefix}-3", scene.topics.answers, "abort", timestamp=1)  # as if of an earlier one
    scene.hang(f"{prefix}-4", None, "abort", offsets=True)  # of another application
    answers, journal, labels = sorted(text for _, text in scene.reports())
    assert all("ABORTING ALONE LOSES RECORDS" in text for text in (answers, journal, labels))
    assert "CompleteCommit" in journal
    assert "To rebuild" in journal
    assert f"Delete {scene.topics.labels} and" in labels
    assert "may have been committed" in answers
    assert "send those answers again" in answers


def test_missing_rights_leave_a_warning(scene, broker, prefix, monkeypatch):
    scene.hang(f"{scene.group}-1", scene.topics.journal, "abort")
    for name, value in {
        "SECURITY_PROTOCOL": "SASL_SSL",
        "CA_FILE": str(broker.folder / "ca.pem"),
        "SASL_MECHANISM": "SCRAM-SHA-512",
        "USERNAME": "app",
        "PASSWORD": PASSWORD,
    }.items():
        monkeypatch.setenv(f"STREAMAGG_KAFKA_{name}", value)
    grant(broker, "app", prefix, {"TOPIC": ["DESCRIBE", "DESCRIBE_CONFIGS"]})
    grant(broker, "app", scene.topics.layout, {"TOPIC": ["READ"]})
    with closing(KafkaLog(broker.addresses["SASL"])) as log:
        scene.watch = Watch(log, scene.topics)
        assert scene.reports() == []
        monkeypatch.setattr(kafka_hanging, "DOUBT_SECONDS", 0)
        ((level, text),) = scene.reports()
        assert level == logging.WARNING
        assert f"find-hanging --topic {scene.topics.journal}" in text
        grant(broker, "app", prefix, {"TOPIC": ["READ"]})
        assert scene.reports() == []  # the same warning, as the transactional id is hidden
        grant(broker, "app", prefix, {"TRANSACTIONAL_ID": ["WRITE"]})
        ((level, text),) = scene.reports()
        assert level == logging.ERROR
        assert "find-hanging --topic __consumer_offsets" in text
