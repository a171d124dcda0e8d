"""The log on Apache Kafka."""

from collections.abc import Mapping, Sequence

from streamagg.log.base import Member, Reader, TopicInfo, TopicSettings, TopicSpec, Writer
from streamagg.log.kafka_admin import Topics
from streamagg.log.kafka_member import KafkaMember
from streamagg.log.kafka_reader import KafkaReader
from streamagg.log.kafka_writer import KafkaWriter
from streamagg.log.placement import Placer, choose


class KafkaLog:
    """`bootstrap` is HOST:PORT, or several with commas between. Connects on first use."""

    def __init__(self, bootstrap: str) -> None:
        self._bootstrap = bootstrap
        self._topics = Topics(bootstrap)

    def ensure(self, topics: Sequence[TopicSpec]) -> None:
        self._topics.ensure(topics)

    def describe(self, topic: str) -> TopicInfo | None:
        return self._topics.describe(topic)

    def settings(self, topics: Sequence[str]) -> Mapping[str, TopicSettings]:
        return self._topics.settings(topics)

    def bounds(self, topic: str) -> Mapping[int, tuple[int, int]]:
        return self._topics.bounds(topic)

    def join(self, group: str, topic: str) -> Member:
        self._topics.count_partitions(topic)  # a group would wait in silence for a missing topic
        return KafkaMember(self._bootstrap, group, topic, Placer(self._topics.count_partitions))

    def writer(self) -> Writer:
        return KafkaWriter(self._bootstrap, Placer(self._topics.count_partitions))

    def reader(self, topic: str, partitions: Sequence[int] | None = None) -> Reader:
        chosen = choose(topic, self._topics.count_partitions(topic), partitions)
        return KafkaReader(self._bootstrap, topic, chosen)

    def close(self) -> None:
        self._topics.close()
