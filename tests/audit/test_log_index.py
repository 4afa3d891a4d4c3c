import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from compactdiff import InputError
from compactdiff.audit import log_index
from compactdiff.audit.log_index import LogIndex
from compactdiff.audit.report import audit_session
from compactdiff.cli.demo import SAMPLE
from compactdiff.config.settings import Settings
from compactdiff.formats.logs import read_log

from support import user, write_jsonl

PASSWORD = "tulipZq81harbour"


@pytest.fixture
def log(tmp_path):
    """Writes a Claude Code log that was never compacted, with a turn on each day from 1 March."""

    def write(name, *texts, project="/work/shop"):
        about = {"type": "user", "sessionId": name, "cwd": project}
        records = [
            about
            | {"uuid": f"u{n}", "parentUuid": f"u{n - 1}", "message": user(text)}
            | {"timestamp": f"2026-03-{min(n, 28):02}T12:00:00Z"}
            for n, text in enumerate(texts, 1)
        ]
        return write_jsonl(tmp_path / "logs" / f"{name}.jsonl", records)

    return write


@pytest.fixture
def cache(home):
    return home / ".compactdiff/cache/logs/secrets.v1.sqlite"


def indexed(*paths, masking="secrets"):
    index = LogIndex(masking)
    assert index.update(paths) == []
    return index


def texts(index, query, **options):
    return [hit.passage.text for hit in index.search(query, **options).hits]


def on_disk(cache):
    return b"".join(path.read_bytes() for path in cache.parent.iterdir())


def test_every_word_in_any_order_and_form_with_the_phrase_first(log):
    said = ["I told you twice.", "You were told, I think.", "I told them.", "Studying user_id", "a user's id"]
    index = indexed(log("a", *said, "下周去成都出差", "已经完成"))
    assert texts(index, "I told you") == said[:2] and texts(index, "twice TOLD") == said[:1]
    assert texts(index, "studies") == texts(index, "user_id") == texts(index, "stud") == [said[3]]
    assert texts(index, "出差 成都") == texts(index, "成都") == ["下周去成都出差"]
    assert texts(index, 'told" OR NEAR(x*') == texts(index, "\ud83d zeppelin\0") == []
    [hit] = index.search("twice told").hits
    assert [hit.passage.text[start:end] for start, end in hit.marks] == ["told", "twice"]
    with pytest.raises(InputError, match="no word"):
        index.search("=>")


def test_pages_add_up_to_the_count(log):
    index = indexed(log("a", *(f"invoice {n} paid" if n % 2 else f"paid invoice {n}" for n in range(450))))
    pages = [texts(index, "paid invoice", start=start, top=70) for start in range(0, 450, 70)]
    assert len({text for page in pages for text in page}) == index.search("invoices").count == 450


def test_filters_by_project_and_date(log):
    below = log("b", "deploy four", project="/work/shop/api")
    index = indexed(
        log("a", "deploy one", "deploy two", "deploy three"),
        below,
        log("c", "deploy five", project="/work/shopping"),
    )
    assert index.search("deploy", project="/work/shop/").count == 4
    day = {"since": datetime(2026, 3, 2, tzinfo=UTC), "until": datetime(2026, 3, 3, tzinfo=UTC)}
    assert texts(index, "deploy", **day) == ["deploy two"]


def test_a_hit_names_its_message_in_the_report():
    report = audit_session(read_log(SAMPLE), Settings(), with_contexts=True)
    hits = [
        hit for query in ("the", "金额", "I told you") for hit in indexed(SAMPLE).search(query, top=99).hits
    ]
    assert {hit.spot.side for hit in hits} == {"before", "after", "following"}
    for hit in hits:
        compaction = report.compactions[hit.spot.step]
        assert (
            hit.passage.text.strip("…") in getattr(compaction.contexts, hit.spot.side)[hit.spot.message].text
        )
        assert hit.passage.compaction in (None, compaction.index)
        assert (hit.session.path, hit.session.id) == (str(SAMPLE), report.session)


def test_a_pruned_result_is_found_where_it_still_stood_whole(tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    opening = [user("List them."), {"role": "assistant", "tool_calls": [call]}]
    results = "wombat.txt " * 50, "[cleared]"
    requests = [
        {"model": "m", "messages": [*opening, {"role": "tool", "tool_call_id": "c", "content": result}]}
        for result in results
    ]
    [hit] = indexed(write_jsonl(tmp_path / "requests.jsonl", requests)).search("wombat").hits
    assert (hit.spot.step, hit.spot.side, hit.spot.message, hit.passage.compaction) == (0, "before", 2, None)


def test_follows_logs_that_grow_change_and_vanish_and_reads_no_other_again(log, cache):
    paths, read = [log("a", "alpha"), log("b", "bravo", "wombat")], []
    index = indexed(*paths)
    log("a", "alpha", "charlie")
    index.update(paths, lambda done, total: read.append(total))
    assert read == [1] and texts(index, "alpha") + texts(index, "charlie") == ["alpha", "charlie"]
    log("a", "delta")
    index.update(paths)
    assert texts(index, "alpha") + texts(index, "charlie") + texts(index, "delta") == ["delta"]
    assert b"wombat" in on_disk(cache)
    paths.pop().unlink()
    index.update(paths)
    assert b"wombat" not in on_disk(cache)


def test_searches_only_its_own_logs_and_a_copy_once(log, tmp_path):
    first, second = log("a", "deploy one"), log("b", "deploy two")
    indexed(second)
    copy = tmp_path / "copy.jsonl"
    shutil.copy(first, copy)
    assert texts(indexed(first, copy), "deploy") == texts(indexed(copy), "deploy") == ["deploy one"]


def test_says_how_many_logs_are_still_unread(log):
    index, seen = LogIndex(), []
    index.update([log("a", "deploy"), log("b", "deploy")], lambda *_: seen.append(index.search("deploy")))
    assert [(found.count, found.unread) for found in seen] == [(1, 1), (2, 0)]


def test_holds_no_secret_and_is_private(log, cache, home):
    path = log("a", f"Log in with {PASSWORD}")
    indexed(path)
    log("a", f"Log in with {PASSWORD}", f"My password is {PASSWORD}, mail ann@example.com")
    index = indexed(path)
    assert texts(index, "log") == ["Log in with [secret]"] and not index.search(PASSWORD).count
    assert PASSWORD.lower().encode() not in on_disk(cache).lower()
    modes = [stat.S_IMODE(place.stat().st_mode) for place in (home / ".compactdiff", cache.parent, cache)]
    assert modes == [0o700, 0o700, 0o600]

    assert texts(indexed(path, masking="redact"), "mail") == ["My password is [secret], mail [email]"]
    assert indexed(path, masking="none").search(PASSWORD).count == 2
    assert PASSWORD.lower().encode() not in on_disk(cache).lower()


def test_a_log_that_cannot_be_read_is_named_and_hides_no_other(log, tmp_path):
    (tmp_path / "notes.txt").write_text("deploy")
    (tmp_path / "deep.jsonl").write_text('{"a":' * 100_000)
    index = LogIndex()
    [warning] = index.update(
        [tmp_path / name for name in ("notes.txt", "deep.jsonl", "gone")] + [log("a", "deploy")]
    )
    assert "deep.jsonl" in warning and texts(index, "deploy") == ["deploy"]


def test_a_cache_that_is_damaged_old_or_out_of_reach_is_made_again(log, cache, tmp_path, monkeypatch):
    path = log("a", "deploy")
    index = indexed(path)
    cache.write_bytes(b"not a database" * 99)
    assert texts(index, "deploy") == ["deploy"]
    old = cache.rename(cache.with_name("secrets.v0.sqlite"))
    assert texts(indexed(path), "deploy") == ["deploy"] and not old.exists()
    cache.unlink()
    cache.mkdir()
    assert texts(indexed(path), "deploy") == ["deploy"]
    monkeypatch.setenv("COMPACTDIFF_HOME", str(path / "below-a-file"))
    assert texts(indexed(path), "deploy") == ["deploy"]


def test_another_writers_lock_leaves_logs_unread_and_the_rest_searchable(log, cache, monkeypatch):
    monkeypatch.setattr(log_index, "_LOCK_WAIT", 0.05)
    paths = [log("a", "deploy one"), log("b", "deploy two")]
    index = indexed(paths[0])
    with closing(sqlite3.connect(cache, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        [warning] = index.update(paths)
        found = index.search("deploy")
    assert "locked" in warning and (found.count, found.unread) == (1, 1)


def test_processes_may_index_the_same_logs_at_once(log):
    paths = [log(f"s{n}", *(f"deploy {n} {turn}" for turn in range(20))) for n in range(12)]
    code = (
        "import sys, pathlib; from compactdiff.audit.log_index import LogIndex; index = LogIndex();"
        "print(index.update(map(pathlib.Path, sys.argv[1:])), index.search('deploy').count)"
    )
    options = {"stdout": subprocess.PIPE, "text": True, "env": dict(os.environ)}
    workers = [subprocess.Popen([sys.executable, "-c", code, *paths[::way]], **options) for way in (1, -1, 1)]
    assert [worker.communicate(timeout=120)[0] for worker in workers] == ["[] 240\n"] * 3


def test_of_an_agents_one_database_only_the_projects_sessions_are_recalled(tmp_path):
    path = tmp_path / "opencode.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE session (id, parent_id, directory, title, revert, time_updated);"
            "CREATE TABLE message (id, session_id, time_created, data);"
            "CREATE TABLE part (id, message_id, session_id, data);"
        )
        for name in ("shop", "blog"):
            database.execute(
                "INSERT INTO session VALUES (?, NULL, ?, '', NULL, 1)", (name, str(tmp_path / name))
            )
            database.execute("INSERT INTO message VALUES (?, ?, 1, ?)", (name, name, '{"role": "user"}'))
            part = json.dumps({"type": "text", "text": f"Deploy the {name}."})
            database.execute("INSERT INTO part VALUES (?, ?, ?, ?)", (name, name, name, part))
    [found] = indexed(path).recall("How is it deployed?", [tmp_path / "shop"], top=5).passages
    assert (found.session, found.text) == ("shop", "Deploy the shop.")
