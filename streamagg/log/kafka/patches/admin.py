"""An admin client that can tell a topic's whole configuration, or why it cannot."""

from collections.abc import Sequence
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource


class AdminClient(KafkaAdminClient):  # type: ignore[misc]
    def topic_configs(self, topics: Sequence[str]) -> Any:
        """The broker's own reply: `describe_configs` drops its error codes. Blocks."""
        resources = [ConfigResource("topic", topic) for topic in topics]
        request = self._describe_configs_request(resources)

        async def send() -> Any:
            return await self._manager.send(request)

        return self._manager.run(send).results
