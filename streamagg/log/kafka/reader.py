"""Reads a whole Kafka topic, in no group."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kafka import TopicPartition

from streamagg.log.kafka import client
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.placement import choose
from streamagg.log.protocol import LogError, Record, TopicInfo

POLL_RECORDS = 5000
_DRAIN_POLL_SECONDS = 0.05
STALL_SECONDS = 90.0  # outlasts an abandoned transaction with Kafka's default timeout


class KafkaReader:
    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        partitions: Sequence[int] | None,
        describe: Callable[[str], TopicInfo],
    ) -> None:
        self._cluster = cluster
        self._topic = topic
        self._describe = describe
        info = describe(topic)
        self._identity = info.identity
        self._reads_all = partitions is None
        chosen = choose(topic, info.partitions, partitions)
        self._sources = [TopicPartition(topic, partition) for partition in chosen]
        self._unread: deque[Record] = deque()  # what an abandoned drain had fetched
        self._consumer = cluster.consumer()
        self._consumer.assign(self._sources)

    def poll(self, timeout: float) -> Sequence[Record]:
        records = list(self._unread) or self._fetch(timeout)
        self._unread.clear()
        return records

    def drain(self) -> Iterator[Record]:
        info = self._describe(self._topic)
        if info.identity != self._identity:
            raise client.recreated(self._topic)
        self._add_partitions(info.partitions)
        # The read_committed end stops at the first transaction with no marker yet. That may be
        # one whose commit has just returned, or an open one with committed records behind it.
        probe = self._cluster.consumer(isolation_level="read_uncommitted")
        try:
            with self._cluster.translated(f"find the end of {self._topic}"):
                ends = probe.end_offsets(self._sources, client.CALL_SECONDS * 1000)
        finally:
            client.close_consumer(probe)
        return self._read_to(ends)

    def seek(self, partition: int, offset: int) -> None:
        self._unread = deque(record for record in self._unread if record.partition != partition)
        self._consumer.seek(TopicPartition(self._topic, partition), offset)

    def close(self) -> None:
        client.close_consumer(self._consumer)

    def _read_to(self, ends: dict[Any, int]) -> Iterator[Record]:
        last_behind = None
        deadline = 0.0
        while True:
            while self._unread:
                yield self._unread.popleft()
            behind = self._positions_short_of(ends)
            if not behind:
                return
            if behind != last_behind:
                last_behind = behind
                deadline = time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise LogError(
                    f"Reading {self._topic} stalled for {STALL_SECONDS:.0f} s: Kafka at "
                    f"{self._cluster} is down, or a producer has left a transaction open."
                )
            self._unread.extend(self._fetch(_DRAIN_POLL_SECONDS))

    def _positions_short_of(self, ends: dict[Any, int]) -> dict[Any, int]:
        """Positions end a drain, since the last offset may be a marker or an aborted record."""
        behind = {}
        with self._cluster.translated(f"read {self._topic}"):
            for source, end in ends.items():
                position = self._consumer.position(source, timeout_ms=1000) or 0
                if position < end:
                    behind[source] = position
        return behind

    def _fetch(self, timeout: float) -> list[Record]:
        with self._cluster.translated(f"read {self._topic}"):
            self._add_partitions(self._consumer.known_partition_count(self._topic))
            records: list[Record] = self._consumer.fetch(timeout, POLL_RECORDS)
            client.check_identity(self._consumer, self._topic, self._identity)
            return records

    def _add_partitions(self, count: int) -> None:
        if self._reads_all and count > len(self._sources):
            self._sources = [TopicPartition(self._topic, partition) for partition in range(count)]
            self._consumer.assign(self._sources)
