"""Reads a whole topic of the embedded log, in no group."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing

from streamagg.log.embedded.database import Database
from streamagg.log.embedded.records import Topic, fetch
from streamagg.log.protocol import Record

POLL_RECORDS = 5000


class EmbeddedReader:
    def __init__(self, database: Database, topic: Topic, partitions: Sequence[int]) -> None:
        self._database = database
        self._topic = topic
        self._positions = dict.fromkeys(partitions, 0)
        self._unread: deque[Record] = deque()  # what an abandoned drain had fetched
        self._connection = database.connect()

    def poll(self, timeout: float) -> Sequence[Record]:
        deadline = time.monotonic() + timeout
        records = list(self._unread)
        self._unread.clear()
        with self._database.translated():
            while not records:
                writes = self._database.writes
                records = fetch(self._connection, self._topic, self._positions, POLL_RECORDS)
                self._database.check_format(self._connection)
                if records or not self._database.wait(writes, deadline):
                    break
        return records

    def drain(self) -> Iterator[Record]:
        # One snapshot: otherwise a key rewritten meanwhile would move past the end, and be missed.
        with self._database.translated(), closing(self._database.connect()) as snapshot:
            snapshot.execute("BEGIN")
            while True:
                while self._unread:
                    yield self._unread.popleft()
                self._unread.extend(fetch(snapshot, self._topic, self._positions, POLL_RECORDS))
                if not self._unread:
                    return

    def seek(self, partition: int, offset: int) -> None:
        self._unread = deque(record for record in self._unread if record.partition != partition)
        self._positions[partition] = offset

    def close(self) -> None:
        self._connection.close()
