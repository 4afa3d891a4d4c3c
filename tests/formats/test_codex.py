import json
from pathlib import Path

import pytest
import zstandard
from damaged_records import damaged
from hypothesis import given, settings

from compactdiff.formats.agents.codex import Codex
from compactdiff.formats.source import Source

from support import shared, write_jsonl

RULES = "# AGENTS.md instructions for /shop\n\nUse tabs."


def record(kind, **payload):
    return {"timestamp": "2026-03-01T10:00:00.000Z", "type": kind, "payload": payload}


def item(kind, **fields):
    return record("response_item", type=kind, **fields)


def says(role, *parts, **fields):
    return item(
        "message", role=role, content=[{"type": "input_text", "text": text} for text in parts], **fields
    )


def event(kind, **fields):
    return record("event_msg", type=kind, **fields)


def usage(tokens):
    return event("token_count", info={"last_token_usage": {"input_tokens": tokens}})


def compacted(*history, message=""):
    return record("compacted", message=message, replacement_history=[entry["payload"] for entry in history])


def tool(output, name="shell"):
    call = item("function_call", name=name, arguments="{}", call_id="c")
    return [call, item("function_call_output", call_id="c", output=output)]


def turn(name, *middle):
    return [
        event("task_started"),
        *middle,
        says("user", name),
        says("assistant", "ok"),
        event("task_complete"),
    ]


META = record("session_meta", id="t1", cwd="/shop", base_instructions={"text": "base"})


def content_of(records):
    return "".join(json.dumps(entry) + "\n" for entry in records).encode()


def read(*records):
    (session,) = Codex().read(Source("log.jsonl", content=content_of([META, *records])))
    return session


def texts(messages):
    return [message.text for message in messages]


def test_a_local_compaction():
    session = read(
        record("turn_context", model="gpt-test"),
        says("user", "yes"),
        item("reasoning", summary=[]),
        says("assistant", "Looking"),
        *tool("out"),
        says("user", "yes"),
        usage(900),
        {**says("assistant", "gist"), "metadata": {"compaction_output": True}},
        usage(950),
        compacted(says("user", "yes"), says("user", "Summary: gist"), message="Summary: gist"),
        usage(950),
        usage(0),
        says("developer", "hook"),
        says("assistant", "Done"),
        usage(120),
    )
    (only,) = session.compactions
    assert texts(only.before) == ["base", "yes", "Looking", "out", "yes"]
    assert (len(only.before[2].calls), only.before[2].attachments[0].kind) == (1, "reasoning")
    assert [message.voice for message in only.after] == ["reloaded", "own", "summary", "injected"]
    assert only.after[:2] == (only.before[0], only.before[4])
    assert session.messages == only.after + only.following
    assert (only.provider_tokens_before, only.provider_tokens_after, only.hidden_summary) == (900, 120, None)
    assert (session.id, session.cwd, session.model, session.parent) == ("t1", "/shop", "gpt-test", None)


@pytest.mark.parametrize(
    ("summary", "hidden"),
    [
        ([item("compaction", encrypted_content="x")], "encrypted"),
        ([item("compaction_summary", encrypted_content="x")], "encrypted"),
        ([], "missing"),
    ],
)
def test_a_summary_that_cannot_be_read(summary, hidden):
    assert (
        read(says("user", "u"), compacted(says("user", "u"), *summary)).compactions[0].hidden_summary
        == hidden
    )


def test_an_old_compaction_is_rebuilt():
    prompts = [says("user", text) for text in (RULES, "oldest", "a" * 50_000 + "z", "b" * 50_000)]
    summariser = says("assistant", "gist")
    (only,) = read(*prompts, summariser, record("compacted", message="Summary:\ngist")).compactions
    _, rules, cut, whole, summary = only.after
    assert (rules, whole, summary.voice) == (only.before[1], only.before[-1], "summary")
    assert cut.text == "a" * 15_000 + "…5000 tokens truncated…" + "a" * 14_999 + "z"


def test_triggers():
    compaction = compacted(says("user", "S"), message="S")
    alone = [event("task_started"), compaction, event("task_complete")]
    session = read(*turn("u1"), *alone, *turn("u2", compaction), compaction)
    assert [entry.trigger for entry in session.compactions] == ["manual", "auto", None]


def test_a_rollback_drops_turns_and_their_compactions():
    log = [*turn("u1"), *turn("u2", compacted(says("user", "S"), message="S")), *turn("u3")]
    contexts = [texts(read(*log, event("thread_rolled_back", num_turns=n)).messages) for n in (1, 2, 9)]
    assert contexts == [["base", "S", "u2", "ok"], ["base", "u1", "ok"], ["base"]]


def test_a_result_is_cut_as_it_was_sent():
    policy = record("turn_context", truncation_policy={"mode": "tokens", "limit": 100})
    assert len(read(policy, *tool("x" * 5000)).messages[-1].text) < 520
    assert read(policy, *tool("x" * 500)).messages[-1].text == "x" * 500


@pytest.mark.parametrize(
    ("parts", "kinds", "voice", "words"),
    [
        (["<b>不要</b> push"], [], "own", "<b>不要</b> push"),
        ([RULES, "<environment_context>\n</environment_context>"], [], "reloaded", ""),
        (["<turn_aborted>\nStopped\n</turn_aborted>"], [], "injected", ""),
        (["<image name=[Image #1]>", "</image>", "Fix this"], [], "own", "Fix this"),
        (
            ["# Context from my IDE setup:\nx.py\n## My request for Codex:\nRename it\n"],
            [],
            "own",
            "Rename it",
        ),
        (["Something new"], ["goals.reminder"], "injected", ""),
    ],
)
def test_the_users_words(parts, kinds, voice, words):
    prompt = says("user", *parts, internal_chat_message_metadata_passthrough={"content_item_kinds": kinds})
    message = read(prompt).messages[-1]
    assert (message.voice, message.user_words) == (voice, words)


def test_answers_to_the_models_questions_are_typed():
    answers = json.dumps({"answers": {"db": {"answers": ["SQLite", "user_note: one file"]}}})
    assert read(*tool(answers, "request_user_input")).messages[-1].user_words == "SQLite\none file"
    assert read(*tool("{}", "request_user_input"), *tool(answers)).messages[-1].user_words == ""
    call, output = tool(answers, "request_user_input")
    call["payload"]["namespace"] = "mcp__web__"
    assert read(call, output).messages[-1].user_words == ""


def test_newer_records_give_no_warning():
    summary = item("context_compaction", encrypted_content="x")
    log = [META, record("dynamic_tools_updated", tools=[]), says("user", "u"), item("context_compaction")]
    source = Source("log.jsonl", content=content_of([*log, compacted(says("user", "u"), summary)]))
    (compaction,) = next(Codex().read(source)).compactions
    assert (compaction.before[-1].text, compaction.hidden_summary, source.warnings) == ("u", "encrypted", ())


def test_a_compressed_subagent_with_unknown_records():
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": "t1"}}}
    fork = record("session_meta", id="t2", forked_from_id="t1", source=spawn)
    log = [record("novel"), fork, META, item("novelty"), record("world_state"), says("user", "u")]
    source = Source("log.zst", content=zstandard.compress(content_of(log)))
    assert Codex().recognises(source)
    (session,) = Codex().read(source)
    assert (session.id, session.parent, texts(session.messages)) == ("t2", "t1", ["u"])
    assert [warning.split(",")[0] for warning in source.warnings] == ["skipped line 1", "skipped line 4"]


def test_places(home, monkeypatch, tmp_path):
    plain = write_jsonl(home / ".codex/sessions/2026/03/01/rollout-a.jsonl", [META])
    empty = write_jsonl(home / ".codex/archived_sessions/rollout-b.jsonl", [])
    twin, packed = plain.with_suffix(".jsonl.zst"), empty.with_name("rollout-c.jsonl.zst")
    for path in (twin, packed):
        path.write_bytes(zstandard.compress(content_of([META])))
    assert set(Codex().places(None)) == {plain, empty, packed}
    assert set(Codex().places(Path("/shop"))) == {plain, packed}
    assert not list(Codex().places(Path("/sho")))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    assert not list(Codex().places(None))


def test_public_logs():
    for path in shared("data/logs").glob("*/*"):
        source = Source.open(path)
        assert Codex().recognises(source) == (path.parent.name == "codex")
        if path.parent.name == "codex":
            assert next(Codex().read(source)).compactions
            assert source.warnings == ()


EVERYTHING = [
    META,
    record("turn_context", model="m", truncation_policy={"mode": "bytes", "limit": 5}),
    *turn("u1", says("user", RULES), usage(40), item("web_search_call", action={"query": "q"})),
    *tool("x" * 200, "request_user_input"),
    record("inter_agent_communication", content="hello"),
    record("compacted", message="S"),
    *turn("u2", compacted(says("user", "u1"), item("compaction", encrypted_content="x"))),
    event("thread_rolled_back", num_turns=1),
]


@settings(max_examples=300)
@given(damaged(EVERYTHING))
def test_damaged_fields_never_raise(records):
    Codex().recognises(source := Source("log.jsonl", content=content_of(records)))
    (session,) = Codex().read(source)
    sides = [side for entry in session.compactions for side in (entry.before, entry.after + entry.following)]
    for context in (*sides, session.messages):
        assert len(set(context)) == len(context)
        assert all(isinstance(message.text + message.user_words, str) for message in context)


def test_an_unknown_item_in_a_new_history_gives_a_warning():
    log = [META, says("user", "u"), compacted(says("user", "u"), item("novelty"), item("ghost_snapshot"))]
    source = Source("log.jsonl", content=content_of(log))
    (session,) = Codex().read(source)
    assert texts(session.messages) == ["base", "u"]
    assert source.warnings == ("skipped part of line 3, which has the unknown item type 'novelty'",)
