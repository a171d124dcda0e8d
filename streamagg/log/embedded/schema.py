"""The embedded log's tables, in each of its formats.

To change them, add one migration to the end of `MIGRATIONS`. Never edit a released one: a new file
is made by all of them in turn, so that it is the same as an old file that was brought up to date.
"""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from streamagg.contract.errors import FormatError

Migration = tuple[str, ...]  # SQL statements
Columns = set[tuple[str, str]]  # each with its table

APPLICATION_ID = int.from_bytes(b"sagg", "big")
BLANK = 0  # the format of a file that holds nothing yet

_TO_FORMAT_1 = (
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
)

MIGRATIONS: tuple[Migration, ...] = (_TO_FORMAT_1,)
"""The statements that make format 1 of a blank file, format 2 of format 1, and so on."""


def is_current(connection: sqlite3.Connection, path: Path) -> bool:
    """Call inside a transaction. Raises `FormatError` for a file that we cannot migrate."""
    return _checked_format(connection, path) == len(MIGRATIONS)


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Call inside a write transaction. Does nothing if another process got there first."""
    _apply(connection, MIGRATIONS[_checked_format(connection, path) :])
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def known_format(connection: sqlite3.Connection, path: Path) -> int:
    """The format that the file declares. Raises `FormatError` if it is newer than ours."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if not BLANK <= version <= len(MIGRATIONS):
        raise FormatError(
            f"{path} is in log format {version}, and this release reads up to format "
            f"{len(MIGRATIONS)}. Run the later release that wrote it."
        )
    return version


def _checked_format(connection: sqlite3.Connection, path: Path) -> int:
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    found = _columns(connection)
    if not (application or version or found):
        return BLANK
    if application != APPLICATION_ID:
        raise FormatError(f"{path} is another program's database.")
    expected = _columns_after(MIGRATIONS[: known_format(connection, path)])
    our_tables = {table for table, _ in expected}  # a backup tool may keep its own beside them
    if unknown := {(table, column) for table, column in found - expected if table in our_tables}:
        raise FormatError(
            f"{path} has columns that log format {version} does not: {_listed(unknown)}. "
            "Run the release that added them, or drop them."
        )
    if missing := expected - found:
        raise FormatError(f"{path} lacks columns of log format {version}: {_listed(missing)}.")
    return int(version)


def _columns(connection: sqlite3.Connection) -> Columns:
    """SQLite's own tables, such as those of ANALYZE, are left out."""
    rows = connection.execute(
        """SELECT tables.name, columns.name
        FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' AND tables.name NOT GLOB 'sqlite_*'"""
    )
    return set(rows)


def _listed(columns: Columns) -> str:
    return ", ".join(f"{table}.{column}" for table, column in sorted(columns))


@cache
def _columns_after(migrations: tuple[Migration, ...]) -> Columns:
    with closing(sqlite3.connect(":memory:")) as connection:
        _apply(connection, migrations)
        return _columns(connection)


def _apply(connection: sqlite3.Connection, migrations: tuple[Migration, ...]) -> None:
    for statements in migrations:
        for statement in statements:
            connection.execute(statement)
