"""A client's connections, which report why they fail and pass over addresses that hang."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class ConnectionPolicy(NamedTuple):
    """Its functions run on the client's I/O thread, and must not block."""

    timeout_ms: float  # for one address
    on_failure: Callable[[Address, BaseException], None]
    failed_lately: Callable[[Address], bool]


class Network(KafkaNetClient):  # type: ignore[misc]
    """For the `kafka_client` setting of any client."""

    def __init__(self, policy: ConnectionPolicy, **config: Any) -> None:
        selector = NetworkSelector(**config)
        super().__init__(selector, _Connections(selector, policy, **config))

    def stop_connecting(self) -> None:
        """Make a client's constructor give up, from another thread."""
        self._manager.closed = True


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, selector: Any, policy: ConnectionPolicy, /, **config: Any) -> None:
        super().__init__(selector, **config)
        self._policy = policy
        # The clients take this setting but never pass it on, and so revive deleted topics.
        self.cluster.config["allow_auto_create_topics"] = False
        self._listed_brokers = self.cluster.bootstrap_brokers
        self.cluster.bootstrap_brokers = self._preferred_brokers

    def get_connection(self, node_id: Any, timeout_ms: float | None = None, **options: Any) -> Any:
        """The client would spend all its time to connect on one address that hangs."""
        if timeout_ms is not None:
            timeout_ms = min(timeout_ms, self._policy.timeout_ms)
        return super().get_connection(node_id, timeout_ms, **options)

    def _preferred_brokers(self) -> list[Any]:
        """The client picks one of these at random."""
        nodes = list(self._listed_brokers())
        failed_lately = self._policy.failed_lately
        return [node for node in nodes if not failed_lately(Address(node.host, node.port))] or nodes

    def _connect(self, node: Any, connection: Any, **options: Any) -> Any:
        """The client only logs why a connection failed."""

        def report(error: BaseException) -> None:
            if not self.closed:
                self._policy.on_failure(Address(node.host, node.port), error)

        connection.close_future.add_errback(report)
        return super()._connect(node, connection, **options)

    async def _build_transport(self, node: Any, **options: Any) -> Any:
        """The client drops a reply that arrives with the end of its connection, as refusals do."""
        transport = await super()._build_transport(node, **options)
        receive = transport._sock_recv

        def receive_data_first() -> tuple[bytes, Any]:
            data, error = receive()
            if data:
                return data, None  # the next read meets the end again
            return data, error

        transport._sock_recv = receive_data_first
        return transport
