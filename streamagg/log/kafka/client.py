"""Bounds the calls of kafka-python's clients in time, and reads their errors."""

import logging
import re
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from typing import TypeVar

from kafka import errors

from streamagg.log.background import in_background
from streamagg.log.kafka.patches.consumer import Consumer
from streamagg.log.protocol import LogError

Result = TypeVar("Result")

CONNECT_SECONDS = 8.0
CALL_SECONDS = 30.0
CLOSE_SECONDS = 5.0

# The client logs routine retries as errors. What it cannot get past reaches the user as LogError.
if logging.getLogger("kafka").level == logging.NOTSET:
    logging.getLogger("kafka").setLevel(logging.CRITICAL)


def close_consumer(consumer: Consumer) -> None:
    timeout_ms = CLOSE_SECONDS * 1000 / 2  # leaves time for what follows the wait
    quietly(lambda: consumer.close(autocommit=False, timeout_ms=timeout_ms))


def within(seconds: float, call: Callable[[], Result]) -> Result:
    """Give up on a call that has no timeout of its own. It may still take effect later."""
    future = in_background(call)
    if not wait([future], seconds).done:
        raise TimeoutError(f"no answer in {seconds:.0f} s")
    return future.result()


def quietly(call: Callable[[], object]) -> None:
    """Clean up as far as a broker that may be gone allows."""
    with suppress(Exception):
        within(CLOSE_SECONDS, call)


def cause_of(error: BaseException) -> str:
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return "the login failed"  # the broker's words may quote a token
    if isinstance(error, AttributeError) and error.name == "get_frozen_credentials":
        return "found no AWS credentials for AWS_MSK_IAM"
    return str(error) or type(error).__name__


def is_forbidden(error: BaseException) -> bool:
    """The producer wraps some of these, or only quotes them."""
    return isinstance(error, errors.AuthorizationError) or "AuthorizationFailed" in str(error)


def check_identity(consumer: Consumer, topic: str, identity: str) -> None:
    """The client would carry its positions over to a new topic of the same name."""
    current = consumer.known_topic_id(topic)
    if current is not None and identity_of(current) != identity:
        raise recreated(topic)


def recreated(topic: str) -> LogError:
    return LogError(f"Topic {topic} was deleted and created again.")


def identity_of(topic_id: object) -> str:
    return re.sub(r"\W", "", str(topic_id))
