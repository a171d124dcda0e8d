"""Feeds and watches a real broker through librdkafka, which takes little from the systems."""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from benchmarks.processes import RunError
from benchmarks.speed.kafka.recount import Arrival
from services.kafka import LocalKafka

PARTITIONS = 6
_CALL_SECONDS = 60


class Broker:
    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap
        self.settings: dict[str, Any] = {
            "bootstrap.servers": bootstrap,
            "enable.metrics.push": False,
            "socket.nagle.disable": True,
            "log_level": 0,
        }
        self._admin = AdminClient(self.settings)
        self._loader = Producer(
            self.settings | {"transactional.id": "loader", "transaction.timeout.ms": 900_000}
        )
        self._loader.init_transactions(_CALL_SECONDS)

    @contextmanager
    def topics(self, *names: str) -> Iterator[str]:
        """Create these under a new prefix. At the end, delete every topic that mentions it."""
        prefix = f"speed-{uuid.uuid4().hex[:8]}"
        wanted = [NewTopic(f"{prefix}.{name}", PARTITIONS) for name in names]
        for future in self._admin.create_topics(wanted).values():
            future.result()
        for topic in wanted:  # the broker learns of it a little after the controller
            while topic.topic not in self._admin.list_topics().topics:
                time.sleep(0.05)
        yield prefix
        own = [name for name in self._admin.list_topics().topics if prefix in name]
        for future in self._admin.delete_topics(own).values():
            future.result()

    def load(self, topic: str, records: Iterable[tuple[bytes, bytes]]) -> float:
        """Write one transaction, so that a reader meets all of it at once. Returns when."""
        self._loader.begin_transaction()
        for key, value in records:
            while True:
                try:
                    self._loader.produce(topic, value, key)
                    break
                except BufferError:
                    self._loader.poll(0.01)
        self._loader.flush()
        released = time.time()
        self._loader.commit_transaction(_CALL_SECONDS)
        return released


class Reader:
    """Reads a topic's committed records from its start."""

    def __init__(self, broker: Broker, topic: str) -> None:
        settings = {
            "group.id": "unused",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
        }
        self._consumer: Any = Consumer(broker.settings | settings)
        numbers = self._consumer.list_topics(topic, _CALL_SECONDS).topics[topic].partitions
        if not numbers:
            raise RunError(f"the topic {topic} does not exist")
        self._consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in numbers])

    def arrivals(self, timeout: float) -> list[Arrival]:
        messages = self._take(timeout)
        now = time.time()
        return [(now, message.value()) for message in messages]

    def writes(self, timeout: float) -> list[Arrival]:
        """With the times that their producer gave them, for a reader that comes late."""
        return [(message.timestamp()[1] / 1000, message.value()) for message in self._take(timeout)]

    def close(self) -> None:
        self._consumer.close()

    def _take(self, timeout: float) -> list[Any]:
        # A consume() with a timeout would wait for a full batch.
        first = self._consumer.poll(timeout)
        messages = [] if first is None else [first, *self._consumer.consume(10_000, 0)]
        for message in messages:
            if message.error():
                raise RunError(f"could not read {message.topic()}: {message.error()}")
        return messages


@contextmanager
def warm_broker() -> Iterator[Broker]:
    """One node, whose JVM has compiled the paths of transactions and fetches."""
    with LocalKafka(settings={"log.segment.delete.delay.ms": 1000}) as cluster:
        broker = Broker(cluster.bootstrap)
        records = [(b"%d" % n, bytes(80)) for n in range(500)]
        with broker.topics("warm") as prefix, closing(Reader(broker, f"{prefix}.warm")) as reader:
            for _ in range(200):
                broker.load(f"{prefix}.warm", records)
                reader.arrivals(0)
        yield broker
