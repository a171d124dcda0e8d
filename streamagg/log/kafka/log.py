"""The log on Apache Kafka."""

from collections.abc import Mapping, Sequence

from streamagg.log.kafka.admin import Topics
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.kafka.hanging import Hanging
from streamagg.log.kafka.member import KafkaMember
from streamagg.log.kafka.reader import KafkaReader
from streamagg.log.kafka.writer import KafkaWriter
from streamagg.log.placement import Placer
from streamagg.log.protocol import (
    Blockage,
    Member,
    Reader,
    TopicInfo,
    TopicSettings,
    TopicSpec,
    Writer,
)


class KafkaLog:
    """`bootstrap` is HOST:PORT, or several with commas between. Connects on first use.

    TLS and logins are set by STREAMAGG_KAFKA_* variables. Raises `InputError` for bad ones.
    """

    def __init__(self, bootstrap: str) -> None:
        self._cluster = Cluster(bootstrap)
        self._topics = Topics(self._cluster)
        self._hanging = Hanging(str(self._cluster), self._topics.call)

    def ensure(self, topics: Sequence[TopicSpec]) -> None:
        self._topics.ensure(topics)

    def describe(self, topic: str) -> TopicInfo | None:
        return self._topics.describe(topic)

    def settings(self, topics: Sequence[str]) -> Mapping[str, TopicSettings]:
        return self._topics.settings(topics)

    def bounds(self, topic: str) -> Mapping[int, tuple[int, int]]:
        return self._topics.bounds(topic)

    def blockages(self, topics: Sequence[str], prefix: str) -> Sequence[Blockage]:
        return self._hanging.find(topics, prefix)

    def join(self, group: str, topic: str) -> Member:
        info = self._topics.require(topic)  # a group would wait in silence for a missing topic
        placer = Placer(self._topics.count_partitions)
        return KafkaMember(self._cluster, group, topic, info.identity, placer)

    def writer(self) -> Writer:
        return KafkaWriter(self._cluster, Placer(self._topics.count_partitions))

    def reader(self, topic: str, partitions: Sequence[int] | None = None) -> Reader:
        return KafkaReader(self._cluster, topic, partitions, self._topics.require)

    def close(self) -> None:
        self._topics.close()
