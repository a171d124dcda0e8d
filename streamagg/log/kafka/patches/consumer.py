"""Consumers that tell what they know without blocking, and join a group only when told to."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, NoReturn

from kafka import KafkaConsumer
from kafka.admin import OffsetSpec
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.protocol.consumer import IsolationLevel

from streamagg.log.kafka.patches.decoding import BoundedFetcher
from streamagg.log.protocol import Record


class Progress(NamedTuple):
    partition: int
    position: int
    end: int  # as of the last fetch; 0 before the first


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """Of the methods added here, only `fetch` blocks."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._fetcher = BoundedFetcher(
            self._client, self._subscription, metrics=self._metrics, **self.config
        )

    def fetch(self, timeout: float, limit: int) -> list[Record]:
        by_partition = self.poll(timeout * 1000, limit)
        return list(chain.from_iterable(by_partition.values()))

    def known_topic_id(self, topic: str) -> object | None:
        topic_id: object | None = self._cluster.topic_id(topic)
        return topic_id

    def known_partition_count(self, topic: str) -> int:
        return len(self._cluster.partitions_for_topic(topic) or ())

    def request_metadata(self) -> None:
        self._cluster.request_update()

    def progress(self) -> Iterator[Progress]:
        """Of each assigned partition that has a position."""
        for source, state in dict(self._subscription.assignment).items():
            if state.position is not None:
                yield Progress(source.partition, state.position.offset, state.highwater or 0)

    def request_ends(self, sources: Iterable[Any], timeout: float) -> Any:
        """A future of these partitions' ends, with all that waits behind an open transaction."""
        fetcher = copy.copy(self._fetcher)
        fetcher._isolation_level = IsolationLevel.READ_UNCOMMITTED
        wanted = dict.fromkeys(sources, OffsetSpec.LATEST)
        return self._manager.call_soon(
            fetcher._fetch_offsets_by_times_async, wanted, timeout * 1000
        )


class GroupConsumer(Consumer):
    """Joins only in `rejoin`: the client discards a join that outlasts the poll which began it."""

    def __init__(self, **settings: Any) -> None:
        self._assignor = _Assignor(self)
        super().__init__(partition_assignment_strategy=[self._assignor], **settings)
        self._join = self._coordinator.ensure_active_group
        self._coordinator.ensure_active_group = _refuse_to_join

    def fetch(self, timeout: float, limit: int) -> list[Record]:
        try:
            return super().fetch(timeout, limit)
        except _RebalanceDueError:
            return []

    def has_coordinator(self) -> bool:
        return self._coordinator.coordinator_id is not None

    def needs_rejoin(self) -> bool:
        return bool(self._coordinator.need_rejoin())

    def rejoined_after_eviction(self) -> bool:
        return self._assignor.evicted

    def rejoin(self, timeout: float) -> bool:
        """Block until the group has rebalanced. Returns False if the time ran out."""
        self._coordinator.request_rejoin()
        return bool(self._join(timeout_ms=timeout * 1000))

    def committed_offsets(self, sources: Sequence[Any], timeout: float) -> dict[Any, int]:
        """Blocks until the last owner's open transaction has ended. Omits those with none."""
        found = self._coordinator.fetch_committed_offsets(sources, timeout_ms=timeout * 1000)
        return {source: committed.offset for source, committed in found.items()}


class _RebalanceDueError(Exception):
    """Breaks out of the client's poll, before it starts a join of its own."""


def _refuse_to_join(timeout_ms: float | None = None) -> NoReturn:
    raise _RebalanceDueError


class _Assignor(CooperativeStickyAssignor):  # type: ignore[misc]
    """The client's own keeps claiming partitions after an eviction, when others own them."""

    def __init__(self, consumer: Consumer) -> None:
        super().__init__()
        self._consumer = consumer
        self.evicted = False

    def metadata(self, topics: Any) -> Any:
        owned = sorted(self._consumer.assignment())
        if owned and self._consumer.group_metadata().generation_id < 0:
            self.evicted = True
        self.member_assignment = [] if self.evicted else owned
        return super().metadata(topics)
