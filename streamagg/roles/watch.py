"""Repeats the start-up checks, because topics can change under a running process."""

import threading
import time
from concurrent.futures import Future

from streamagg import preflight
from streamagg.background import in_background
from streamagg.log.base import Log, SetupError
from streamagg.topics import Topics

_EVERY_SECONDS = 30.0


class Watch:
    """The roles of a process share one."""

    def __init__(self, log: Log, topics: Topics) -> None:
        self._log, self._topics = log, topics
        self._lock = threading.Lock()
        self._outputs = ""
        self._checked_at = time.monotonic()
        self._checking: Future[None] | None = None

    def outputs(self) -> str:
        """The identity of the output topics, as of the last check."""
        return self._outputs

    def check(self) -> None:
        """Blocks, and raises `LogError`."""
        self._checked_at = time.monotonic()
        self._topics.create_missing(self._log)  # one that was deleted gets its recorded count
        preflight.check(self._log, self._topics)
        self._outputs = preflight.outputs_identity(self._log, self._topics)

    def keep(self) -> None:
        """Check now and then without blocking. Raises `SetupError` once one has failed."""
        with self._lock:
            if self._checking and self._checking.done():
                if isinstance(error := self._checking.exception(), SetupError):
                    raise error
                self._checking = None  # a broker that is away is the poll's to notice
            if self._checking is None and time.monotonic() - self._checked_at >= _EVERY_SECONDS:
                self._checking = in_background(self.check)
