"""Keeps the replays of a gateway within a number and a size."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from streamagg.log.protocol import Log
from streamagg.log.topics import Topics
from streamagg.roles.gateway.refusals import Refusal
from streamagg.roles.gateway.votes.replay import Replay, Replayed

MAX_REPLAYS = 16
BUSY_SECONDS = 60.0  # a replay that was used this lately does not make room for another
_TOO_LARGE_SECONDS = 300.0  # or each new request would replay up to the limit again


class Replays:
    def __init__(self, log: Log, topics: Topics, max_bytes: int) -> None:
        self._log, self._topics, self._max_bytes = log, topics, max_bytes
        self._lock = threading.Lock()
        self._open: dict[str, Replay] = {}

    @contextmanager
    def of(self, campaign: str) -> Iterator[Replayed]:
        """The campaign, held still. Blocks briefly, and raises a `Refusal` while it catches up."""
        with self._lock:
            self._open = {name: replay for name, replay in self._open.items() if _stands(replay)}
            if campaign not in self._open:
                if len(self._open) >= MAX_REPLAYS and not self._drop_idlest(campaign):
                    raise Refusal(503, f"this gateway already follows {MAX_REPLAYS} campaigns")
                self._open[campaign] = Replay(self._log, self._topics, campaign, self._afford)
            replay = self._open[campaign]
            replay.used_at = time.monotonic()
        with replay.read() as replayed:
            yield replayed

    def close(self) -> list[threading.Thread]:
        """Tell every replay to end, and return the threads to wait for."""
        with self._lock:
            for replay in self._open.values():
                replay.ended.set()
            return [replay.thread for replay in self._open.values()]

    def _afford(self, campaign: str) -> None:
        with self._lock:
            while sum(replay.size for replay in self._open.values()) > self._max_bytes:
                if not self._drop_idlest(campaign):
                    raise Refusal(
                        507,
                        f"this campaign's votes do not fit in the {self._max_bytes >> 20} MiB that "
                        "the gateway has for them; raise its --max-memory",
                    )

    def _drop_idlest(self, keep: str) -> bool:
        used = [(replay.used_at, name) for name, replay in self._open.items() if name != keep]
        if not used or time.monotonic() - min(used)[0] < BUSY_SECONDS:
            return False
        self._open.pop(min(used)[1]).ended.set()
        return True


def _stands(replay: Replay) -> bool:
    if isinstance(replay.failure, Refusal):
        return time.monotonic() - replay.ended_at < _TOO_LARGE_SECONDS
    return not replay.ended.is_set()
