"""Keeps a consumer in its group, and tracks which partitions it owns."""

import math
import time
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.structs import MemberState

from streamagg.log.background import in_background
from streamagg.log.kafka import client
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.kafka.patches.consumer import GroupConsumer
from streamagg.log.protocol import LogError

SESSION_SECONDS = 10
HEARTBEAT_SECONDS = 0.5  # also how soon a member hears of a rebalance
MAX_POLL_SECONDS = 300
OVERDUE_SECONDS = 30.0
NO_OFFSET = -1


class Changes(NamedTuple):
    revoked: set[int]
    assigned: dict[int, int]  # partition -> committed offset, or NO_OFFSET. They are paused.


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """Rebalances run in the background. Leave the consumer alone until `settle` returns True."""

    def __init__(self, cluster: Cluster, name: str, topic: str) -> None:
        self.cluster = cluster
        self.name = name
        self._topic = topic
        self.consumer: GroupConsumer = cluster.consumer(
            GroupConsumer,
            group_id=name,
            auto_offset_reset="none",  # a reset would skip or repeat records in silence
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=HEARTBEAT_SECONDS * 1000,
            max_poll_interval_ms=MAX_POLL_SECONDS * 1000,
        )
        self._rebalance: Future[None] | None = None
        self._last_contact = time.monotonic()
        self._unplaced: set[Any] = set()
        self._overdue_at = math.inf  # when a wait for committed offsets has become too long
        self._changes = Changes(set(), {})
        self.membership: Any = None  # our generation and member id, as of the last rebalance
        self.consumer.subscribe([topic], listener=self)

    # The client calls these two on its I/O thread, where nothing may block.

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        self.consumer.pause(*assigned)
        for source in assigned:
            self.consumer.seek(source, 0)  # a placeholder, or the client would pick a position
        self._unplaced |= assigned

    def on_partitions_revoked(self, revoked: set[Any]) -> None:
        for source in revoked:
            self._changes.revoked.add(source.partition)
            self._changes.assigned.pop(source.partition, None)

    def settle(self, timeout: float) -> bool:
        """Start a rebalance if one is due. Returns whether none is running after `timeout`."""
        if self.consumer.has_coordinator():
            self._last_contact = time.monotonic()
        elif time.monotonic() - self._last_contact > client.CALL_SECONDS:
            raise LogError(f"Lost contact with Kafka at {self.cluster}.")
        # A revoked partition gets its next owner only in the following rebalance. Holding that back
        # until the caller has been told keeps its commits for the partition safe until then.
        if self._rebalance is None and not self._changes.revoked and self.consumer.needs_rejoin():
            self._current_membership()
            self._rebalance = in_background(self._rejoin)
        return self.finish_rebalance(timeout)

    def finish_rebalance(self, timeout: float) -> bool:
        """Like `settle`, but starts none. Until we rejoin, the group cannot move on without us."""
        if self._rebalance is not None and wait([self._rebalance], timeout).done:
            self._rebalance.result()
            self._rebalance = None
        current = self._current_membership()
        if current.state == MemberState.STABLE:
            self.membership = current
        return self._rebalance is None

    def take_changes(self) -> Changes:
        """What has changed since the last call."""
        changes = self._changes
        self._changes = Changes(set(), {})
        return changes

    def joined(self) -> bool:
        return (
            self.membership is not None
            and time.monotonic() < self._overdue_at  # lag cannot show a wait for offsets
            and self.consumer.has_coordinator()
            and self.consumer.group_metadata().generation_id >= 0
        )

    def _current_membership(self) -> Any:
        """Raise if we were evicted. The broker does not fence the generation -1 that follows."""
        current = self.consumer.group_metadata()
        replaced = self.membership is not None and (
            current.generation_id < 0 or current.member_id != self.membership.member_id
        )
        if replaced or self.consumer.rejoined_after_eviction():
            raise LogError(f"Group {self.name} dropped this member: its partitions have moved.")
        return current

    def _rejoin(self) -> None:
        timeout = MAX_POLL_SECONDS + client.CALL_SECONDS
        if self.membership is None:  # without the topic's metadata, a leader assigns nothing
            self.consumer.end_offsets([TopicPartition(self._topic, 0)], client.CALL_SECONDS * 1000)
        if not self.consumer.rejoin(timeout):
            raise TimeoutError(f"group {self.name} did not finish rebalancing")
        unplaced = sorted(self._unplaced)
        self._overdue_at = time.monotonic() + OVERDUE_SECONDS
        committed = self.consumer.committed_offsets(unplaced, timeout)
        self._overdue_at = math.inf
        for source in unplaced:
            if source in committed:
                self.consumer.seek(source, committed[source])
            else:
                self.consumer.seek_to_beginning(source)
            self._changes.assigned[source.partition] = committed.get(source, NO_OFFSET)
        self._unplaced.clear()
