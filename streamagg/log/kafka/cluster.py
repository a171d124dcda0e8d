"""Connects kafka-python's clients to a cluster, and explains it when they cannot."""

import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.log.background import in_background
from streamagg.log.kafka import client, diagnosis
from streamagg.log.kafka.patches.consumer import Consumer
from streamagg.log.kafka.patches.network import Address, ConnectionPolicy, Network
from streamagg.log.kafka.security import Security
from streamagg.log.protocol import LogError, SetupError

METADATA_SECONDS = 5.0  # how soon a consumer hears of new partitions, or a recreated topic
AVOID_SECONDS = 300.0  # how long an address that has failed is tried only as a last resort
_REFUSAL_CHECK_SECONDS = 0.1
_BOOTSTRAP_TRIES = 2  # how many addresses there is time for, if they hang
_ADDRESS = re.compile(r"(?:[A-Za-z_]+://)?(?:\[[\w:.%]+\]|[\w.-]+)(?::(?P<port>\d{1,5}))?")
_MAX_PORT = 65535


class Cluster:
    """Prints as its bootstrap addresses. Safe to share between threads."""

    def __init__(self, bootstrap: str) -> None:
        self._addresses = [address.strip() for address in bootstrap.split(",")]
        for address in self._addresses:
            found = _ADDRESS.fullmatch(address)
            if not found or int(found["port"] or 0) > _MAX_PORT:
                raise InputError(  # without the address, in case it holds a password
                    "Kafka's address must be HOST:PORT, or several with commas between. "
                    "Credentials go in STREAMAGG_KAFKA_* variables: see docs/running/kafka.md."
                )
        self._security = Security.from_environment()
        self._tokens = self._security.tokens()
        self._last_failure = ""
        self._last_failure_until = 0.0  # after which it is too old to explain anything
        self._avoided_until: dict[Address, float] = {}
        self._process: int | None = None

    def __str__(self) -> str:
        return ",".join(self._addresses)

    @contextmanager
    def translated(self, action: str) -> Iterator[None]:
        """Raise any failure as `LogError`. The client raises built-in errors beside its own."""
        if self._process not in (None, os.getpid()):  # a fork does not copy the clients' threads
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

    def consumer(self, client_class: type[Consumer] = Consumer, **settings: Any) -> Any:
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
        return self.connect(client_class, **defaults | settings)

    def connect(self, client_class: Any, **settings: Any) -> Any:
        """Blocks. Raises `SetupError` if every broker refuses us, or else `LogError`."""
        self._process = os.getpid()
        settings |= self._login()
        failures = diagnosis.Failures(self._security, len(set(self._addresses)))
        networks: list[Network] = []

        def on_failure(address: Address, error: BaseException) -> None:
            failures.add(address, error)
            self._note_failure(address, error)

        def open_network(**config: Any) -> Network:
            networks.append(Network(policy, **config))
            return networks[-1]

        policy = ConnectionPolicy(client.CONNECT_SECONDS * 1000, on_failure, self._failed_lately)
        tries = min(len(self._addresses), _BOOTSTRAP_TRIES)
        opening = in_background(
            lambda: client_class(
                bootstrap_servers=self._addresses,
                bootstrap_timeout_ms=policy.timeout_ms * tries,
                reconnect_backoff_max_ms=1000,
                client_id="streamagg",
                kafka_client=open_network,
                **settings,
            )
        )
        try:
            while not wait([opening], _REFUSAL_CHECK_SECONDS).done:
                failures.raise_if_lasting()
            return opening.result()
        except BaseException as error:
            for network in networks:  # a constructor that fails leaves its I/O thread running
                network.stop_connecting()
                wait([opening], client.CLOSE_SECONDS)
                client.quietly(network.close)
            if isinstance(error, LogError) or not isinstance(error, Exception):
                raise
            cause = self._hint() or f" ({error})"
            raise LogError(
                f"Cannot reach Kafka at {self}{cause}. "
                "Check the address, and that the broker is running and reachable from here."
            ) from None

    def _login(self) -> dict[str, Any]:
        try:
            settings = self._security.client_settings()
        except InputError as error:  # the files were valid at start, and may be in mid-renewal
            raise LogError(str(error)) from None
        if self._tokens:
            self._tokens.token()  # here, where a failure is not lost among the client's retries
            settings["sasl_oauth_token_provider"] = self._tokens
        return settings

    def _note_failure(self, address: Address, error: BaseException) -> None:
        cause = diagnosis.refusal(error, self._security) or client.cause_of(error)
        self._last_failure = f"{address}: {cause.rstrip('.')}"
        self._last_failure_until = time.monotonic() + client.CALL_SECONDS
        self._avoided_until[address] = time.monotonic() + AVOID_SECONDS

    def _failed_lately(self, address: Address) -> bool:
        return time.monotonic() < self._avoided_until.get(address, 0)

    def _hint(self) -> str:
        """What went wrong with a recent connection, which may be why a call has failed."""
        if time.monotonic() < self._last_failure_until:
            return f" (the last connection to fail was to {self._last_failure})"
        return ""
