"""Follows an output topic, for downstream consumers."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Self, overload

from streamagg.client.ordering import Key, Ordering, Output
from streamagg.contract.errors import InputError
from streamagg.contract.fields import optional_text
from streamagg.contract.outputs import CampaignSummary, TaskLabel, WorkerReliability
from streamagg.contract.topics import DEFAULT_PREFIX
from streamagg.log.opening import DEFAULT_DATA_DIR, open_log
from streamagg.log.protocol import Log, LogError, Reader, Record
from streamagg.log.topics import Topics, require

POLL_SECONDS = 0.2
RETRY_SECONDS = 1.0
CHECK_SECONDS = 5.0
_BACKLOG_RECORDS = 1000
_logger = logging.getLogger(__name__)


class Subscriber(Generic[Output]):
    """Yields `(key, value)` for every committed change, from the topic's start. See `subscribe`.

    A value of None means that the key is gone. A key's versions only rise. One thread iterates,
    and may stop and go on later without losing a change.
    """

    def __init__(self, log: Log, topic: str, ordering: Ordering[Output]) -> None:
        self._log, self._topic = log, topic
        self._ordering: Ordering[Output] = ordering
        self._pending: deque[tuple[Key, Output | None]] = deque()
        self._reader: Reader | None = None
        self._backlog: Iterator[Record] | None = None
        self._identity, self._checked_at = "", 0.0
        self._caught_up = False
        self._closed, self._reading = threading.Event(), threading.Lock()

    @property
    def caught_up(self) -> bool:
        """Whether the backlog has been yielded. False again from when the log is found away."""
        return self._caught_up

    def catch_up(self) -> Iterator[tuple[Key, Output | None]]:
        """Yield all that is committed by now, and end.

        Raises `StreamaggError` if the log is away. Calling it again goes on from there.
        """
        self._step(to_end=True)
        yield from self._deliver()
        while self._backlog is not None and not self._closed.is_set():
            self._step()
            yield from self._deliver()

    def __iter__(self) -> Iterator[tuple[Key, Output | None]]:
        """Yield changes until `close`. Blocks while there are none, and while the log is away."""
        away = False
        while not self._closed.is_set():
            yield from self._deliver()
            try:
                self._step()
                away = False
            except LogError as error:
                if not away:
                    _logger.warning("waiting for %s: %s", self._topic, error)
                away = True
                self._closed.wait(RETRY_SECONDS)

    def close(self) -> None:
        """End the iteration and disconnect. Any thread may call it."""
        self._closed.set()
        if self._reading.acquire(blocking=False):  # or else the reading thread does it next
            try:
                self._disconnect()
                self._log.close()
            finally:
                self._reading.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _deliver(self) -> Iterator[tuple[Key, Output | None]]:
        while not self._closed.is_set():
            if len(self._pending) <= 1 and self._reader is not None and self._backlog is None:
                self._caught_up = True
            if not self._pending:
                return
            yield self._pending.popleft()

    def _step(self, to_end: bool = False) -> None:
        try:
            with self._reading:
                if not self._closed.is_set():
                    self._read(to_end)
        except BaseException:  # Ctrl-C too: records may have been fetched and not looked at
            with self._reading:
                self._disconnect()
            raise
        finally:
            if self._closed.is_set():
                self.close()

    def _read(self, to_end: bool) -> None:
        reader = self._connected(check=to_end)
        if to_end and self._backlog is None:
            self._backlog = reader.drain()
        if self._backlog is None:
            self._pending += self._ordering.news(reader.poll(POLL_SECONDS))
            return
        records = list(islice(self._backlog, _BACKLOG_RECORDS))
        self._pending += self._ordering.news(records)
        if len(records) < _BACKLOG_RECORDS:
            self._pending += self._ordering.reached_end()
            self._backlog = None

    def _connected(self, check: bool) -> Reader:
        if check:
            self._backlog = None  # an unfinished one ends at an earlier moment
        # A reader alone cannot tell a quiet topic from a lost broker, or from a new topic.
        if check or self._reader is None or time.monotonic() > self._checked_at + CHECK_SECONDS:
            info = require(self._log, self._topic)
            if info.identity != self._identity:
                self._disconnect()
            self._identity, self._checked_at = info.identity, time.monotonic()
        if self._reader is None:
            self._reader = self._log.reader(self._topic)
            self._pending += self._ordering.restart(self._identity)
            self._backlog = self._reader.drain()
        return self._reader

    def _disconnect(self) -> None:
        reader, self._reader, self._backlog, self._caught_up = self._reader, None, None, False
        if reader is not None:
            reader.close()


@overload
def subscribe(
    *,
    kafka: str | None = ...,
    data_dir: str | os.PathLike[str] = ...,
    prefix: str = ...,
    campaign: str | None = ...,
) -> Subscriber[TaskLabel]: ...
@overload
def subscribe(
    model: type[Output],
    *,
    kafka: str | None = ...,
    data_dir: str | os.PathLike[str] = ...,
    prefix: str = ...,
    campaign: str | None = ...,
) -> Subscriber[Output]: ...
def subscribe(
    model: Any = TaskLabel,
    *,
    kafka: str | None = None,
    data_dir: str | os.PathLike[str] = DEFAULT_DATA_DIR,
    prefix: str = DEFAULT_PREFIX,
    campaign: str | None = None,
) -> Subscriber[Any]:
    """Follow the published `TaskLabel`, `WorkerReliability` or `CampaignSummary` records.

    They are read from the brokers in `kafka`, or else from the embedded log in `data_dir`.
    Raises `StreamaggError` if the topic cannot be found now, since that is most often a typo.
    """
    topics = Topics(prefix)
    topic = {
        TaskLabel: topics.labels,
        WorkerReliability: topics.workers,
        CampaignSummary: topics.campaigns,
    }.get(model)
    if topic is None:
        raise InputError(
            f"subscribe takes TaskLabel, WorkerReliability or CampaignSummary, not {model!r}"
        )
    ordering = Ordering(model, optional_text(campaign))
    log = open_log(kafka, Path(data_dir))
    try:
        if log.describe(topic) is None:
            raise InputError(
                f"there is no topic {topic} in {kafka or data_dir}: check kafka, data_dir and "
                "prefix, and start `streamagg serve` first"
            )
    except BaseException:
        log.close()
        raise
    return Subscriber(log, topic, ordering)
