import json
import re
import time
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from stored_samples import said

from compactdiff import Message, Store
from compactdiff.cli import main
from compactdiff.cli.demo import SAMPLE
from compactdiff.context.message import original_id

from support import run, user, write_jsonl

SECRET = "tulip-Zq81-harbour"
RULE = said("Never run the migrations on production. 先备份")
HOSTILE = Message("tool", f"```\n# Not a heading\x1b[2J\x9b\ud83d <img src=x> logged in with {SECRET}")


@pytest.fixture
def store():
    store = Store()
    store.save("shop", [RULE, said(f"The password is {SECRET}")], [None, {"content": [f"a {SECRET}"]}])
    store.save("shop", [HOSTILE, RULE], reason="prune")
    store.save("blog", [Message("assistant", "The migrations are done.")])
    return store


@pytest.fixture
def command(capsys):
    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return call


@pytest.fixture
def project(home, tmp_path, monkeypatch):
    """A folder whose newest log is the sample."""
    log = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(tmp_path)) / "session.jsonl"
    records = [json.loads(line) for line in SAMPLE.read_text(encoding="utf-8").splitlines()]
    write_jsonl(log, [record | {"cwd": str(tmp_path)} for record in records])
    monkeypatch.chdir(tmp_path)
    return log


def test_recall_reads_the_store_and_says_so(store):
    result = run("recall", "migrations")
    assert result.stdout.startswith(f"user  {original_id(RULE)} · shop\n  {RULE.text}\n\nassistant")
    assert result.stderr == f"Reading the store at {store.location}\n"


def test_recall_by_conversation_id_and_store(store, command, tmp_path):
    def found(*arguments):
        return [hit["text"] for hit in json.loads(command("recall", *arguments, "--format", "json").out)]

    assert found("migrations", "--conversation", "blog") == ["The migrations are done."]
    assert found("--id", original_id(RULE)) == found("备份") == [RULE.text]
    assert "--top" in command("recall", "migrations", "--top", 1).err
    assert found("migrations", "--store", tmp_path / "other.db") == [] == list(tmp_path.iterdir())


def test_recall_goes_on_to_the_log_when_the_store_has_no_match_or_is_damaged(store, project, command):
    assert "Reading session" in command("recall", "zeppelin").err
    Path(store.location).write_text("not a database")
    notices = command("recall", "migrations").err
    assert "damaged" in notices and "Reading session" in notices


def test_recall_searches_every_session_of_the_project(store, project, command, tmp_path, monkeypatch):
    turns = [
        "The migrations run on port 5432.",
        f"Actually, the migrations run on port 6543, password: {SECRET}",
    ]
    about = {"type": "user", "sessionId": "5f0c2a91-7d1e-4c55-9a0b-3e8d7c6b5a41", "cwd": str(tmp_path)}
    records = [
        about
        | {
            "uuid": f"u{n}",
            "parentUuid": f"u{n - 1}",
            "timestamp": f"2025-11-0{n}T10:00:00Z",
            "message": user(text),
        }
        for n, text in enumerate(turns, 1)
    ]
    write_jsonl(project.with_name("uncompacted.jsonl"), records)
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")

    assert "--project" in command("recall", "migrations").err
    assert command("recall", "migrations 5432", "--project", "--top", 1).out == (
        "user  2025-11-01 10:00 UTC · session 5f0c2a91 · turn 1\n"
        "  The migrations run on port 5432.\n"
        "    user  said later, and may correct the above · 2025-11-02 10:00 UTC\n"
        "      Actually, the migrations run on port 6543, password: [secret]\n"
    )
    assert "port 5432" in command("recall", "5432", "--session", "5f0c2a91").out
    assert SECRET in command("recall", "6543", "--show-secrets").out
    [first, *_] = json.loads(command("recall", "金额", "--format", "json").out)
    assert (first["status"], first["compaction"], first["time"][:10]) == ("dropped", 2, "2026-03-09")


@pytest.mark.parametrize(
    "arguments",
    [
        ("recall", "logged in"),
        ("recall", SECRET[:8]),
        ("export", "shop"),
        ("export", "shop", "--format", "json"),
    ],
)
def test_output_is_masked_and_harmless(store, command, arguments):
    masked, shown = command(*arguments).out, command(*arguments, "--show-secrets").out
    assert "[secret]" in masked and "Zq81" not in masked and SECRET in shown
    assert not {"\x1b", "\x9b"} & set(masked + shown)


def test_export_has_a_section_for_each_compaction(store, command):
    html = MarkdownIt().render(command("export", "shop").out)
    assert re.findall(r"<h2>[-\d]+ [:\d]+ UTC · (.*)</h2>", html) == [
        "compaction · 2 messages",
        "prune · 2 messages",
    ]
    assert (html.count("<h1>"), html.count(RULE.text), html.count("<img")) == (1, 2, 0)


def test_a_json_export_loses_nothing(store, command):
    first, second = json.loads(command("export", "shop", "--format", "json", "--show-secrets").out)["batches"]
    assert [message["text"] for message in second["messages"]] == [HOSTILE.text, RULE.text]
    assert first["messages"][1]["raw"] == {"content": [f"a {SECRET}"]}


def test_export_lists_the_conversations(store, command):
    assert command("export").out.endswith("3       0  shop\n\n2 conversations · 4 originals · 0 events\n")
    assert [each["id"] for each in json.loads(command("export", "--format", "json").out)] == ["blog", "shop"]


def test_delete_says_what_it_removed(store, command, monkeypatch):
    then = time.time() - 3 * 86_400
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: then)
        store.save("old", [RULE])
    assert "Nothing to delete" in command("delete", "--older-than", 4).out
    assert "  old\n\nDeleted 1 conversation · 1 original" in command("delete", "--older-than", 2).out
    assert "  shop\n\nDeleted 1 conversation · 3 originals" in command("delete", "shop").out
    assert "  blog\n" in command("delete", "--all").out
    assert command("export").out == "No conversation is stored.\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ("delete",),
        ("delete", ""),
        ("delete", "sho"),
        ("delete", "shop", "--all"),
        ("export", "sho"),
        ("export", "--store", ""),
        ("recall",),
        ("recall", "x", "--project"),
        ("recall", "x", SAMPLE, "--project"),
        ("recall", "x", "--conversation", "sho"),
        ("recall", "x", SAMPLE, "--conversation", "shop"),
        ("recall", "--id", original_id(RULE), "--conversation", "blog"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(store, command, arguments):
    out, err = command(*arguments, status=2)
    assert (out, err.count("\n"), len(store.conversations())) == ("", 1, 2) and "bug" not in err
