"""Writes to Kafka outside a transaction."""

import time
from contextlib import suppress

from streamagg.log.base import LogError, Message
from streamagg.log.kafka_client import translated
from streamagg.log.kafka_producer import Producer
from streamagg.log.placement import Placer


class KafkaWriter:
    """Once a message is lost, `send` raises until a `flush` has reported it, then works again."""

    def __init__(self, bootstrap: str, placer: Placer) -> None:
        self._bootstrap = bootstrap
        self._placer = placer
        self._producer: Producer | None = Producer(bootstrap)
        self._failure: LogError | None = None
        self._timestamp = 0

    def send(self, message: Message) -> None:
        if self._failure:
            raise self._failure
        partition = self._placer.place(message)
        self._producer = self._producer or Producer(self._bootstrap)
        self._timestamp = max(self._timestamp, int(time.time() * 1000))
        try:
            with translated(self._bootstrap, "write"):
                self._producer.send(message, partition, self._timestamp)
        except LogError as error:
            self._failure = error
            self._disconnect()
            raise

    def flush(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure
        if self._producer:
            try:
                with translated(self._bootstrap, "write"):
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
