"""Fetches a group member's records: seeks, pauses, turns among partitions, and lag."""

import copy
import time
from collections.abc import Collection, Mapping
from typing import Any

from kafka import TopicPartition, errors
from kafka.protocol.consumer import IsolationLevel, OffsetSpec

from streamagg.log.kafka import client
from streamagg.log.kafka.group import Group
from streamagg.log.kafka.patches.polls import POLL_BYTES
from streamagg.log.protocol import Record, SetupError

MEASURE_SECONDS = 1.0  # how often the ends of paused partitions are asked for
DOUBT_SECONDS = 20.0
"""A deposed leader may deny offsets that its successor has, until we hear of the change."""


class Flow:
    """Wishes are noted, and carried out by the next fetch: a rebalance may have the consumer."""

    def __init__(self, group: Group, topic: str) -> None:
        self.seeks: dict[int, int] = {}
        self.paused: set[int] = set()
        self.positions: dict[int, int] = {}
        self.lag: dict[int, int] = {}
        self._group = group
        self._consumer = group.consumer
        self._topic = topic
        self._served: int | None = None  # the partition that filled the last poll
        self._ends: dict[int, int] = {}
        self._measuring: Any = None
        self._measured_at = 0.0
        self._doubts: dict[int, tuple[float, float]] = {}  # when they began, and were last fed

    def reassign(self, revoked: Collection[int], assigned: Mapping[int, int]) -> None:
        for partition in revoked:
            self.seeks.pop(partition, None)
            self.paused.discard(partition)
            del self.positions[partition]
        self.positions.update(assigned)
        self.lag = {partition: self.lag.get(partition, 0) for partition in self.positions}

    def fetch(self, timeout: float, limit: int) -> list[Record]:
        while self.seeks:
            partition, offset = self.seeks.popitem()
            self._consumer.seek(TopicPartition(self._topic, partition), offset)
        # Left alone, the client hands out megabytes of one partition before it turns to the next.
        records = []
        if self._served is not None:
            records = self._read(0, limit, self.paused | {self._served})
        records = records or self._read(timeout, limit, self.paused)
        full = len(records) >= limit or sum(len(r.value or b"") for r in records) > POLL_BYTES / 2
        self._served = records[-1].partition if full else None
        self._measure()
        return records

    def _read(self, timeout: float, limit: int, paused: set[int]) -> list[Record]:
        owned = self._consumer.assignment()
        self._consumer.pause(*(source for source in owned if source.partition in paused))
        self._consumer.resume(*(source for source in owned if source.partition not in paused))
        try:
            return client.to_records(self._group.fetch(timeout, limit))
        except errors.OffsetOutOfRangeError as error:
            ((source, offset),) = error.args[0].items()
            self._judge_range(source, offset)
            time.sleep(min(timeout, 0.1))
            return []

    def _judge_range(self, source: Any, offset: int) -> None:
        """Raise, unless the offset may yet turn out to exist."""
        start = self._consumer.beginning_offsets([source], client.CALL_SECONDS * 1000)[source]
        if offset < start:
            cause = f"retention has deleted offsets {offset} to {start - 1} before they were read"
        else:
            now = time.monotonic()
            since, last = self._doubts.get(source.partition, (now, now))
            since = since if now - last < DOUBT_SECONDS else now
            self._doubts[source.partition] = since, now
            if now - since < DOUBT_SECONDS:
                self._consumer._client.cluster.request_update()
                return
            cause = "the topic was created again, or Kafka has lost its newest records"
        raise SetupError(
            f"Offset {offset} of {self._topic} partition {source.partition} is out of range: "
            f"{cause}. To go on without them, stop every member of the group and run: "
            f"kafka-consumer-groups.sh --bootstrap-server {self._group.cluster} "
            f"--group {self._group.name} --topic {self._topic}:{source.partition} "
            f"--reset-offsets --to-{'earliest' if offset < start else 'latest'} --execute"
        )

    def _measure(self) -> None:
        self._ask_for_paused_ends()
        lag = dict(self.lag)
        # The client's own position() may block.
        for source, state in dict(self._consumer._subscription.assignment).items():
            if state.position is not None:
                self.positions[source.partition] = state.position.offset
                end = max(state.highwater or 0, self._ends.get(source.partition, 0))
                lag[source.partition] = max(end - state.position.offset, 0)
        self.lag = lag

    def _ask_for_paused_ends(self) -> None:
        """A partition that is not fetched brings no news of its end. Does not block."""
        if self._measuring is not None and self._measuring.is_done:
            if self._measuring.succeeded():
                found = self._measuring.value
                self._ends.update({source.partition: at.offset for source, at in found.items()})
            self._measuring = None
        due = time.monotonic() - self._measured_at > MEASURE_SECONDS
        if self.paused and self._measuring is None and due:
            self._measured_at = time.monotonic()
            wanted = {TopicPartition(self._topic, p): OffsetSpec.LATEST for p in self.paused}
            # The read_committed end would hide all that waits behind an open transaction.
            fetcher = copy.copy(self._consumer._fetcher)
            fetcher._isolation_level = IsolationLevel.READ_UNCOMMITTED
            self._measuring = fetcher._manager.call_soon(
                fetcher._fetch_offsets_by_times_async, wanted, client.CALL_SECONDS * 1000
            )
