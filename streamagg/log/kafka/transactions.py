"""Commits messages and a consumer group's offsets in one Kafka transaction."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from kafka import OffsetAndMetadata

from streamagg.log.kafka import client
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.kafka.producer import Producer
from streamagg.log.placement import Placer, size_of
from streamagg.log.protocol import Message

# A dead member's open transaction holds up its successor until it times out, so the timeout is
# short. A commit too big for it would fail for ever, so it grows by a step per this much work.
STEP_SECONDS = 10
STEP_MESSAGES = 200_000
STEP_BYTES = 64 << 20
MAX_STEPS = 90  # brokers allow 15 minutes by default


class Transactions:
    """Never use it after a failure: the client would commit that one's offsets with the next."""

    def __init__(self, cluster: Cluster, group: str, placer: Placer) -> None:
        self._cluster = cluster
        self._id = f"{group}-{uuid.uuid4().hex}"
        self._placer = placer
        self._open(STEP_SECONDS)

    def commit(
        self, messages: Sequence[Message], offsets: Mapping[Any, int], membership: Any
    ) -> None:
        """The broker refuses the offsets, and so all of it, unless `membership` is current."""
        placed = self._placer.group(messages)
        work = len(messages) / STEP_MESSAGES + sum(map(size_of, messages)) / STEP_BYTES
        timeout = STEP_SECONDS * min(1 + int(work), MAX_STEPS)
        if timeout != self._timeout:
            self.close()
            self._open(timeout)
        producer = self._producer

        def transact() -> None:
            producer.raw.begin_transaction()
            for (topic, partition), batch in placed.items():
                producer.send_batches(topic, partition, batch)
            if offsets:
                positions = {source: OffsetAndMetadata(offsets[source]) for source in offsets}
                producer.raw.send_offsets_to_transaction(positions, membership)
            producer.flush()
            producer.raw.commit_transaction()

        try:
            client.within(timeout - STEP_SECONDS + client.CALL_SECONDS, transact)
        except BaseException:
            client.quietly(producer.raw.abort_transaction)  # or readers would wait for the timeout
            raise

    def close(self) -> None:
        self._producer.close()

    def _open(self, timeout: int) -> None:
        self._timeout = timeout
        self._producer = Producer(
            self._cluster, transactional_id=self._id, transaction_timeout_ms=timeout * 1000
        )
        try:
            self._producer.raw.init_transactions()
        except BaseException:
            self.close()
            raise
