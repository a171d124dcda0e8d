"""Writes to the embedded log in the background, many messages to a transaction."""

import threading
import time

from streamagg.log.embedded.database import Database
from streamagg.log.embedded.records import Entry, append
from streamagg.log.placement import Placer, size_of
from streamagg.log.protocol import LogError, Message

MAX_QUEUED_BYTES = 4 << 20
_BOOKKEEPING_BYTES = 256  # what a message costs us beside its content


class EmbeddedWriter:
    """Once a message is lost, `send` raises until a `flush` has reported it, then works again."""

    def __init__(self, database: Database, placer: Placer) -> None:
        self._database = database
        self._placer = placer
        self._connection = database.connect()
        self._changed = threading.Condition()
        self._queue: list[Entry] = []
        self._queued_bytes = 0
        self._writing = False
        self._closed = False
        self._failure: Exception | None = None
        self._timestamp = 0
        self._thread = threading.Thread(target=self._run, name="streamagg-writer", daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
        self._timestamp = max(self._timestamp, int(time.time() * 1000))
        entry = Entry(message, self._placer.place(message), self._timestamp)
        with self._changed:
            while self._queued_bytes > MAX_QUEUED_BYTES:
                self._changed.wait()
            if self._failure:
                raise self._failure
            if self._closed:
                raise LogError("The writer is closed.")
            if not self._queue:
                self._changed.notify_all()
            self._queue.append(entry)
            self._queued_bytes += size_of(message) + _BOOKKEEPING_BYTES

    def flush(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._queue and not self._writing)
            failure = self._failure
            self._failure = None
        if failure:
            raise failure

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()
        self._connection.close()

    def _run(self) -> None:
        while entries := self._next_batch():
            try:
                with self._database.transaction(self._connection):
                    append(self._connection, entries)
            except Exception as error:
                with self._changed:
                    self._failure = error
                    self._take_queue()  # dropped, to keep later messages from following a gap

    def _next_batch(self) -> list[Entry]:
        with self._changed:
            self._writing = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._queue or self._closed)
            entries = self._take_queue()
            self._writing = bool(entries)
            self._changed.notify_all()
            return entries

    def _take_queue(self) -> list[Entry]:
        entries = self._queue
        self._queue = []
        self._queued_bytes = 0
        return entries
