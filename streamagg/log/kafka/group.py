"""Keeps a consumer in its group, and tracks which partitions it owns.

This reaches into the client's coordinator, which is one reason why its minor version is pinned.
"""

import math
import time
from concurrent.futures import Future, wait
from typing import Any, NoReturn

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.structs import MemberState

from streamagg.log.background import in_background
from streamagg.log.kafka import client
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.protocol import LogError

SESSION_SECONDS = 10
HEARTBEAT_SECONDS = 0.5  # also how soon a member hears of a rebalance
MAX_POLL_SECONDS = 300
OVERDUE_SECONDS = 30.0
NO_OFFSET = -1


class _RebalanceDueError(Exception):
    """Breaks out of the client's poll, before it starts a join of its own."""


def _refuse_to_join(timeout_ms: float | None = None) -> NoReturn:
    raise _RebalanceDueError


class _Assignor(CooperativeStickyAssignor):  # type: ignore[misc]
    """The client's own keeps claiming partitions after an eviction, when others own them."""

    consumer: Any
    forfeited = False

    def metadata(self, topics: Any) -> Any:
        owned = sorted(self.consumer.assignment())
        if owned and self.consumer.group_metadata().generation_id < 0:
            self.forfeited = True
        self.member_assignment = [] if self.forfeited else owned
        return super().metadata(topics)


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """Rebalances run in the background, because the client discards or never completes a join
    that outlasts the poll which began it. Leave the consumer alone until `settle` returns True.
    """

    def __init__(self, cluster: Cluster, name: str, topic: str) -> None:
        self.cluster = cluster
        self.name = name
        self._topic = topic
        self._assignor = _Assignor()
        self.consumer = self._assignor.consumer = cluster.consumer(
            group_id=name,
            auto_offset_reset="none",  # a reset would skip or repeat records in silence
            partition_assignment_strategy=[self._assignor],
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=HEARTBEAT_SECONDS * 1000,
            max_poll_interval_ms=MAX_POLL_SECONDS * 1000,
        )
        self._coordinator = self.consumer._coordinator
        self._join = self._coordinator.ensure_active_group
        self._coordinator.ensure_active_group = _refuse_to_join
        self._rebalance: Future[None] | None = None
        self._last_contact = time.monotonic()
        self._unplaced: set[Any] = set()
        self._overdue_at = math.inf  # when a wait for committed offsets has become too long
        self._assigned: dict[Any, int] = {}
        self._revoked: set[Any] = set()
        self.seat: Any = None  # our generation and member id, as of the last finished rebalance
        self.consumer.subscribe([topic], listener=self)

    # The client calls these two on its I/O thread, where nothing may block.

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        self.consumer.pause(*assigned)
        for source in assigned:
            self.consumer.seek(source, 0)  # a placeholder, or the client would pick a position
        self._unplaced |= assigned

    def on_partitions_revoked(self, revoked: set[Any]) -> None:
        self._revoked |= revoked
        for source in revoked:
            self._assigned.pop(source, None)

    def settle(self, timeout: float) -> bool:
        """Start a rebalance if one is due. Returns whether none is running after `timeout`."""
        if self._coordinator.coordinator_id is not None:
            self._last_contact = time.monotonic()
        elif time.monotonic() - self._last_contact > client.CALL_SECONDS:
            raise LogError(f"Lost contact with Kafka at {self.cluster}.")
        # A revoked partition gets its next owner only in the following rebalance. Holding that back
        # until the caller has the news keeps its commits for the partition safe until then.
        if self._rebalance is None and not self._revoked and self._coordinator.need_rejoin():
            self._check_seat()
            self._rebalance = in_background(self._rejoin)
        return self.finish_rebalance(timeout)

    def finish_rebalance(self, timeout: float) -> bool:
        """Like `settle`, but starts none. Until we rejoin, the group cannot move on without us."""
        if self._rebalance is not None and wait([self._rebalance], timeout).done:
            self._rebalance.result()
            self._rebalance = None
        seat = self._check_seat()
        if seat.state == MemberState.STABLE:
            self.seat = seat
        return self._rebalance is None

    def _check_seat(self) -> Any:
        """Raise if we were evicted. The broker does not fence the generation -1 that follows."""
        seat = self.consumer.group_metadata()
        replaced = self.seat and (seat.generation_id < 0 or seat.member_id != self.seat.member_id)
        if replaced or self._assignor.forfeited:
            raise LogError(f"Group {self.name} dropped this member: its partitions have moved.")
        return seat

    def fetch(self, timeout: float, limit: int) -> Any:
        try:
            return self.consumer.poll(timeout * 1000, limit)
        except _RebalanceDueError:
            return {}

    def take_news(self) -> tuple[set[Any], dict[Any, int]]:
        """The partitions lost, and those gained with their committed offsets. Gains are paused."""
        news = self._revoked, self._assigned
        self._revoked, self._assigned = set(), {}
        return news

    def joined(self) -> bool:
        return (
            self.seat is not None
            and time.monotonic() < self._overdue_at  # with no offsets, there is no lag to show it
            and self._coordinator.coordinator_id is not None
            and self.consumer.group_metadata().generation_id >= 0
        )

    def _rejoin(self) -> None:
        patience_ms = (MAX_POLL_SECONDS + client.CALL_SECONDS) * 1000
        if self.seat is None:  # loads the topic's metadata, without which a leader assigns nothing
            self.consumer.end_offsets([TopicPartition(self._topic, 0)], client.CALL_SECONDS * 1000)
        self._coordinator.request_rejoin()
        if not self._join(timeout_ms=patience_ms):
            raise TimeoutError(f"group {self.name} did not finish rebalancing")
        # Under read_committed this waits until the last owner's open transaction has ended.
        unplaced = sorted(self._unplaced)
        self._overdue_at = time.monotonic() + OVERDUE_SECONDS
        committed = self._coordinator.fetch_committed_offsets(unplaced, timeout_ms=patience_ms)
        self._overdue_at = math.inf
        for source in unplaced:
            if source in committed:
                self.consumer.seek(source, committed[source].offset)
                self._assigned[source] = committed[source].offset
            else:
                self.consumer.seek_to_beginning(source)
                self._assigned[source] = NO_OFFSET
        self._unplaced.clear()
