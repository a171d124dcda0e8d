"""The poll loop that every role runs in, on its own thread."""

import logging
import threading
import time
from typing import Protocol

from streamagg.log.base import Log, LogError, Member, Poll
from streamagg.roles.metrics import Metrics

_POLL_SECONDS = 0.1
_STUCK_SECONDS = 120
_LONGEST_PAUSE = 10.0
_logger = logging.getLogger(__name__)


class Role(Protocol):
    name: str
    topic: str
    batch: int

    def start(self) -> None:
        """Do slow preparation, before the group starts to wait for this member."""

    def step(self, member: Member, poll: Poll) -> None: ...

    def reset(self) -> None:
        """Forget all that came from the last member: its last commit may or may not stand."""

    def ready(self) -> bool:
        """Called from another thread."""

    def stop(self) -> None: ...


class Loop:
    def __init__(
        self, role: Role, log: Log, prefix: str, metrics: Metrics, stopping: threading.Event
    ) -> None:
        self.role = role
        self.failure: BaseException | None = None
        self.thread = threading.Thread(target=self._run, name=role.name, daemon=True)
        self._log, self._metrics, self._stopping = log, metrics, stopping
        self._group = f"{prefix}.{role.name}"
        self._beat: float | None = None
        self._joined = False

    def alive(self) -> bool:
        stuck = self._beat is not None and time.monotonic() - self._beat > _STUCK_SECONDS
        return self.failure is None and not stuck

    def ready(self) -> bool:
        return self.alive() and self._joined and self.role.ready()

    def _run(self) -> None:
        try:
            self.role.start()
            self._serve()
            self.role.stop()
        except BaseException as error:
            self.failure = error
            self._stopping.set()

    def _serve(self) -> None:
        pause = 0.1
        while not self._stopping.is_set():
            self._beat = began = time.monotonic()
            try:
                self._session()
            except LogError as error:
                _logger.warning("%s: %s; joining again", self.role.name, error)
                self._metrics.rejoins.labels(self.role.name).inc()
                self.role.reset()
                lasted = time.monotonic() - began > 6 * _LONGEST_PAUSE
                pause = 0.1 if lasted else min(2 * pause, _LONGEST_PAUSE)
                self._stopping.wait(pause)

    def _session(self) -> None:
        member = self._log.join(self._group, self.role.topic)
        lag = self._metrics.lag.labels(self.role.name)
        try:
            while not self._stopping.is_set():
                self.role.step(member, member.poll(_POLL_SECONDS, self.role.batch))
                self._beat, self._joined = time.monotonic(), member.joined()
                lag.set(sum(member.lag().values()))
        finally:
            self._joined = False
            member.close()
