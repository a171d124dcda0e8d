"""A Kafka producer with a bounded buffer, whose failures cannot go unnoticed."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from kafka import Serializer

from streamagg.log.kafka import client
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.kafka.patches import encoding
from streamagg.log.placement import size_of
from streamagg.log.protocol import TOPIC_MESSAGE_BYTES, Message

MAX_OUTSTANDING_BYTES = 32 << 20
_BOOKKEEPING_BYTES = 1024  # what a message costs us beside its content
_NULL = object()


class _Nullable(Serializer):  # type: ignore[misc]
    """Gets a record with neither key nor value, which Kafka allows, past the client's check."""

    def serialize(self, topic: str, headers: object, data: object) -> object:
        return None if data is _NULL else data


class _Sent(NamedTuple):
    future: Any
    size: int


class Producer:
    """Raises the client's own errors. After one, close it."""

    def __init__(self, cluster: Cluster, **settings: Any) -> None:
        timeout_ms = int(client.CALL_SECONDS * 1000)
        self.raw: encoding.BatchProducer = cluster.connect(
            encoding.BatchProducer,
            enable_idempotence=True,
            metrics_enabled=False,
            value_serializer=_Nullable(),
            batch_size=encoding.BATCH_BYTES,
            linger_ms=2,
            max_request_size=TOPIC_MESSAGE_BYTES,
            max_block_ms=timeout_ms,
            request_timeout_ms=timeout_ms // 2,
            delivery_timeout_ms=timeout_ms,
            # The client sleeps this long whenever a transaction closely follows the last.
            retry_backoff_ms=10,
            **settings,
        )
        self._outstanding: deque[_Sent] = deque()
        self._outstanding_bytes = 0
        outstanding = self._outstanding  # the sender's thread must not keep `self` alive
        self.raw.follow_splits(lambda future: outstanding.append(_Sent(future, 0)))

    def send(self, message: Message, partition: int, timestamp: int) -> None:
        self._make_room()
        future = self.raw.send(
            message.topic,
            key=message.key,
            value=_NULL if message.value is None else message.value,
            # The client cannot write a null header value.
            headers=[(name, value or b"") for name, value in message.headers],
            partition=partition,
            timestamp_ms=timestamp,
        )
        size = size_of(message) + _BOOKKEEPING_BYTES
        self._outstanding.append(_Sent(future, size))
        self._outstanding_bytes += size

    def send_batches(self, topic: str, partition: int, messages: Sequence[Message]) -> None:
        """Only inside a transaction."""
        for batch in encoding.encode(messages):
            self._make_room()
            future = self.raw.send_batch(topic, partition, batch)
            self._outstanding.append(_Sent(future, len(batch.data)))
            self._outstanding_bytes += len(batch.data)

    def flush(self) -> None:
        """The client's own flush and commit both pass over a failed batch."""
        while self._outstanding:
            self._confirm_oldest()

    def close(self) -> None:
        """Drop whatever is unsent."""
        self.raw.drop_unsent()
        client.quietly(lambda: self.raw.close(timeout=1))

    def _make_room(self) -> None:
        while self._outstanding and (
            self._outstanding[0].future.is_done or self._outstanding_bytes > MAX_OUTSTANDING_BYTES
        ):
            self._confirm_oldest()

    def _confirm_oldest(self) -> None:
        future, size = self._outstanding[0]
        if not future.succeeded():
            self.raw.wake_sender()
            future.get(client.CALL_SECONDS)
        self._outstanding.popleft()
        self._outstanding_bytes -= size
