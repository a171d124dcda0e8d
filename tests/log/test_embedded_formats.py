"""The embedded log's format can change: older files are migrated, and unknown ones are refused."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from streamagg.contract.errors import FormatError
from streamagg.log.embedded import database, schema
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.protocol import LogError, Message, TopicSpec
from tests.log.driving import assignment, drain, values, write

FIXTURES = Path(__file__).parents[1] / "formats" / "fixtures"
NEXT = database.FORMAT + 1
TO_NEXT = (
    "ALTER TABLE records ADD COLUMN size INTEGER NOT NULL DEFAULT 0",
    "UPDATE records SET size = size + length(value)",  # shows how often it ran
    "CREATE TABLE notes (text TEXT)",
)
OPEN_WITH_NEXT = f"""
import sys
from pathlib import Path
from streamagg.log.embedded import schema
from streamagg.log.embedded.log import EmbeddedLog

schema.MIGRATIONS += ({TO_NEXT!r},)
print(flush=True)
input()
assert EmbeddedLog(Path(sys.argv[1])).describe("topic")
"""


def filled(folder):
    log = EmbeddedLog(folder)
    log.ensure([TopicSpec("topic", 1, "default")])
    write(log, [Message("topic", None, b"old")])
    return log


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "log.sqlite3", isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def definitions(folder):
    return sql(folder, "SELECT sql FROM sqlite_master ORDER BY name")


def add_format(monkeypatch, migration=TO_NEXT):
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, migration))


def test_format_1_is_still_the_released_one(tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
    EmbeddedLog(tmp_path / "new").ensure([])
    shutil.copy(min(FIXTURES.glob("*-log1/log.sqlite3")), tmp_path)
    assert definitions(tmp_path / "new") == definitions(tmp_path)
    for pragma in ("user_version", "application_id", "journal_mode"):
        assert sql(tmp_path / "new", f"PRAGMA {pragma}") == sql(tmp_path, f"PRAGMA {pragma}")


def test_a_release_with_one_more_format_opens_both(tmp_path, monkeypatch):
    filled(tmp_path / "old")
    add_format(monkeypatch)
    filled(tmp_path / "new")
    for folder in (tmp_path / "old", tmp_path / "new"):
        log = EmbeddedLog(folder)
        with closing(log.join("group", "topic")) as member:
            assignment(member)
            member.commit([Message("topic", None, b"more")], {0: 1})
        assert values(drain(log, "topic")) == [b"old", b"more"]
        assert sql(folder, "PRAGMA user_version") == [(NEXT,)]
    assert definitions(tmp_path / "old") == definitions(tmp_path / "new")
    monkeypatch.undo()
    with pytest.raises(FormatError, match=f"in log format {NEXT}.* the later release"):
        EmbeddedLog(tmp_path / "old").describe("topic")


def test_migrations_that_fail_leave_the_file_as_it_was(tmp_path, monkeypatch):
    log = filled(tmp_path)
    before = definitions(tmp_path)
    add_format(monkeypatch)
    add_format(monkeypatch, ("DROP TABLE absent",))
    with pytest.raises(LogError, match="no such table"):
        log.describe("topic")
    monkeypatch.undo()
    assert definitions(tmp_path) == before
    assert values(drain(log, "topic")) == [b"old"]


def test_processes_that_open_an_old_file_at_once_migrate_it_once(tmp_path):
    filled(tmp_path)
    command = [sys.executable, "-c", OPEN_WITH_NEXT, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sql(tmp_path, "SELECT size FROM records") == [(len(b"old"),)]


def test_whoever_loses_the_race_to_migrate_changes_nothing(tmp_path, monkeypatch):
    log = filled(tmp_path)
    add_format(monkeypatch)
    log.describe("topic")
    monkeypatch.setattr(schema, "is_current", lambda *_: False)  # as it was a moment ago
    assert log.describe("topic")
    assert sql(tmp_path, "SELECT size FROM records") == [(len(b"old"),)]


def test_open_connections_halt_once_a_later_release_has_migrated(tmp_path):
    log = filled(tmp_path)
    with (
        closing(log.writer()) as writer,
        closing(log.reader("topic")) as reader,
        closing(log.join("group", "topic")) as member,
    ):
        assignment(member)
        writer.send(Message("topic", None, b"in time"))
        writer.flush()
        sql(tmp_path, f"PRAGMA user_version = {NEXT}")
        writer.send(Message("topic", None, b"too late"))
        for use in (writer.flush, lambda: reader.poll(0), lambda: member.commit([], {0: 1})):
            with pytest.raises(FormatError, match=f"in log format {NEXT}"):
                use()
    assert sql(tmp_path, "SELECT value FROM records") == [(b"old",), (b"in time",)]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (f"PRAGMA user_version = {NEXT}", f"in log format {NEXT}"),
        ("PRAGMA application_id = 7", "another program"),
        ("ALTER TABLE records ADD COLUMN erased INTEGER", "does not: records.erased"),
        ("ALTER TABLE records DROP COLUMN headers", "lacks .*records.headers"),
    ],
)
def test_an_unknown_format_is_refused(tmp_path, change, complaint):
    log = filled(tmp_path)
    sql(tmp_path, change)
    with pytest.raises(FormatError, match=complaint):
        log.describe("topic")


def test_upkeep_by_sqlite_or_a_backup_tool_is_no_change_of_format(tmp_path):
    log = filled(tmp_path)
    sql(tmp_path, "ANALYZE")
    sql(tmp_path, "VACUUM")
    sql(tmp_path, "CREATE TABLE _backup_sequence (number INTEGER)")
    assert values(drain(log, "topic")) == [b"old"]
