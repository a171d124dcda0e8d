"""The poll loop that every role runs in, on its own thread."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from contextlib import closing

from streamagg.log.protocol import Log, LogError, Member, Poll, SetupError
from streamagg.log.topics import Topics
from streamagg.roles.runtime.metrics import Metrics
from streamagg.roles.runtime.offset_backup import Remembering
from streamagg.roles.runtime.topic_watch import Watch

_POLL_SECONDS = 0.1
_BUSY_POLL_SECONDS = 0.002
_STUCK_SECONDS = 120
_LONGEST_PAUSE = 10.0
_logger = logging.getLogger(__name__)


class Role(ABC):
    name: str
    topic: str
    batch: int

    @abstractmethod
    def step(self, member: Member, poll: Poll) -> None: ...

    def start(self) -> None:  # noqa: B027
        """Do slow preparation, before the group starts to wait for this member."""

    def reset(self) -> None:  # noqa: B027
        """Forget all that came from the last member: its last commit may or may not stand."""

    def stop(self) -> None:  # noqa: B027
        """Called while the member is still in its group, if it is in one."""

    def ready(self) -> bool:
        """Called from another thread."""
        return True

    def busy(self) -> bool:
        """Whether the next step has work even without new records."""
        return False

    def backlog(self) -> int:
        """Records that were read, and are not yet handled."""
        return 0


class Loop:
    def __init__(
        self,
        role: Role,
        log: Log,
        topics: Topics,
        watch: Watch,
        metrics: Metrics,
        stopping: threading.Event,
    ) -> None:
        self.role = role
        self.failure: BaseException | None = None
        self.thread = threading.Thread(target=self._run, name=role.name, daemon=True)
        self._log, self._topics, self._watch = log, topics, watch
        self._lag, self._rejoins = metrics.lag.labels(role.name), metrics.rejoins.labels(role.name)
        self._stopping = stopping
        self._beat: float | None = None
        self._joined = False
        metrics.joined.labels(role.name).set_function(lambda: self._joined)

    def alive(self) -> bool:
        stuck = self._beat is not None and time.monotonic() - self._beat > _STUCK_SECONDS
        return self.failure is None and not stuck

    def ready(self) -> bool:
        return self.alive() and self._joined and self.role.ready()

    def _run(self) -> None:
        try:
            self.role.start()
            self._serve()
        except BaseException as error:
            self.failure = error
            self._stopping.set()

    def _serve(self) -> None:
        pause, rejoining = 0.1, False
        while not self._stopping.is_set():
            self._beat = began = time.monotonic()
            try:
                if rejoining:  # the service has checked before the first time
                    self._watch.check()
                return self._session()
            except SetupError:
                raise  # no retry can cure it
            except LogError as error:
                _logger.warning("%s: %s; joining again", self.role.name, error)
                rejoining = True
                self._rejoins.inc()
                self.role.reset()
                lasted = time.monotonic() - began > 6 * _LONGEST_PAUSE
                pause = 0.1 if lasted else min(2 * pause, _LONGEST_PAUSE)
                self._stopping.wait(pause)
        self.role.stop()

    def _session(self) -> None:
        role, group = self.role, f"{self._topics.prefix}.{self.role.name}"
        with closing(Remembering(self._log, self._topics, group, role.topic)) as member:
            try:
                while not self._stopping.is_set():
                    timeout = _BUSY_POLL_SECONDS if role.busy() else _POLL_SECONDS
                    role.step(member, member.poll(timeout, role.batch))
                    self._beat, self._joined = time.monotonic(), member.joined()
                    self._lag.set(sum(member.lag().values()) + role.backlog())
                    self._watch.keep()
            finally:
                self._joined = False
            role.stop()  # before leaving, so that the next owner finds the last checkpoint
