"""Hands output records to open streams. A slow client costs bounded memory, and delays nobody."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

MAX_STREAMS = 500
MAX_PENDING_BYTES = 2 << 20

_REFRESH = b"event: refresh\ndata: {}\n\n"
_PING_SECONDS = 15.0
_ROW_SECONDS, _REFRESH_SECONDS = 0.05, 0.5


class Change(NamedTuple):
    key: tuple[str, ...]  # topic, campaign, and task or worker
    event: str
    data: bytes


class _Mailbox:
    def __init__(self, campaign: str | None, room: int) -> None:
        self._campaign, self._room = campaign, room
        self._pending: dict[tuple[str, ...], Change] = {}  # only a key's last value matters
        self._bytes = 0
        self._missed = True

    def offer(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if self._missed:
                return
            if self._campaign in (None, change.key[1]):
                if older := self._pending.pop(change.key, None):
                    self._bytes -= len(older.data)
                self._pending[change.key] = change
                self._bytes += len(change.data)
                if self._bytes > self._room:
                    self.miss()

    def miss(self) -> None:
        self._pending, self._bytes, self._missed = {}, 0, True

    def take(self) -> bytes:
        changes, missed = self._pending.values(), self._missed
        self._pending, self._bytes, self._missed = {}, 0, False
        frames = (b"event: %s\ndata: %s\n\n" % (c.event.encode(), c.data) for c in changes)
        return _REFRESH if missed else b"".join(frames)


class Hub:
    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._lock = threading.Lock()
        self._mailboxes: set[_Mailbox] = set()

    def __len__(self) -> int:
        return len(self._mailboxes)

    def publish(self, changes: Sequence[Change]) -> None:
        with self._lock:
            for mailbox in self._mailboxes:
                mailbox.offer(changes)

    def refresh_all(self) -> None:
        with self._lock:
            for mailbox in self._mailboxes:
                mailbox.miss()

    async def stream(self, campaign: str | None, rows: bool) -> AsyncIterator[bytes]:
        """Server-sent events, until the gateway stops."""
        mailbox = _Mailbox(campaign, MAX_PENDING_BYTES if rows else 0)
        with self._lock:
            self._mailboxes.add(mailbox)
        try:
            sent_at = time.monotonic()
            while not self._stopping.is_set():
                with self._lock:
                    frames = mailbox.take()
                if frames or time.monotonic() - sent_at > _PING_SECONDS:
                    yield frames or b": ping\n\n"
                    sent_at = time.monotonic()
                await asyncio.sleep(_REFRESH_SECONDS if frames and not rows else _ROW_SECONDS)
        finally:
            with self._lock:
                self._mailboxes.discard(mailbox)
