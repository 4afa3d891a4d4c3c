"""A store that cannot be used says why in one line, and works again once the cause is gone."""

import resource
import socket
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import current_thread
from types import SimpleNamespace

import psycopg
import pytest
from stored_samples import said, texts

from compactdiff import InputError, Store, StoreError
from compactdiff.store import postgres as postgres_store


@contextmanager
def connected(location):
    """The database as another program sees it."""
    if isinstance(location, str):
        with psycopg.connect(location, autocommit=True, options="-c search_path=compactdiff") as connection:
            yield connection
    else:
        location.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(location, isolation_level=None)) as connection:
            yield connection


def refusal(call, *arguments):
    with pytest.raises((StoreError, InputError)) as caught:
        call(*arguments)
    assert "\n" not in str(caught.value) and "; " in str(caught.value)
    assert "Zq81" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_a_newer_store_is_refused(store, location):
    store.save("c", [said("hello")])
    with connected(location) as other:
        other.execute(
            "UPDATE version SET version = 99" if isinstance(location, str) else "PRAGMA user_version = 99"
        )
    assert "newer compactdiff" in refusal(store.save, "c", [said("more")])
    assert "newer compactdiff" in refusal(store.conversations)


def test_another_programs_database_is_left_alone(store, location):
    with connected(location) as other:
        if isinstance(location, str):
            other.execute("CREATE SCHEMA compactdiff")
        other.execute("CREATE TABLE orders (id INTEGER)")
    before = isinstance(location, str) or location.read_bytes()
    assert "another program's" in refusal(store.save, "c", [said("hello")])
    assert before == (isinstance(location, str) or location.read_bytes())


def test_a_locked_store_can_be_read_and_later_written(store, location):
    store.save("c", [said("one")])
    with Store(location, timeout=0.1) as impatient:
        with connected(location) as other:
            other.execute("BEGIN")
            other.execute("UPDATE conversations SET time = 0")
            assert "locked" in refusal(impatient.save, "c", [said("two")])
            assert texts(impatient, "c") == [["one"]]
        impatient.save("c", [said("three")])
    assert texts(store, "c") == [["one"], ["three"]]


def test_a_damaged_record_is_named_and_can_be_deleted(store, location):
    [id] = store.save("c", [said("one")])
    with connected(location) as other:
        other.execute("UPDATE originals SET message = digest")
    assert "damaged" in refusal(store.fetch, "c", id)
    assert store.delete("c")


@pytest.mark.parametrize("kept", [0, 4096])
def test_a_damaged_file_is_left_alone(path, kept):
    Store(path).save("c", [said("hello")])
    damaged = path.read_bytes()[:kept].ljust(path.stat().st_size, b"?")
    path.write_bytes(damaged)
    assert "damaged" in refusal(Store(path).save, "c", [said("more")])
    assert "damaged" in refusal(Store(path).search, "hello")
    assert path.read_bytes() == damaged


def test_a_path_that_cannot_be_a_file(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be" in refusal(Store(tmp_path).conversations)
    assert "cannot be opened" in refusal(Store(tmp_path / "file/store.db").save, "c", [said("hello")])


def test_a_deleted_file_is_made_again(path):
    store = Store(path)
    store.save("c", [said("one")])
    path.unlink()
    store.save("c", [said("two")])
    assert texts(Store(path), "c") == [["two"]]


def test_a_full_disk_loses_nothing_and_leaves_no_half(path):
    store = Store(path)
    store.save("c", [said("one")])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        message = refusal(store.save, "c", [said("two"), said("large " * 100_000)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    store.save("c", [said("three")])
    assert "room" in message and texts(store, "c") == [["one"], ["three"]]


READ_THEN_WRITE = """
import os, sys
from compactdiff import Message, Store, StoreError
store = Store(sys.argv[1])
if os.geteuid() == 0:
    os.setuid(65534)
print(len(store.conversations()))
try:
    store.save("c", [Message("user", "more")])
except StoreError as error:
    print(error)
"""


def test_a_read_only_store_can_be_read():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "store.db")
        Store(path).save("c", [said("one")])
        path.chmod(0o444)
        path.parent.chmod(0o555)
        result = subprocess.run([sys.executable, "-c", READ_THEN_WRITE, path], capture_output=True, text=True)
        path.parent.chmod(0o700)
    assert result.stdout.startswith("1\n") and "read-only" in result.stdout, result


def test_a_read_only_server_can_be_read(url):
    Store(url).save("c", [said("one")])
    replica = Store(f"{url}?options=-c%20default_transaction_read_only%3Don")
    assert texts(replica, "c") == [["one"]] and "read-only" in refusal(replica.save, "c", [said("two")])


def test_a_server_that_crashes_keeps_what_it_acknowledged_and_is_found_again(postgres, url):
    store, idle = Store(url), Store(url)
    store.save("c", [said("one")])
    idle.conversations()
    postgres.stop()
    try:
        assert "check the server" in refusal(store.save, "c", [said("two")])
    finally:
        postgres.start()
    store.save("c", [said("three")])
    assert texts(idle, "c") == [["one"], ["three"]]


def test_threads_share_the_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as threads:
        store = Store(f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=2")
        assert all("timeout" in text for text in threads.map(refusal, [store.conversations] * 4))
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_role_needs_only_its_own_schema(postgres, url):
    postgres.run(url, "CREATE ROLE agent LOGIN PASSWORD 'Zq81'")
    store = Store(postgres.url(url.rpartition("/")[2], "agent", "Zq81"))
    assert "denies this role" in refusal(store.save, "c", [said("one")])
    postgres.run(url, "CREATE SCHEMA compactdiff AUTHORIZATION agent")
    store.save("c", [said("one")])
    assert store.delete("c")


def test_no_error_or_name_holds_the_password(postgres, url):
    assert "authentication failed" in refusal(Store(postgres.url("postgres", password="Zq81")).conversations)
    assert "does not exist" in refusal(Store(postgres.url("missing")).conversations)
    assert "Zq81" not in repr(Store(url)) + repr(Store("postgresql://h/db?password=Zq81"))
    for malformed in ("postgresql://me:a@Zq81@h/d", "postgresql://me:Zq81/a@h/d", "postgresql://me:Zq81%@h"):
        assert "malformed" in refusal(Store, malformed)
    for other in ("mysql://me:Zq81@h/db", "host=h password=Zq81", "", ":memory:"):
        assert "neither" in refusal(Store, other)


def test_postgres_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "compactdiff.store.postgres", raising=False)
    with pytest.raises(ImportError, match=r"\[postgres\]"):
        Store("postgresql:///db")


def test_a_locked_store_is_waited_for_once_by_all_that_lead_to_it(store, location):
    store.save("c", [said("one")])

    def patience():
        return Store(location, timeout=0.4)._database._timeout

    with connected(location) as other:
        other.execute("BEGIN")
        other.execute("UPDATE conversations SET time = 0")
        assert patience() == 0.4
        assert "locked" in refusal(Store(location, timeout=0.4).save, "c", [said("two")])
        assert texts(Store(location, timeout=0.4), "c") == [["one"]]
        assert patience() == 0.1
        assert "locked" in refusal(Store(location, timeout=0.4).save, "c", [said("two")])
    Store(location, timeout=0.4).save("c", [said("three")])
    assert patience() == 0.4


def test_a_frozen_server_is_waited_for_once_and_found_again(postgres, url, monkeypatch):
    store, dialled_by, connect = Store(f"{url}?connect_timeout=2"), [], postgres_store.Connection.connect
    store.save("c", [said("one")])
    monkeypatch.setattr(
        "compactdiff.store.postgres.Connection",
        SimpleNamespace(connect=lambda *a, **k: dialled_by.append(current_thread()) or connect(*a, **k)),
    )
    with postgres.frozen():
        for _ in range(5):
            assert "timeout" in refusal(store.get_state, "c", "key")
            assert "timeout" in refusal(store.save, "c", [said("two")])
        assert dialled_by.count(current_thread()) == 1
    dialled_by[-1].join()
    store.save("c", [said("three")])
    assert texts(store, "c") == [["one"], ["three"]]


@pytest.mark.parametrize("work", ["statement", "copy"])
def test_a_server_that_freezes_in_mid_transaction_is_given_up(postgres, url, monkeypatch, work):
    store = Store(url, timeout=0.1)
    store.save("c", [said("one")])
    monkeypatch.setattr(postgres_store, "_SLOWEST_STATEMENT", 0.2)
    refused = pytest.raises(StoreError, match="stopped answering")
    with ExitStack() as freeze, refused, store._database.writing() as transaction:

        def rows():
            freeze.enter_context(postgres.frozen())
            yield "other", 0

        if work == "copy":
            transaction.insert("conversations", ("name", "time"), rows())
        transaction.run("INSERT INTO conversations (name, time) VALUES (?, ?)", *next(rows()))
    monkeypatch.setattr(postgres_store, "_SLOWEST_STATEMENT", 60)
    assert [each.id for each in store.conversations()] == ["c"]
