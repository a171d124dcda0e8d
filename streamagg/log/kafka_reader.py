"""Reads a whole Kafka topic, in no group."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from kafka import TopicPartition

from streamagg.log import kafka_client as client
from streamagg.log.base import LogError, Record

POLL_RECORDS = 5000
STALL_SECONDS = 90.0  # outlasts an abandoned transaction with Kafka's default timeout


class KafkaReader:
    def __init__(self, bootstrap: str, topic: str, partitions: Sequence[int]) -> None:
        self._bootstrap = bootstrap
        self._topic = topic
        self._sources = [TopicPartition(topic, partition) for partition in partitions]
        self._unread: deque[Record] = deque()  # what an abandoned drain had fetched
        self._consumer = client.open_consumer(bootstrap)
        self._consumer.assign(self._sources)

    def poll(self, timeout: float) -> Sequence[Record]:
        records = list(self._unread) or self._fetch(timeout)
        self._unread.clear()
        return records

    def drain(self) -> Iterator[Record]:
        # The read_committed end stops at the first transaction with no marker yet. That may be
        # one whose commit has just returned, or an open one with committed records behind it.
        probe = client.open_consumer(self._bootstrap, isolation_level="read_uncommitted")
        try:
            with client.translated(self._bootstrap, f"find the end of {self._topic}"):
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
            with client.translated(self._bootstrap, f"read {self._topic}"):
                positions = {s: self._consumer.position(s, timeout_ms=1000) or 0 for s in ends}
            behind = {source: at for source, at in positions.items() if at < ends[source]}
            if not behind:
                return
            if behind != last:
                last, deadline = behind, time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise LogError(
                    f"Reading {self._topic} stalled for {STALL_SECONDS:.0f} s: Kafka at "
                    f"{self._bootstrap} is down, or a producer has left a transaction open."
                )
            self._unread.extend(self._fetch(0.05))

    def _fetch(self, timeout: float) -> list[Record]:
        with client.translated(self._bootstrap, f"read {self._topic}"):
            return client.to_records(self._consumer.poll(timeout * 1000, POLL_RECORDS))
