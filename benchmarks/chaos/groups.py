"""What the brokers say of the roles' consumer groups.

This asks through kafka-python: librdkafka's admin client can abort when a coordinator hangs.
"""

import random
import threading
from collections.abc import Callable
from typing import Any

from kafka import KafkaAdminClient

from streamagg.log.kafka_client import quietly, within

_ASK_SECONDS = 4


class Groups:
    """With no answer, the result is empty. Safe to share between threads."""

    def __init__(self, bootstrap: str, prefix: str) -> None:
        self._addresses, self._prefix = bootstrap.split(","), prefix
        self._admin: Any = None
        self._lock = threading.Lock()

    def owners(self, role: str) -> dict[str, set[int]]:
        """Each process's partitions, if the group is not rebalancing."""
        group = self._ask(role, lambda admin, name: admin.describe_groups([name]))
        if group.get("group_state") != "Stable":
            return {}
        return {
            member["client_id"]: {
                partition
                for topic in (member["member_assignment"] or {}).get("assigned_partitions", ())
                for partition in topic["partitions"]
            }
            for member in group["members"]
        }

    def committed(self, role: str) -> dict[int, int]:
        found = self._ask(role, lambda admin, name: admin.list_group_offsets(name))
        return {source.partition: at.offset for source, at in found.items()}

    def close(self) -> None:
        if self._admin is not None:
            quietly(self._admin.close)
            self._admin = None

    def _ask(self, role: str, call: Callable[[Any, str], Any]) -> Any:
        name = f"{self._prefix}.{role}"
        with self._lock:
            try:
                admin = self._admin = self._admin or KafkaAdminClient(
                    bootstrap_servers=random.choice(self._addresses),
                    bootstrap_timeout_ms=_ASK_SECONDS * 1000,
                )
                answer = within(_ASK_SECONDS, lambda: call(admin, name))[name]
                if not answer.get("error"):
                    return answer
            except Exception:  # it raises built-in errors as well as its own
                pass
            self.close()  # so that it looks for the coordinator again
            return {}
