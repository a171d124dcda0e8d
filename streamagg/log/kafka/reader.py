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
        self._identity, count = describe(topic)
        self._whole = partitions is None
        self._sources = [TopicPartition(topic, p) for p in choose(topic, count, partitions)]
        self._unread: deque[Record] = deque()  # what an abandoned drain had fetched
        self._consumer = cluster.consumer()
        self._consumer.assign(self._sources)

    def poll(self, timeout: float) -> Sequence[Record]:
        records = list(self._unread) or self._fetch(timeout)
        self._unread.clear()
        return records

    def drain(self) -> Iterator[Record]:
        identity, count = self._describe(self._topic)
        if identity != self._identity:
            raise client.recreated(self._topic)
        self._widen(count)
        # The read_committed end stops at the first transaction with no marker yet. That may be
        # one whose commit has just returned, or an open one with committed records behind it.
        probe = self._cluster.consumer(isolation_level="read_uncommitted")
        try:
            with self._cluster.translated(f"find the end of {self._topic}"):
                ends = probe.end_offsets(self._sources, client.CALL_SECONDS * 1000)
        finally:
            client.close_consumer(probe)
        return self._read_to(ends)

    def close(self) -> None:
        client.close_consumer(self._consumer)

    def _read_to(self, ends: dict[Any, int]) -> Iterator[Record]:
        # Positions decide, since the last offset may be a marker or an aborted record.
        last, deadline = None, 0.0
        while True:
            while self._unread:
                yield self._unread.popleft()
            with self._cluster.translated(f"read {self._topic}"):
                positions = {s: self._consumer.position(s, timeout_ms=1000) or 0 for s in ends}
            behind = {source: at for source, at in positions.items() if at < ends[source]}
            if not behind:
                return
            if behind != last:
                last, deadline = behind, time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise LogError(
                    f"Reading {self._topic} stalled for {STALL_SECONDS:.0f} s: Kafka at "
                    f"{self._cluster} is down, or a producer has left a transaction open."
                )
            self._unread.extend(self._fetch(0.05))

    def _fetch(self, timeout: float) -> list[Record]:
        with self._cluster.translated(f"read {self._topic}"):
            self._widen(len(self._consumer._cluster.partitions_for_topic(self._topic) or ()))
            fetched = self._consumer.poll(timeout * 1000, POLL_RECORDS)
            client.check_identity(self._consumer, self._topic, self._identity)
            return client.to_records(fetched)

    def _widen(self, count: int) -> None:
        if self._whole and count > len(self._sources):
            self._sources = [TopicPartition(self._topic, partition) for partition in range(count)]
            self._consumer.assign(self._sources)
