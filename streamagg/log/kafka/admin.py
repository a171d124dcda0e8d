"""Creates and describes Kafka topics."""

import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import OffsetSpec

from streamagg.log.kafka import client
from streamagg.log.kafka.cluster import Cluster
from streamagg.log.protocol import (
    TOPIC_MESSAGE_BYTES,
    LogError,
    SetupError,
    TopicInfo,
    TopicSettings,
    TopicSpec,
)

T = TypeVar("T")

SPREAD_SECONDS = 3.0
"""How long news of a topic may take to reach every broker."""

RETENTION = {
    "default": {},
    # The newest segment is never compacted, and by default it lasts a week or a gigabyte.
    "compacted": {
        "cleanup.policy": "compact",
        "segment.bytes": str(64 << 20),
        "segment.ms": str(3_600_000),
    },
    "forever": {"cleanup.policy": "delete", "retention.bytes": "-1", "retention.ms": "-1"},
}
SMALL = {"segment.bytes": str(1 << 20), "min.cleanable.dirty.ratio": "0.1"}
REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidConfigurationError,
    errors.InvalidPartitionsError,
    errors.InvalidTopicError,
    errors.PolicyViolationError,
)

_FAILOVER_PAUSE_SECONDS = 0.5
_DURING_FAILOVER = (
    errors.KafkaConnectionError,
    errors.LeaderNotAvailableError,
    errors.NodeNotReadyError,
    errors.NotLeaderForPartitionError,
    errors.OffsetNotAvailableError,
    errors.RequestTimedOutError,
)


class Topics:
    """Connects on first use. Safe to share between threads."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._admin: Any = None
        self._spreading: dict[str, float] = {}  # until when each new topic may be unheard of

    def ensure(self, topics: Sequence[TopicSpec]) -> None:
        # Looking first lets an account that may not create topics use the ones made for it.
        missing = {
            topic.name: {
                "num_partitions": topic.partitions,
                "configs": {
                    "max.message.bytes": str(TOPIC_MESSAGE_BYTES),
                    **RETENTION[topic.retention],
                    **(SMALL if topic.small else {}),
                },
            }
            for topic in topics
            if self._look_up(topic.name) is None
        }
        if not missing:
            return
        reply = self.call("create topics", lambda a: a.create_topics(missing, raise_errors=False))
        for topic in reply["topics"]:
            error = errors.for_code(topic["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                cause = topic["error_message"] or error.__name__
                failure = f"Could not create topic {topic['name']}: {cause.rstrip('.')}."
                if issubclass(error, REFUSALS):
                    raise SetupError(
                        f"{failure} Create it by hand, as docs/running/kafka.md describes."
                    )
                raise LogError(failure)
        self.call("create topics", lambda admin: admin.wait_for_topics(list(missing)))
        self._spreading.update(dict.fromkeys(missing, time.monotonic() + SPREAD_SECONDS))

    def describe(self, topic: str) -> TopicInfo | None:
        return self._wait_for(topic, self._spreading.get(topic, 0))

    def count_partitions(self, topic: str) -> int:
        return self.require(topic).partitions

    def require(self, topic: str) -> TopicInfo:
        if info := self._wait_for(topic, time.monotonic() + SPREAD_SECONDS):
            return info
        raise LogError(f"Topic {topic} does not exist on Kafka at {self._cluster}.")

    def settings(self, topics: Sequence[str]) -> dict[str, TopicSettings]:
        wanted = [ConfigResource("topic", topic) for topic in topics]

        def ask(admin: Any) -> Any:
            # The client's describe_configs drops the error codes, and by default the defaults.
            request = admin._describe_configs_request(wanted)

            async def send() -> Any:
                return await admin._manager.send(request)

            return admin._manager.run(send)

        found = {}
        for result in self.call("read topic settings", ask).results:
            error = errors.for_code(result.error_code)
            if error is errors.NoError:
                found[result.resource_name] = _settings({c.name: c.value for c in result.configs})
            elif not issubclass(error, errors.AuthorizationError):
                raise LogError(f"Could not describe {result.resource_name}: {error.__name__}")
        return found

    def bounds(self, topic: str) -> dict[int, tuple[int, int]]:
        sources = [TopicPartition(topic, p) for p in range(self.count_partitions(topic))]

        def ask(admin: Any) -> Any:
            return [
                admin.list_partition_offsets(dict.fromkeys(sources, side))
                for side in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            ]

        deadline = time.monotonic() + SPREAD_SECONDS
        while True:
            try:
                starts, ends = self.call(f"find the offsets of {topic}", ask)
                return {s.partition: (starts[s].offset, ends[s].offset) for s in sources}
            except LogError as error:  # a new topic's leader may not have heard of it yet
                if isinstance(error, SetupError) or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _wait_for(self, topic: str, deadline: float) -> TopicInfo | None:
        while (info := self._look_up(topic)) is None and time.monotonic() < deadline:
            time.sleep(0.1)
        return info

    def _look_up(self, topic: str) -> TopicInfo | None:
        (found,) = self.call(f"describe {topic}", lambda admin: admin.describe_topics([topic]))
        error = errors.for_code(found["error_code"])
        if error is errors.UnknownTopicOrPartitionError:
            return None
        if error is errors.TopicAuthorizationFailedError:
            raise SetupError(
                f"Kafka at {self._cluster} does not let this account see topic {topic}. "
                "Check --prefix, or grant the rights that docs/running/kafka.md lists."
            )
        if error is not errors.NoError:
            raise LogError(f"Kafka at {self._cluster} refused topic {topic}: {error.__name__}")
        return TopicInfo(client.identity_of(found["topic_id"]), len(found["partitions"]))

    def call(self, action: str, call: Callable[[Any], T]) -> T:
        with self._cluster.translated(action), self._lock:
            if self._admin is not None:
                try:
                    return client.within(client.CONNECT_SECONDS, lambda: call(self._admin))
                except (errors.KafkaError, TimeoutError):
                    self._disconnect()  # its broker may be gone, while others are not
            # The other brokers go on naming a lost one for some seconds. If all are gone,
            # connecting fails instead.
            deadline = time.monotonic() + client.CALL_SECONDS
            while True:
                self._admin = self._cluster.connect(KafkaAdminClient)
                try:
                    return client.within(client.CALL_SECONDS, lambda: call(self._admin))
                except _DURING_FAILOVER:
                    if time.monotonic() > deadline:
                        raise
                self._disconnect()
                time.sleep(_FAILOVER_PAUSE_SECONDS)

    def _disconnect(self) -> None:
        if self._admin is not None:
            client.quietly(self._admin.close)
            self._admin = None


def _settings(configs: Mapping[str, str]) -> TopicSettings:
    policies = frozenset(re.findall(r"\w+", configs.get("cleanup.policy") or ""))
    limits = (int(configs.get(name) or -1) for name in ("retention.ms", "retention.bytes"))
    size = int(configs.get("max.message.bytes") or TOPIC_MESSAGE_BYTES)
    return TopicSettings(policies, "delete" in policies and max(limits) >= 0, size)
