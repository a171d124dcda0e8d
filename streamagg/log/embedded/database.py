"""The embedded log's SQLite file: its format, connections and transactions."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamagg.contract.errors import FormatError
from streamagg.log.protocol import LogError

APPLICATION_ID = int.from_bytes(b"sagg", "big")
FORMAT = 1
BUSY_SECONDS = 30.0
RECHECK_SECONDS = 0.025  # how soon a waiting reader sees another process's write
_NEARLY_FULL = 1 << 20

SCHEMA = (
    """CREATE TABLE topics (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, identity TEXT NOT NULL,
        partitions INTEGER NOT NULL, compacted INTEGER NOT NULL)""",
    """CREATE TABLE ends (
        topic INTEGER, part INTEGER, next INTEGER NOT NULL, PRIMARY KEY (topic, part))""",
    """CREATE TABLE records (
        topic INTEGER, part INTEGER, position INTEGER, timestamp INTEGER NOT NULL,
        compacted INTEGER NOT NULL, key BLOB, headers TEXT, value BLOB,
        PRIMARY KEY (topic, part, position))""",
    # This is the compaction: a new record replaces the one that it collides with.
    "CREATE UNIQUE INDEX latest ON records (topic, part, key) WHERE compacted",
    """CREATE TABLE owners (
        grp TEXT, topic INTEGER, token TEXT NOT NULL, PRIMARY KEY (grp, topic))""",
    """CREATE TABLE offsets (
        grp TEXT, topic INTEGER, part INTEGER, next INTEGER NOT NULL,
        PRIMARY KEY (grp, topic, part))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class Database:
    """Shared by a process's threads, each of which brings its own connection."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "log.sqlite3"
        self.writes = 0
        self._written = threading.Condition()
        # SQLite makes a second writer sleep and retry. Our own threads can queue instead.
        self._write_lock = threading.Lock()

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            problem = f"Cannot use the log at {self.path}: {error}"
            if self._is_full():
                problem += ". The disk is full: free some space. What was written before is safe"
            raise LogError(problem) from error

    def connect(self) -> sqlite3.Connection:
        """Open the file, creating it if need be. Raises `FormatError` if it is not ours."""
        with self.translated():
            self.folder.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(
                self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
                if self._is_blank(connection):
                    self._create(connection)
            except BaseException:
                connection.close()
                raise
            return connection

    @contextmanager
    def transaction(self, connection: sqlite3.Connection) -> Iterator[None]:
        with self._write_lock, self.translated(), connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
        with self._written:
            self.writes += 1
            self._written.notify_all()

    def wait(self, writes_seen: int, deadline: float) -> bool:
        """Sleep until there may be something new. Returns False once the deadline has passed."""
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        with self._written:
            self._written.wait_for(lambda: self.writes != writes_seen, min(left, RECHECK_SECONDS))
        return True

    def _is_full(self) -> bool:
        # Depending on the step that failed, SQLite calls it an I/O error, or a file it cannot open.
        try:
            return shutil.disk_usage(self.folder).free < _NEARLY_FULL
        except OSError:
            return False

    def _is_blank(self, connection: sqlite3.Connection) -> bool:
        application, version, tables = connection.execute(
            """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
            FROM pragma_application_id, pragma_user_version"""
        ).fetchone()
        if not (application or version or tables):
            return True
        if application != APPLICATION_ID:
            raise FormatError(f"{self.path} is another program's database.")
        if version != FORMAT:
            raise FormatError(
                f"{self.path} is in log format {version}, and this release reads format {FORMAT}."
            )
        return False

    def _create(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # this statement ignores the busy timeout
                if not is_busy(error) or time.monotonic() > deadline:
                    raise
                time.sleep(RECHECK_SECONDS)
        with self.transaction(connection):
            if self._is_blank(connection):  # else another process got there first
                for statement in SCHEMA:
                    connection.execute(statement)


def is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
