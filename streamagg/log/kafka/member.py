"""A member of a Kafka consumer group, with the transactional producer that it fences."""

import time
from collections.abc import Mapping, Sequence

from kafka import TopicPartition

from streamagg.log.failure import FirstFailure
from streamagg.log.kafka import client
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.kafka.flow import Flow
from streamagg.log.kafka.group import NO_OFFSET, SESSION_SECONDS, Group
from streamagg.log.kafka.transactions import Transactions
from streamagg.log.placement import Placer
from streamagg.log.protocol import LogError, Message, Poll

GROUP_CHECK_SECONDS = 0.25  # how often a long poll looks for a rebalance


class KafkaMember:
    def __init__(
        self, cluster: Cluster, group: str, topic: str, identity: str, placer: Placer
    ) -> None:
        self._cluster = cluster
        self._topic = topic
        self._identity = identity
        with cluster.translated(f"join group {group}"):
            self._transactions = Transactions(cluster, group, placer)
            try:
                self._group = Group(cluster, group, topic)
            except BaseException:
                self._transactions.close()
                raise
        self._consumer = self._group.consumer
        self._committed: dict[int, int] = {}  # of the partitions that the caller knows it owns
        self._flow = Flow(self._group, topic)
        self._failure = FirstFailure()
        self._closed = False

    def poll(self, timeout: float, limit: int) -> Poll:
        deadline = time.monotonic() + timeout
        with self._failure.guard(), self._cluster.translated(f"read {self._topic}"):
            while True:
                time_left = max(deadline - time.monotonic(), 0)
                wait = min(time_left, GROUP_CHECK_SECONDS)
                client.check_identity(self._consumer, self._topic, self._identity)
                if self._group.settle(wait):
                    if rebalanced := self._take_changes():
                        return rebalanced
                    if records := self._flow.fetch(wait, limit):
                        return Poll((), {}, records)
                if time.monotonic() >= deadline:
                    return Poll((), {}, ())

    def commit(self, messages: Sequence[Message], offsets: Mapping[int, int]) -> None:
        with self._failure.guard(), self._cluster.translated("commit"):
            # Racing our own rejoin could fail the commit. The caller would then leave and join,
            # and so do the same to the other members, without end. If the wait runs out, the
            # group is still waiting for someone, and our old generation is still good.
            self._group.finish_rebalance(SESSION_SECONDS)
            client.check_identity(self._consumer, self._topic, self._identity)
            if self._group.membership is None:
                raise LogError("Cannot commit before the group has accepted this member.")
            for partition in offsets:
                if partition not in self._committed:
                    raise self._not_owned(partition)
            if not messages and not offsets:
                return
            # The broker fences only a commit with offsets, so with none we repeat the last ones.
            fenced = {
                TopicPartition(self._topic, partition): offset
                for partition, offset in (offsets or self._committed).items()
            }
            self._transactions.commit(messages, fenced, self._group.membership)
            self._committed.update(offsets)

    def seek(self, partition: int, offset: int) -> None:
        if partition not in self._committed:
            raise self._not_owned(partition)
        self._flow.seeks[partition] = offset

    def pause(self, partition: int) -> None:
        if partition in self._committed:
            self._flow.paused.add(partition)

    def resume(self, partition: int) -> None:
        self._flow.paused.discard(partition)

    def joined(self) -> bool:
        return self._failure.error is None and self._group.joined()

    def positions(self) -> Mapping[int, int]:
        return self._flow.positions | self._flow.seeks

    def lag(self) -> Mapping[int, int]:
        return self._flow.lag

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._failure.error = LogError("The member is closed.")
            self._transactions.close()
            client.close_consumer(self._consumer)

    def _take_changes(self) -> Poll | None:
        changes = self._group.take_changes()
        revoked = sorted(changes.revoked & self._committed.keys())
        offsets = changes.assigned
        if not revoked and not offsets:
            return None
        for partition in revoked:
            del self._committed[partition]
        self._committed.update(offsets)
        unplaced = sorted(partition for partition in offsets if offsets[partition] == NO_OFFSET)
        assigned = offsets | dict.fromkeys(unplaced, 0)
        self._flow.reassign(revoked, assigned)
        return Poll(revoked, assigned, (), unplaced)

    def _not_owned(self, partition: int) -> LogError:
        return LogError(f"This member does not own {self._topic} partition {partition}.")
