"""Makes kafka-python's clients, bounds their calls in time, and translates their errors."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from kafka import KafkaConsumer
from kafka.net.compat import KafkaNetClient

from streamagg.log.base import LogError, Record
from streamagg.log.kafka_headers import tolerate_any_header_name

T = TypeVar("T")

CONNECT_SECONDS = 8.0
CALL_SECONDS = 30.0
CLOSE_SECONDS = 5.0

# The client logs routine retries as errors. What it cannot get past reaches the user as LogError.
if logging.getLogger("kafka").level == logging.NOTSET:
    logging.getLogger("kafka").setLevel(logging.CRITICAL)


def connect(client_class: Any, bootstrap: str, **settings: Any) -> Any:
    networks = []

    def network(**config: Any) -> Any:
        networks.append(KafkaNetClient(**config))
        return networks[-1]

    try:
        return client_class(
            bootstrap_servers=[address.strip() for address in bootstrap.split(",")],
            bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
            reconnect_backoff_max_ms=1000,
            client_id="streamagg",
            kafka_client=network,
            **settings,
        )
    except Exception as error:
        for opened in networks:  # a constructor that fails leaves its I/O thread running
            quietly(opened.close)
        raise LogError(f"Cannot reach Kafka at {bootstrap}: {_cause(error)}") from error


def open_consumer(bootstrap: str, **settings: Any) -> Any:
    tolerate_any_header_name()
    defaults = {
        "allow_auto_create_topics": False,
        "auto_offset_reset": "earliest",
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "metrics_enabled": False,
        # A busy partition is not fetched again while a fetch for the idle ones is waiting.
        "fetch_max_wait_ms": 100,
        "max_partition_fetch_bytes": 4 << 20,
    }
    return connect(KafkaConsumer, bootstrap, **defaults | settings)


def close_consumer(consumer: Any) -> None:
    quietly(lambda: consumer.close(autocommit=False, timeout_ms=CLOSE_SECONDS * 500))


def to_records(fetched: Mapping[Any, list[Any]]) -> list[Record]:
    return [
        Record(r.partition, r.offset, r.timestamp, r.key, r.value, tuple(r.headers))
        for records in fetched.values()
        for r in records
    ]


@contextmanager
def translated(bootstrap: str, action: str) -> Iterator[None]:
    """Raise any failure as `LogError`. The client raises built-in errors as well as its own."""
    try:
        yield
    except LogError:
        raise
    except Exception as error:
        raise LogError(f"Could not {action} on Kafka at {bootstrap}: {_cause(error)}") from error


def in_background(call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one cannot keep the process from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="streamagg-kafka-call", daemon=True).start()
    return future


def within(seconds: float, call: Callable[[], T]) -> T:
    """Give up on a call that has no timeout of its own. It may still take effect later."""
    future = in_background(call)
    if not wait([future], seconds).done:
        raise TimeoutError(f"no answer in {seconds:.0f} s")
    return future.result()


def quietly(call: Callable[[], object]) -> None:
    """Clean up as far as a broker that may be gone allows."""
    with suppress(Exception):
        within(CLOSE_SECONDS, call)


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__
