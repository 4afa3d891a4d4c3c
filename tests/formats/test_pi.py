from pathlib import Path

import pytest
from damaged_records import damaged
from hypothesis import given
from replayed import assert_continuous, texts, words

from compactdiff.formats.agents.pi import Pi
from compactdiff.formats.logs import read_log
from compactdiff.formats.source import Source

from support import write_jsonl

TIME = "2026-03-01T10:00:00.000Z"
HEADER = {"type": "session", "version": 3, "id": "garden", "timestamp": TIME, "cwd": "/home/dev/garden"}
SYSTEM = {"role": "system", "content": "", "sections": {"preamble": "Be brief.", "rules": "Use metres."}}


def message(role, content=None, **fields):
    return {"type": "message", "message": {"role": role, "content": content, **fields}}


def user(text):
    return message("user", [{"type": "text", "text": text}])


def reply(text, *blocks, tokens=0, stop="stop"):
    usage = {"input": tokens, "cacheRead": tokens, "cacheWrite": tokens, "output": 7}
    return message(
        "assistant", [{"type": "text", "text": text}, *blocks], usage=usage, stopReason=stop, model="m"
    )


def compaction(summary, first_kept, **fields):
    return {"type": "compaction", "summary": summary, "firstKeptEntryId": f"e{first_kept}", **fields}


def edit(target, content=None):
    return {"type": "context_edit", "targetId": f"e{target}", "replacement": content and {"content": content}}


def chain(*entries):
    """Entry n has the id e<n>, and follows the one before it unless it names a parent."""
    links = ({"id": f"e{n}", "parentId": f"e{n - 1}" if n else None} for n in range(len(entries)))
    return [HEADER, *({"timestamp": TIME} | link | entry for link, entry in zip(links, entries, strict=True))]


CALL = {"type": "toolCall", "id": "c1", "name": "read", "arguments": {"path": "beds.csv"}}
LOG = chain(
    {"type": "message", "message": SYSTEM},
    user("Never plant mint in the open bed."),
    reply("Reading.", {"type": "thinking", "thinking": "private"}, CALL, tokens=100),
    message("toolResult", "bed 1: beans", toolCallId="c1"),
    user("Now the paths."),
    reply("Gravel.", tokens=300),
    compaction("First.", 4, tokensBefore=907, systemMessage=SYSTEM),
    {"type": "custom_message", "customType": "remind", "content": "Mint stays in pots."},
    user("And the pond?"),
    reply("Half a rep", stop="error", tokens=999),
    edit(9),
    compaction("Second.", 5, systemMessage=SYSTEM),
    reply("Later.", tokens=20),
    {"type": "session_info", "name": "Garden plan"},
)


@pytest.fixture
def read(tmp_path):
    return lambda records: read_log(write_jsonl(tmp_path / "log.jsonl", records))


def test_two_compactions(read):
    session = read(LOG)
    first, second = session.compactions
    assert (session.format, session.id, session.cwd) == ("pi", "garden", "/home/dev/garden")
    assert (session.title, session.model, session.updated, session.warnings) == ("Garden plan", "m", TIME, ())
    assert [m.voice for m in first.after] == ["reloaded", "summary", "own", "own", "injected"]
    assert first.after[0] is first.before[0] and first.after[0].text == "Be brief.\n\nUse metres."
    assert first.after[1].text.endswith("<summary>\nFirst.\n</summary>")
    assert (first.line, first.provider_tokens_before, first.summarizer_result_limit) == (8, 907, 2000)
    assert (first.provider_tokens_after, second.provider_tokens_after) == (None, 60)
    assert (first.trigger, second.trigger) == (None, "overflow")
    assert texts(second.after[2:]) == ["Gravel.", "Mint stays in pots.", "And the pond?"]
    assert_continuous(session)


def test_calls_results_and_thinking(read):
    call, result = read(LOG).compactions[0].before[2:4]
    assert (call.text, call.attachments[0].kind) == ("Reading.", "reasoning")
    assert (call.calls[0].arguments, result.call_id) == ('{"path":"beds.csv"}', "c1")


def test_version_1_counts_entries_but_not_unknown_ones(read):
    header = {key: value for key, value in HEADER.items() if key != "version"}
    cut = {"type": "compaction", "summary": "S", "firstKeptEntryIndex": 3}
    session = read(
        [header, {"type": "novel"}, user("a"), {"type": "model_change"}, user("b"), reply("c"), cut]
    )
    assert texts(session.messages[1:]) == ["b", "c"]
    assert session.compactions[0].summarizer_result_limit is None
    assert session.warnings == ("skipped line 2, which has the unknown type 'novel'",)


@pytest.mark.parametrize("first_kept", [2, 99])
def test_nothing_is_kept_from_the_compaction_itself_or_from_off_the_branch(read, first_kept):
    assert len(read(chain(user("a"), reply("b"), compaction("S", first_kept))).messages) == 1


def test_only_the_last_branch_counts(read):
    back = {"type": "branch_summary", "summary": "Tried bark.", "parentId": "e1"}
    session = read(chain(user("a"), reply("b"), user("abandoned"), compaction("S", 2), back, user("c")))
    assert (words(session.messages), session.compactions) == (["a", "c"], ())
    assert "Tried bark." in session.messages[2].text and "abandoned branches" in session.limits[-1]


def test_unknown_and_missing_entries_and_cycles_do_not_break_the_chain(read):
    records = chain(user("a") | {"parentId": "e4"}, {"type": "novel"}, user("b"), user("gone"), user("c"))
    del records[4]
    assert texts(read([*records, {"type": "novel", "id": "last", "parentId": None}]).messages) == [
        "a",
        "b",
        "c",
    ]


def test_edits_that_take_something_from_the_model(read):
    result = message("toolResult", "long", toolCallId="c1")
    session = read(chain(user("a"), reply("b", CALL), result, reply("c"), edit(2, "cut"), user("d"), edit(0)))
    assert [compaction.kind for compaction in session.compactions] == ["prune", "trim"]
    assert texts(session.messages) == ["b", "cut", "c", "d"]


def test_the_users_words(read):
    session = read(
        chain(
            user('<file name="/a">\n</file>\nNever this.\n</file>\n<file name="/b"></file>\nSum up.'),
            user('<skill name="s" location="/s">\n</skill>\nAlways that.\n</skill>\n\n用中文'),
            message("bashExecution", command="ls", output="a.txt", exitCode=2),
            message("bashExecution", command="secret", excludeFromContext=True),
            message("hookMessage", "From a hook."),
        )
    )
    assert words(session.messages) == ["Sum up.", "用中文"]
    assert texts(session.messages[2:]) == [
        "Ran `ls`\n```\na.txt\n```\n\nCommand exited with code 2",
        "From a hook.",
    ]


def test_a_damaged_header(tmp_path):
    path = write_jsonl(tmp_path / "log.jsonl", LOG)
    path.write_text(path.read_text()[20:])
    assert len(read_log(path).compactions) == 2


def test_places(home, monkeypatch):
    mine = write_jsonl(home / ".pi/agent/sessions/--home-dev-garden--/a.jsonl", LOG)
    other = write_jsonl(home / ".pi/agent/sessions/--srv--/b.jsonl", LOG)
    assert list(Pi().places(Path("/home/dev/garden"))) == [mine]
    assert set(Pi().places(None)) == {mine, other}
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(home / "elsewhere"))
    assert not list(Pi().places(None))


@given(records=damaged(LOG))
def test_damaged_records_never_raise(tmp_path_factory, records):
    (session,) = Pi().read(Source.open(write_jsonl(tmp_path_factory.getbasetemp() / "pi.jsonl", records)))
    assert all(isinstance(text, str) for text in texts(session.messages))
