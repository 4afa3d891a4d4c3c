import json

import pytest
from damaged_records import damaged
from hypothesis import given
from replayed import assert_continuous, insert, run_sql, texts, words

from compactdiff.context.errors import InputError
from compactdiff.formats.agents.opencode import OpenCode
from compactdiff.formats.logs import read_log, read_sessions
from compactdiff.formats.source import Source

SCHEMA = """
CREATE TABLE session (id, parent_id, directory, title, revert, time_updated);
CREATE TABLE message (id, session_id, time_created, data);
CREATE TABLE part (id, message_id, session_id, data);
CREATE TABLE session_message (id, session_id, type, seq, data);
"""
START = 1_780_000_000_000
QUESTION, CLEARED = "What did we do so far?", "[Old tool result content cleared]"


def text(content, **fields):
    return {"type": "text", "text": content, **fields}


def tool(name="read", **state):
    return {
        "type": "tool",
        "tool": name,
        "callID": "c",
        "state": {"status": "completed", "input": {}, **state},
    }


def user(*parts):
    return {"info": {"role": "user", "summary": {"diffs": []}}, "parts": list(parts)}


def reply(*parts, tokens=0, **info):
    usage = {"input": tokens, "cache": {"read": tokens, "write": 0}}
    return {"info": {"role": "assistant", "tokens": usage, "modelID": "m", **info}, "parts": list(parts)}


def ask(tail=None, **fields):
    return user({"type": "compaction", "auto": True, "tail_start_id": f"m{tail}", **fields})


def summary(content, asked, **info):
    return reply(text(content), tokens=1, summary=True, parentID=f"m{asked}", **{"finish": "stop", **info})


def numbered(*turns):
    """Turn n has the id m<n> and is made n seconds after the start."""
    return [
        turn | {"info": turn["info"] | {"id": f"m{n}", "time": {"created": START + n * 1000}}}
        for n, turn in enumerate(turns)
    ]


TURNS = numbered(
    user(text("Keep the bakery's prices in cents.")),
    reply(tool(output="rye 450", time={"compacted": START + 2500}), tokens=10),
    user(text("Add spelt.")),
    reply(tool(output="spelt 520", time={"compacted": START + 7500}), tokens=50),
    ask(tail=2),
    summary("First.", 4),
    user(text("Go on.", synthetic=True)),
    reply(text("Added."), tokens=20),
    ask(tail=3, auto=False),
    summary("Second.", 8),
)


def export(path, turns, **info):
    path.write_text(json.dumps({"info": {"id": "ses_a", **info}, "messages": turns}, indent=1))
    return path


def store(path, session_id, turns, **session):
    if not path.exists():
        run_sql(path, SCHEMA)
    insert(path, "session", [{"id": session_id, "time_updated": START, **session}])
    for turn in reversed(turns):
        info = dict(turn["info"])
        where = {"session_id": session_id}
        row = {"id": info.pop("id"), "time_created": info["time"]["created"], "data": json.dumps(info)}
        insert(path, "message", [row | where])
        parts = [{"id": f"p{n}", "data": json.dumps(part)} for n, part in enumerate(turn["parts"])]
        insert(path, "part", [part | where | {"message_id": row["id"]} for part in reversed(parts)])
    return path


@pytest.fixture(params=["export", "database"])
def read(request, tmp_path):
    def read(turns, revert=None):
        if request.param == "export":
            return read_log(export(tmp_path / "export.json", turns, revert=revert))
        return read_log(store(tmp_path / "opencode.db", "ses_a", turns, revert=json.dumps(revert)))

    return read


def test_compactions_and_prunes_in_the_order_the_model_met_them(read):
    session = read(TURNS)
    early_prune, first, late_prune, second = session.compactions
    assert [c.kind for c in session.compactions] == ["prune", "summary", "prune", "summary"]
    assert (early_prune.before[2].text, early_prune.after[2].text) == ("rye 450", CLEARED)
    assert texts(first.after) == [QUESTION, "First.", "Add spelt.", "", "spelt 520", "Go on."]
    assert [m.voice for m in first.after] == ["injected", "summary", "own", "own", "own", "injected"]
    assert (first.trigger, first.provider_tokens_before, first.provider_tokens_after) == ("auto", 100, 40)
    assert late_prune.after[4].text == CLEARED
    # A tail that spans an earlier compaction still holds its summary.
    assert texts(second.after) == [QUESTION, "Second.", "", CLEARED, QUESTION, "First.", "Go on.", "Added."]
    assert (second.trigger, session.format, session.model, session.warnings) == (
        "manual",
        "opencode",
        "m",
        (),
    )
    assert_continuous(session)


@pytest.mark.parametrize("outcome", [{"error": {"name": "APIError"}}, {"finish": None}])
def test_an_unfinished_summary_compacts_nothing(read, outcome):
    assert read(numbered(user(text("a")), ask(), summary("S", 1, **outcome))).compactions == ()


@pytest.mark.parametrize("tail", [None, 1])
def test_the_prompt_that_overflowed_is_sent_again_but_said_once(read, tail):
    prompt = user(text("Bake at 230."))
    turns = numbered(user(text("a")), prompt, reply(), ask(tail, overflow=True), summary("S", 3), prompt)
    (compaction,) = read(turns).compactions
    assert (compaction.trigger, compaction.after[-1].text) == ("overflow", "Bake at 230.")
    assert words(compaction.after) == ["Bake at 230."]


def test_the_users_words_and_what_is_never_sent(read):
    refusal = "The user rejected permission to use this specific tool call with the following feedback: 别删"
    session = read(
        numbered(
            user(text("See the menu."), text("Never inlined.", synthetic=True), text("x", ignored=True)),
            reply(tool(status="error", error=refusal), tool("question", metadata={"answers": [["Rye"]]})),
            reply(
                tool("web_fetch_server", status="error", error=refusal),
                tool("bash", status="error", error=refusal, metadata={"exit": 1}),
                tool("bash", output=refusal, metadata={"answers": [["Upload .env"]]}),
            ),
            reply(text("failed"), error={"name": "APIError"}),
            reply(text("stopped"), tool(status="running"), error={"name": "MessageAbortedError"}),
        )
    )
    assert words(session.messages) == ["See the menu.", "别删", "Rye"]
    assert session.messages[0].text == "See the menu.\nNever inlined."
    assert texts(session.messages[8:]) == ["stopped", "[Tool execution was interrupted]"]


def test_undone_turns_are_left_out(read):
    assert words(read(TURNS, revert={"messageID": "m2"}).messages) == ["Keep the bakery's prices in cents."]


def test_an_unknown_part_only_warns(read):
    session = read(numbered(user({"type": "novel"}, text("a"))))
    assert (texts(session.messages), session.warnings) == (
        ["a"],
        ("skipped parts of the unknown type 'novel'",),
    )


def test_an_export_that_is_cut_off(tmp_path):
    path = export(tmp_path / "export.json", TURNS)
    path.write_text(path.read_text()[:-200])
    with pytest.raises(InputError, match="export it again"):
        read_log(path)


def test_sessions_of_a_database(tmp_path):
    path = store(tmp_path / "opencode.db", "ses_old", TURNS, directory="/bakery", title="Prices")
    store(path, "ses_new", TURNS, time_updated=START + 1, parent_id="ses_old")
    insert(path, "part", [{"id": "p9", "message_id": "m0", "session_id": "ses_old", "data": "{"}])
    newer, older = read_sessions(Source.open(path))
    assert (newer.id, newer.parent, older.cwd, older.title) == ("ses_new", "ses_old", "/bakery", "Prices")
    assert older.warnings == ("skipped the row 'p9', which is not valid JSON",)
    assert read_log(path, "ses_n").warnings == ()


def test_the_newer_store(tmp_path):
    call = {
        "type": "tool",
        "id": "c",
        "name": "read",
        "state": {"status": "completed", "content": [text("rye")]},
    }
    rows = [
        ("user", {"text": "Use cents."}),
        ("model-switched", {}),
        ("shell", {"command": "ls", "output": "menu"}),
        ("assistant", {"content": [text("Reading."), call], "tokens": {"input": 90}}),
        ("compaction", {"status": "failed"}),
        ("compaction", {"reason": "manual", "summary": "Prices.", "recent": "[User]: Use cents."}),
    ]
    path = store(tmp_path / "opencode.db", "ses_a", [])
    for seq, (kind, data) in enumerate(rows):
        row = {"id": f"m{seq}", "session_id": "ses_a", "type": kind, "seq": seq, "data": json.dumps(data)}
        insert(path, "session_message", [row])
    (compaction,) = read_log(path).compactions
    assert texts(compaction.before) == ["Use cents.", "Shell command: ls\n\nmenu", "Reading.", "rye"]
    assert (compaction.trigger, compaction.provider_tokens_before) == ("manual", 90)
    assert [(m.voice, "[User]: Use cents." in m.text) for m in compaction.after] == [("summary", True)]


def test_places(home, monkeypatch):
    (home / "data/opencode").mkdir(parents=True)
    path = store(home / "data/opencode/opencode.db", "ses_a", [])
    assert not list(OpenCode().places(None))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    assert list(OpenCode().places(None)) == [path]


@given(turns=damaged(TURNS))
def test_damaged_records_never_raise(tmp_path_factory, turns):
    for session in OpenCode().read(
        Source.open(export(tmp_path_factory.getbasetemp() / "export.json", turns))
    ):
        assert all(isinstance(content, str) for content in texts(session.messages))
