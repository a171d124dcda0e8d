"""Connects kafka-python's clients to a cluster, and explains it when they cannot."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

from kafka import KafkaConsumer
from kafka.net.compat import KafkaNetClient

from streamagg.contract.errors import InputError
from streamagg.log.background import in_background
from streamagg.log.kafka import client, diagnosis
from streamagg.log.kafka.patches.headers import tolerate_any_header_name
from streamagg.log.kafka.patches.polls import tune_polls
from streamagg.log.kafka.security import Security
from streamagg.log.protocol import LogError, SetupError

METADATA_SECONDS = 5.0  # how soon a consumer hears of new partitions, or a recreated topic
SHUN_SECONDS = 300.0  # how long an address that has failed is tried only as a last resort
REPEATS = 3  # how often every broker must refuse us before we believe it
_ADDRESS = re.compile(r"(?:[A-Za-z_]+://)?(?:\[[\w:.%]+\]|[\w.-]+)(?::(\d{1,5}))?")

Failures = dict[tuple[str, int], list[BaseException]]


class Cluster:
    """Prints as its bootstrap addresses. Safe to share between threads."""

    def __init__(self, bootstrap: str) -> None:
        self._addresses = [address.strip() for address in bootstrap.split(",")]
        for address in self._addresses:
            if not (found := _ADDRESS.fullmatch(address)) or int(found[1] or 0) > 65535:
                raise InputError(  # which does not quote it, in case it holds a password
                    "Kafka's address must be HOST:PORT, or several with commas between. "
                    "Credentials go in STREAMAGG_KAFKA_* variables: see docs/running/kafka.md."
                )
        self._security = Security.from_environment()
        self._tokens = self._security.tokens()
        self._last_failure = (0.0, "")
        self._shunned_until: dict[tuple[str, int], float] = {}
        self._process: int | None = None

    def __str__(self) -> str:
        return ",".join(self._addresses)

    @contextmanager
    def translated(self, action: str) -> Iterator[None]:
        """Raise any failure as `LogError`. The client raises built-in errors beside its own."""
        if self._process not in (None, os.getpid()):  # the clients' threads did not come along
            raise SetupError("A Kafka connection cannot cross a fork: open one in the child.")
        try:
            yield
        except LogError:
            raise
        except Exception as error:
            failure = f"Could not {action} on Kafka at {self}: {client.cause_of(error)}"
            if client.is_forbidden(error):
                raise SetupError(
                    f"{failure}. Grant this account the rights that docs/running/kafka.md lists."
                ) from error
            raise LogError(failure + self._hint()) from error

    def _hint(self) -> str:
        """What went wrong with a recent connection, which may be why a call has failed."""
        until, text = self._last_failure
        return f" (the last connection to fail was to {text})" if time.monotonic() < until else ""

    def consumer(self, **settings: Any) -> Any:
        tolerate_any_header_name()
        defaults = {
            "auto_offset_reset": "earliest",
            "enable_auto_commit": False,
            "isolation_level": "read_committed",
            "metrics_enabled": False,
            "metadata_max_age_ms": METADATA_SECONDS * 1000,
            # A busy partition is not fetched again while a fetch for the idle ones is waiting.
            "fetch_max_wait_ms": 100,
            "max_partition_fetch_bytes": 4 << 20,
        }
        return tune_polls(self.connect(KafkaConsumer, **defaults | settings))

    def connect(self, client_class: Any, **settings: Any) -> Any:
        self._process = os.getpid()
        settings |= self._login()
        networks: list[Any] = []
        failures: Failures = defaultdict(list)

        def network(**config: Any) -> Any:
            networks.append(KafkaNetClient(**config))
            manager = networks[-1]._manager
            # The clients take this setting but never pass it on, and so revive deleted topics.
            manager.cluster.config["allow_auto_create_topics"] = False
            _read_last_words(manager)
            self._watch(manager, failures)
            self._pass_over_silent_addresses(manager)
            return networks[-1]

        opening = in_background(
            lambda: client_class(
                bootstrap_servers=self._addresses,
                bootstrap_timeout_ms=client.CONNECT_SECONDS * 1000 * min(len(self._addresses), 2),
                reconnect_backoff_max_ms=1000,
                client_id="streamagg",
                kafka_client=network,
                **settings,
            )
        )
        try:
            probed: dict[tuple[str, int], str | None] = {}
            while not wait([opening], 0.1).done:
                self._judge(failures, probed)
            return opening.result()
        except BaseException as error:
            for opened in networks:  # a constructor that fails leaves its I/O thread running
                opened._manager.closed = True
                wait([opening], client.CLOSE_SECONDS)
                client.quietly(opened.close)
            if isinstance(error, LogError) or not isinstance(error, Exception):
                raise
            raise LogError(
                f"Cannot reach Kafka at {self}{self._hint() or f' ({error})'}. "
                "Check the address, and that the broker is running and reachable from here."
            ) from None

    def _login(self) -> dict[str, Any]:
        try:
            settings = self._security.client_settings()
        except InputError as error:  # they were fine at first, so they may be in mid-renewal
            raise LogError(str(error)) from None
        if self._tokens:
            self._tokens.token()  # here, where a failure is not lost among the client's retries
            settings["sasl_oauth_token_provider"] = self._tokens
        return settings

    def _watch(self, manager: Any, failures: Failures) -> None:
        """The client only logs why a connection failed."""
        connect = manager._connect

        def watched(node: Any, connection: Any, **options: Any) -> Any:
            def note(error: BaseException) -> None:
                if not manager.closed:
                    failures[node.host, node.port] = [*failures[node.host, node.port], error][-9:]
                    cause = diagnosis.refusal(error, self._security) or client.cause_of(error)
                    text = f"{node.host}:{node.port}: {cause.rstrip('.')}"
                    self._last_failure = (time.monotonic() + client.CALL_SECONDS, text)
                    self._shunned_until[node.host, node.port] = time.monotonic() + SHUN_SECONDS

            connection.close_future.add_errback(note)
            return connect(node, connection, **options)

        manager._connect = watched

    def _pass_over_silent_addresses(self, manager: Any) -> None:
        """The client picks one address at random, and spends all its time there if that hangs."""
        listed, open_connection = manager.cluster.bootstrap_brokers, manager.get_connection

        def promising() -> list[Any]:
            now, nodes = time.monotonic(), list(listed())
            return [n for n in nodes if self._shunned_until.get((n.host, n.port), 0) < now] or nodes

        def bounded(node_id: Any, timeout_ms: float | None = None, **options: Any) -> Any:
            longest = client.CONNECT_SECONDS * 1000
            return open_connection(node_id, timeout_ms and min(timeout_ms, longest), **options)

        manager.cluster.bootstrap_brokers, manager.get_connection = promising, bounded

    def _judge(self, failures: Failures, probed: dict[tuple[str, int], str | None]) -> None:
        """Raise once every address has turned us away for a reason that will not pass."""
        verdicts = {}
        for address, seen in dict(failures).items():
            refusals = [text for e in seen if (text := diagnosis.refusal(e, self._security))]
            if len(refusals) >= REPEATS:
                verdicts[address] = refusals[-1]
            elif not refusals and len(seen) >= REPEATS:
                if address not in probed:
                    probed[address] = diagnosis.mismatch(*address, self._security)
                if text := probed[address]:
                    verdicts[address] = text
        if len(verdicts) >= len(set(self._addresses)):
            (host, port), text = verdicts.popitem()
            raise SetupError(f"Cannot use Kafka at {host}:{port}: {text}")


def _read_last_words(manager: Any) -> None:
    """The client drops a reply that arrives with the end of its connection, as refusals do."""
    build = manager._build_transport

    async def patient(*arguments: Any, **options: Any) -> Any:
        transport = await build(*arguments, **options)
        receive = transport._sock_recv

        def data_first() -> tuple[bytes, Any]:
            data, error = receive()
            return data, None if data else error  # the next read meets the end again

        transport._sock_recv = data_first
        return transport

    manager._build_transport = patient
