"""What the brokers say of the topics, asked through librdkafka, which streamagg does not use."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ElectionType,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
)

from benchmarks.chaos.records import Record
from benchmarks.chaos.waiting import PATIENCE_SECONDS, StuckError, until

_ASK_SECONDS = 4
_CLIENT = {"log_level": 0, "socket.timeout.ms": 10_000}


class Placement(NamedTuple):
    leader: int
    replicas: int
    in_sync: int


class Brokers:
    """Topics go by the names after the prefix. With no answer, the result is empty."""

    def __init__(self, bootstrap: str, prefix: str, partitions: int) -> None:
        self.bootstrap, self.prefix, self.partitions = bootstrap, prefix, partitions
        self._admin: Any = AdminClient({"bootstrap.servers": bootstrap, **_CLIENT})

    def full(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def ends(self, topic: str) -> dict[int, int]:
        """The offset after the last record of each partition, committed or not."""

        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]

        def end(source: Any) -> Any:
            return until(
                f"the end of {topic}",
                lambda: self._ask(self._admin.list_offsets, {source: latest}),
            )

        return {source.partition: end(source).offset for source in self.sources(topic)}

    def placements(self) -> dict[tuple[str, int], Placement]:
        try:
            topics = self._admin.list_topics(timeout=_ASK_SECONDS).topics
        except KafkaException:
            return {}
        return {
            (name, number): Placement(found.leader, len(found.replicas), len(found.isrs))
            for name, topic in topics.items()
            if name.startswith(self.full(""))
            for number, found in topic.partitions.items()
        }

    def setting(self, topic: str, name: str) -> str:
        request = [ConfigResource("topic", topic)]
        found = until(
            f"{topic}'s settings", lambda: self._ask(self._admin.describe_configs, request)
        )
        return str(found[name].value)

    def compact_eagerly(self, topic: str) -> None:
        """So that the cleaner runs during the faults, and not an hour later."""
        settings = {
            "segment.ms": "60000",
            "min.cleanable.dirty.ratio": "0.2",
            "min.compaction.lag.ms": "180000",  # the watcher must get to see every record
        }
        changes = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resource = ConfigResource("topic", self.full(topic), incremental_configs=changes)
        self._admin.incremental_alter_configs([resource])[resource].result()

    def spread_leaders(self) -> None:
        """Give a broker that has returned its partitions, which Kafka would do minutes later."""
        with suppress(KafkaException):
            self._admin.elect_leaders(ElectionType.PREFERRED).result()

    def sources(self, topic: str) -> list[Any]:
        count = 1 if topic == "dead-letters" else self.partitions
        return [TopicPartition(self.full(topic), n, OFFSET_BEGINNING) for n in range(count)]

    def read(self, topic: str) -> list[Record]:
        """Every committed record. Waits for open transactions to end."""
        records: list[Record] = []
        Follower(self, [topic], lambda _, record: records.append(record)).finish()
        return records

    def _ask(self, call: Callable[..., Any], request: Any) -> Any:
        (future,) = call(request, request_timeout=_ASK_SECONDS).values()
        try:
            return future.result()
        except KafkaException:
            return None


class Follower:
    """Hands over the committed records of some topics, from their start, on its own thread."""

    def __init__(
        self, brokers: Brokers, topics: Iterable[str], take: Callable[[str, Record], None]
    ) -> None:
        self._brokers, self._take = brokers, take
        self._topics = {brokers.full(topic): topic for topic in topics}
        self._reached: dict[tuple[str, int], int] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Read all that has been written, then stop."""
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            for topic in self._topics.values():
                for partition, end in self._brokers.ends(topic).items():
                    while self._reached.get((topic, partition), 0) < end:
                        if time.monotonic() > deadline or not self._thread.is_alive():
                            raise StuckError(f"could not read {topic} to its end")
                        time.sleep(0.05)
        finally:
            self.stop()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        consumer: Any = Consumer(
            {
                "bootstrap.servers": self._brokers.bootstrap,
                "group.id": f"unused-{uuid.uuid4().hex}",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "auto.offset.reset": "earliest",
                "fetch.min.bytes": 1 << 16,
                "fetch.wait.max.ms": 300,
                **_CLIENT,
            }
        )
        consumer.assign(
            [s for topic in self._topics.values() for s in self._brokers.sources(topic)]
        )
        while not self._stopping.is_set():
            for m in consumer.consume(5000, 0.2):
                if not m.error():
                    record = Record(m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value())
                    self._take(self._topics[m.topic()], record)
                elif m.error().code() == KafkaError._PARTITION_EOF:
                    self._reached[self._topics[m.topic()], m.partition()] = m.offset()
        consumer.close()
