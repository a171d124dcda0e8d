"""Reads topics through librdkafka, a client that streamagg does not use."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from benchmarks.chaos.brokers import Brokers
from benchmarks.chaos.checks.records import Record
from benchmarks.chaos.waiting import PATIENCE_SECONDS, StuckError


def read(brokers: Brokers, topic: str) -> list[Record]:
    """Every committed record. Waits for open transactions to end."""
    records: list[Record] = []
    Follower(brokers, [topic], lambda _, record: records.append(record)).finish()
    return records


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
                "socket.timeout.ms": 10_000,
                "log_level": 0,
            }
        )
        consumer.assign(
            [
                TopicPartition(full, number, OFFSET_BEGINNING)
                for full, topic in self._topics.items()
                for number in self._brokers.numbers(topic)
            ]
        )
        while not self._stopping.is_set():
            for m in consumer.consume(5000, 0.2):
                if not m.error():
                    record = Record(m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value())
                    self._take(self._topics[m.topic()], record)
                elif m.error().code() == KafkaError._PARTITION_EOF:
                    self._reached[self._topics[m.topic()], m.partition()] = m.offset()
        consumer.close()
