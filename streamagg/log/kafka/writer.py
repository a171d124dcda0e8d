"""Writes to Kafka outside a transaction."""

import time
from contextlib import suppress

from streamagg.log.kafka.cluster import Cluster
from streamagg.log.kafka.producer import Producer
from streamagg.log.placement import Placer
from streamagg.log.protocol import LogError, Message

RECOUNT_SECONDS = 30.0


class KafkaWriter:
    """Once a message is lost, `send` raises until a `flush` has reported it, then works again."""

    def __init__(self, cluster: Cluster, placer: Placer) -> None:
        self._cluster = cluster
        self._placer = placer
        self._producer: Producer | None = Producer(cluster)
        self._failure: LogError | None = None
        self._timestamp = 0
        self._flushed = True
        self._counted_at = time.monotonic()

    def send(self, message: Message) -> None:
        if self._failure:
            raise self._failure
        # Only after a flush, since a key that moves to another partition loses its order.
        if self._flushed and time.monotonic() - self._counted_at > RECOUNT_SECONDS:
            self._counted_at = time.monotonic()
            if self._placer.recount():
                self._disconnect()  # the client knows only the old partitions
        self._flushed = False
        partition = self._placer.place(message)
        self._producer = self._producer or Producer(self._cluster)
        self._timestamp = max(self._timestamp, int(time.time() * 1000))
        try:
            with self._cluster.translated("write"):
                self._producer.send(message, partition, self._timestamp)
        except LogError as error:
            self._failure = error
            self._disconnect()
            raise

    def flush(self) -> None:
        self._flushed = True
        if failure := self._failure:
            self._failure = None
            raise failure
        if self._producer:
            try:
                with self._cluster.translated("write"):
                    self._producer.flush()
            except LogError:
                self._disconnect()
                raise

    def close(self) -> None:
        with suppress(LogError):
            self.flush()
        self._disconnect()

    def _disconnect(self) -> None:
        if self._producer:
            self._producer.close()
            self._producer = None
