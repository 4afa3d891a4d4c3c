import re
import sqlite3
import stat
import subprocess
import time
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict
from stored_samples import lost_rule_report, said, texts

from compactdiff import InputError, Message, Store, ToolCall
from compactdiff.config.loading import load_settings
from compactdiff.context.message import Attachment, original_id
from compactdiff.store import open_store
from compactdiff.store.originals import _Stored

DAY = 86_400
any_text = st.text(st.characters() | st.sampled_from("\x00\ud83d\ude00\\'\"%?数"))


def test_an_id_never_changes_and_depends_only_on_what_was_said():
    assert original_id(said("hello")) == "mdf22e2b24a1d"
    assert original_id(Message("user", "hello", time="2026-01-01T00:00:00Z", line=4)) == "mdf22e2b24a1d"
    different = [
        said("ab"),
        Message("assistant", "ab"),
        Message("user", "a", call_id="b"),
        Message("assistant", "ab", calls=(ToolCall("1", "ls", "{}"),)),
        Message("assistant", "ab", calls=(ToolCall("2", "ls", "{}"),)),
    ]
    assert len(set(map(original_id, different))) == len(different)


def test_every_field_is_there_after_a_restart(store, location):
    message = Message(
        "tool",
        "denied",
        calls=(ToolCall("1", "ls", "{}"),),
        call_id="0",
        is_error=True,
        voice="injected",
        typed="no",
        attachments=(Attachment("image", "image/png"),),
        time="2026-01-01T00:00:00Z",
        line=7,
    )
    [id] = store.save("c", [message], [{"image": "aGk="}], reason="prune")
    with Store(location) as restarted:
        [batch] = restarted.batches("c")
        assert (batch.reason, asdict(batch.originals[0].message)) == ("prune", asdict(message))
        assert restarted.fetch("c", id).raw == {"image": "aGk="} and id == original_id(message)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(any_text)
def test_any_text_survives_and_is_harmless_as_a_query(store, text):
    [id] = store.save("c", [said(text)], [{text: [text]}])
    store.put_state("c", "k", text)
    original = store.fetch("c", id)
    assert (original.message.text, original.raw, store.get_state("c", "k")) == (text, {text: [text]}, text)
    if text.strip():
        assert id in [match.original.id for match in store.search(text, "c", top=100)]


def test_repeats_keep_their_places_and_are_stored_once(store):
    store.save("c", [said("yes"), said("no"), said("yes")])
    store.save("c", [said("yes")])
    assert texts(store, "c") == [["yes", "no", "yes"], ["yes"]]
    assert store.conversations()[0].originals == 2


def test_the_same_words_with_different_images_keep_both(store):
    store.save("c", [said("look"), said("look")], [{"image": "one"}, {"image": "two"}])
    assert [original.raw["image"] for original in store.batches("c")[0].originals] == ["one", "two"]
    assert len(store.search("look", "c")) == 1


def test_conversations_are_apart(store):
    [id] = store.save("a'; --%", [said("the launch is on Friday")])
    store.save("b", [said("hello")])
    store.put_state("a'; --%", "k", 1)
    assert store.fetch("b", id) is store.fetch("c", id) is store.get_state("b", "k") is None
    assert store.search("launch", "b") == store.search("launch", "c") == store.search("launch", "%") == []
    assert store.search("launch")[0].original.conversation == "a'; --%"


def test_state_is_replaced(store):
    store.put_state("c", "k", {"seen": 1})
    store.put_state("c", "k", {"seen": 2})
    assert (store.get_state("c", "k"), store.get_state("c", "other")) == ({"seen": 2}, None)


@pytest.mark.parametrize(
    "arguments",
    [
        ("", [said("a")]),
        ("a\0", [said("a")]),
        (None, [said("a")]),
        ("c", [{"role": "user"}]),
        ("c", [said("a")], []),
        ("c", [said("a"), said("b")], [None, object()]),
    ],
)
def test_bad_input_stores_nothing(path, arguments):
    with pytest.raises(InputError):
        Store(path).save(*arguments)
    assert not path.exists()


def test_reading_creates_nothing(store, location, postgres):
    assert store.fetch("c", "m0") is store.report("c") is store.get_state("c", "k") is None
    assert store.search("x") == store.events() == store.conversations() == store.batches("c") == []
    assert store.delete("c") == store.delete_all() == store.save("c", []) == []
    if isinstance(location, str):
        assert postgres.run(location, "SELECT to_regnamespace('compactdiff')") == [(None,)]
    else:
        assert not location.parent.exists()


def test_the_default_store_is_private(home):
    Store().save("c", [said("hello")])
    folder = home / ".compactdiff"
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, folder / "store.db")] == [0o700, 0o600]


def test_only_trusted_settings_move_or_expire_the_store(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "compactdiff.toml").write_text('[store]\nurl = "theirs.db"\nretention_days = 1')
    assert open_store(load_settings()).location == str(home / ".compactdiff/store.db")
    assert load_settings().store.retention_days is None
    assert open_store(load_settings("compactdiff.toml")).location == str(tmp_path / "theirs.db")
    monkeypatch.setenv("COMPACTDIFF_STORE", "~/mine.db")
    assert open_store(load_settings()).location == str(home / "mine.db")


def test_delete_removes_one_conversation_whole(store):
    for name in "ab":
        store.save(name, [said("the launch is on Friday")])
        store.record(name, lost_rule_report(), source="test")
        store.put_state(name, "k", 1)
    assert [(gone.id, gone.originals, gone.events) for gone in store.delete("a")] == [("a", 1, 1)]
    assert store.get_state("a", "k") is store.report("a") is None
    assert [match.original.conversation for match in store.search("launch")] == ["b"]


def test_deleted_text_is_in_no_file(path):
    store = Store(path)
    store.save("kept", [said("hello")])
    with closing(sqlite3.connect(path)) as other:  # While it is open, the log is not removed on closing.
        other.execute("SELECT count(*) FROM originals").fetchall()
        for number in range(20):
            store.save("xylophone", [said(f"quokka {number} " * 900)], [{"note": "quokka"}])
            store.save("kept", [said(f"word{number}")])
        store.put_state("xylophone", "k", "quokka")
        store.record("xylophone", lost_rule_report(), source="test")
        assert b"uokka" in contents(path.parent)
        store.delete("xylophone")
        assert not re.search(b"uokka|ylophone|production", contents(path.parent))
        assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}


def contents(folder):
    # In another process, since closing a file here would drop this one's locks on it.
    return subprocess.run(["cat", *folder.iterdir()], capture_output=True, check=True).stdout


@pytest.mark.parametrize(("days", "left"), [(None, {"idle", "active", "new"}), (30, {"active", "new"})])
def test_retention_is_opt_in_and_spares_all_of_an_active_conversation(
    store, location, monkeypatch, days, left
):
    then = time.time() - 40 * DAY
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: then)
        store.save("idle", [said("old")])
        store.save("active", [said("old")])
    with Store(location, retention_days=days) as later:
        later.put_state("active", "k", 1)
        later.save("new", [said("new")])
    assert {conversation.id for conversation in store.conversations()} == left
    assert texts(store, "active") == [["old"]]


def test_every_field_of_a_message_has_a_place_in_the_store():
    stored_apart = {"time", "line", "raw"}
    read_from_raw = {"ties", "running"}
    assert {*_Stored.__struct_fields__, *stored_apart, *read_from_raw} == set(Message.__struct_fields__)
