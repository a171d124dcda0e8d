"""Creates and describes Kafka topics."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from kafka import KafkaAdminClient, errors

from streamagg.log import kafka_client as client
from streamagg.log.base import MAX_MESSAGE_BYTES, LogError, TopicInfo, TopicSpec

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


class Topics:
    """Connects on first use. Safe to share between threads."""

    def __init__(self, bootstrap: str) -> None:
        self._bootstrap = bootstrap
        self._lock = threading.Lock()
        self._admin: Any = None
        self._ensured: set[str] = set()

    def ensure(self, topics: Sequence[TopicSpec]) -> None:
        # Looking first lets an account that may not create topics use the ones made for it.
        missing = {
            topic.name: {
                "num_partitions": topic.partitions,
                "configs": {
                    "max.message.bytes": str(MAX_MESSAGE_BYTES + client.FRAMING_BYTES),
                    **RETENTION[topic.retention],
                },
            }
            for topic in topics
            if self._look_up(topic.name) is None
        }
        if not missing:
            return
        reply = self._call("create topics", lambda a: a.create_topics(missing, raise_errors=False))
        for topic in reply["topics"]:
            error = errors.for_code(topic["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                cause = topic["error_message"] or error.__name__
                raise LogError(f"Could not create topic {topic['name']}: {cause}")
        self._call("create topics", lambda admin: admin.wait_for_topics(list(missing)))
        self._ensured.update(missing)

    def describe(self, topic: str) -> TopicInfo | None:
        return self._wait_for(topic) if topic in self._ensured else self._look_up(topic)

    def count_partitions(self, topic: str) -> int:
        if info := self._wait_for(topic):
            return info.partitions
        raise LogError(f"Topic {topic} does not exist on Kafka at {self._bootstrap}.")

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _wait_for(self, topic: str) -> TopicInfo | None:
        deadline = time.monotonic() + SPREAD_SECONDS
        while (info := self._look_up(topic)) is None and time.monotonic() < deadline:
            time.sleep(0.1)
        return info

    def _look_up(self, topic: str) -> TopicInfo | None:
        (found,) = self._call(f"describe {topic}", lambda admin: admin.describe_topics([topic]))
        error = errors.for_code(found["error_code"])
        if error is errors.UnknownTopicOrPartitionError:
            return None
        if error is not errors.NoError:
            raise LogError(f"Kafka at {self._bootstrap} refused topic {topic}: {error.__name__}")
        return TopicInfo(re.sub(r"\W", "", str(found["topic_id"])), len(found["partitions"]))

    def _call(self, action: str, call: Callable[[Any], T]) -> T:
        with self._lock, client.translated(self._bootstrap, action):
            if self._admin is not None:
                try:
                    return client.within(client.CONNECT_SECONDS, lambda: call(self._admin))
                except (errors.KafkaError, TimeoutError):
                    self._disconnect()  # its broker may be gone, while others are not
            self._admin = client.connect(KafkaAdminClient, self._bootstrap)
            return client.within(client.CALL_SECONDS, lambda: call(self._admin))

    def _disconnect(self) -> None:
        if self._admin is not None:
            client.quietly(self._admin.close)
            self._admin = None
