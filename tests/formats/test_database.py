import gzip
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from replayed import run_sql

from compactdiff.context.errors import InputError
from compactdiff.formats.fields import parse_json
from compactdiff.formats.source import Source, open_database, select

WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in sys.stdin:
    database.execute(statement)
    print(flush=True)
"""


@contextmanager
def running_agent(path):
    """Another process that holds the database open and runs the statements it is given."""
    command = [sys.executable, "-c", WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def execute(statement):
            print(statement, file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"

        yield execute


def make(path, journal="WAL"):
    path.parent.mkdir(exist_ok=True)
    return run_sql(path, f"PRAGMA journal_mode = {journal}; CREATE TABLE t (n); INSERT INTO t VALUES (1);")


def numbers(database):
    return [row["n"] for row in select(database, "SELECT * FROM t")]


def read(source):
    with open_database(source if isinstance(source, Source) else Source.open(source)) as database:
        return numbers(database)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
@pytest.mark.parametrize("name", ["state.db", "what? 100% #1 &mode=rwc 会话.db"])
def test_reading_leaves_the_folder_as_it_was(tmp_path, journal, name):
    path = make(tmp_path / name, journal)
    before = contents(tmp_path)
    assert read(path) == [1]
    assert contents(tmp_path) == before


def test_a_read_only_folder(tmp_path):
    path = make(tmp_path / "frozen" / "state.db")
    path.chmod(0o444)
    path.parent.chmod(0o555)
    assert read(path) == [1]
    assert list(path.parent.iterdir()) == [path]


def test_nothing_can_be_written(tmp_path):
    path = make(tmp_path / "state.db")
    with pytest.raises(InputError), open_database(Source.open(path)) as database:
        database.execute("DELETE FROM t")
    assert read(path) == [1]


def test_one_snapshot_of_a_running_agent_with_what_is_only_in_its_wal(tmp_path):
    path = make(tmp_path / "state.db")
    link = tmp_path / "link.db"
    link.symlink_to(path)
    with running_agent(path) as execute:
        execute("INSERT INTO t VALUES (2)")
        with open_database(Source.open(link)) as database:
            execute("INSERT INTO t VALUES (3)")
            assert numbers(database) == [1, 2]
        assert read(path) == [1, 2, 3]


def test_a_copy_with_its_wal_but_no_index(tmp_path):
    path, copies = make(tmp_path / "state.db"), tmp_path / "copies"
    copies.mkdir()
    with running_agent(path) as execute:
        execute("INSERT INTO t VALUES (2)")
        for name in ("state.db", "state.db-wal"):
            (copies / name).write_bytes((tmp_path / name).read_bytes())
    before = contents(copies)
    assert read(copies / "state.db") == [1, 2]
    assert contents(copies) == before


def test_an_agent_that_starts_and_rewrites_the_file_is_noticed(tmp_path):
    path = run_sql(make(tmp_path / "state.db"), "INSERT INTO t SELECT n FROM t;" * 10)
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match="changed while"), open_database(Source.open(path)) as database:
        with running_agent(path) as execute:
            execute("UPDATE t SET n = 2")
            execute("PRAGMA wal_checkpoint")
        numbers(database)


def test_packed_and_piped(tmp_path):
    data = make(tmp_path / "state.db").read_bytes()
    (tmp_path / "state.db.gz").write_bytes(gzip.compress(data))
    assert read(tmp_path / "state.db.gz") == [1]
    assert read(Source("standard input", content=data)) == [1]


def test_locked(tmp_path, monkeypatch):
    monkeypatch.setattr("compactdiff.formats.source._LOCK_WAIT_SECONDS", 0.05)
    path = make(tmp_path / "state.db", "DELETE")
    with running_agent(path) as execute:
        execute("BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match="is locked"):
            read(path)


@pytest.mark.parametrize("kept", [16, 100, 4096])
def test_damaged(tmp_path, kept):
    path = make(tmp_path / "state.db")
    path.write_bytes(path.read_bytes()[:kept] + b"\xff" * 5000)
    with pytest.raises(InputError, match="is a damaged database"):
        read(path)


def test_text_that_is_not_utf8(tmp_path):
    path = run_sql(make(tmp_path / "state.db"), "UPDATE t SET n = CAST(x'61ff' AS TEXT)")
    assert read(path) == ["a\ufffd"]


def test_json_in_a_column():
    assert parse_json('["\\ud83d"]') == ["\ud83d"]
    assert [parse_json(value) for value in (None, 3, "{", b"\xff", "[" * 100_000)] == [None] * 5
