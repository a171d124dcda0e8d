"""Repeats the start-up checks, because topics can change under a running process."""

import threading
import time
from concurrent.futures import Future

from streamagg.contract.errors import FormatError
from streamagg.log.background import in_background
from streamagg.log.protocol import Log, SetupError
from streamagg.log.topics import Topics
from streamagg.roles.runtime.hanging import HangingReports
from streamagg.roles.runtime.preflight import Preflight

_EVERY_SECONDS = 30.0


class TopicWatch:
    """The roles of a process share one."""

    def __init__(self, log: Log, topics: Topics) -> None:
        self._log = log
        self._topics = topics
        self._preflight = Preflight(log, topics)
        self._hanging = HangingReports(log, topics)
        self._schedule_lock = threading.Lock()
        self._check_lock = threading.Lock()
        self._outputs = ""
        self._checked_at = time.monotonic()
        self._checking: Future[None] | None = None

    def outputs_identity(self) -> str:
        """Of the output topics, as of the last check."""
        return self._outputs

    def hanging(self) -> int:
        """How many transactions hung, as of the last check."""
        return self._hanging.count

    def check(self) -> None:
        """Blocks, and raises `LogError`."""
        self._checked_at = time.monotonic()
        with self._check_lock:  # or an older view of the topics could replace a newer one
            present = self._topics.create_missing(self._log)
            self._outputs = self._preflight.check(present)
            self._hanging.look()

    def check_if_due(self) -> None:
        """Does not block. Raises an earlier check's `SetupError` or `FormatError`."""
        with self._schedule_lock:
            if self._checking and self._checking.done():
                error = self._checking.exception()
                if isinstance(error, SetupError | FormatError):
                    raise error
                self._checking = None  # a broker that is away is the poll's to notice
            if self._checking is None and time.monotonic() - self._checked_at >= _EVERY_SECONDS:
                self._checking = in_background(self.check)
