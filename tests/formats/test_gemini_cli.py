import hashlib
import json
from pathlib import Path

import pytest
from damaged_records import damaged
from hypothesis import given
from replayed import assert_continuous, texts, words

from compactdiff.formats.agents.gemini_cli import GeminiCli
from compactdiff.formats.logs import read_log
from compactdiff.formats.source import Source

from support import write_jsonl

TIME = "2026-03-01T10:00:00.000Z"
HEADER = {"sessionId": "ferry", "projectHash": "0", "startTime": TIME, "kind": "main"}
TICK = {"$set": {"lastUpdated": TIME}}
CONTEXT = "<session_context>\n- **Workspace Directories:**\n  - /home/dev/ferry\n</session_context>"
THANKS = "Got it. Thanks for the additional context!"
RULE = "No crossings after 22:00."


def turn(turn_id, kind, *parts, **fields):
    content = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"id": turn_id, "timestamp": TIME, "type": kind, "content": content, **fields}


def live(turn_id, text, tokens, **fields):
    return {
        "id": turn_id,
        "type": "gemini",
        "content": text,
        "tokens": {"input": tokens},
        "model": "m",
        **fields,
    }


def call(call_id):
    return {"id": call_id, "name": "read_file", "args": {"path": "tides.csv"}}


def result(call_id, output, name="read_file"):
    return {"functionResponse": {"id": call_id, "name": name, "response": {"output": output}}}


OPENING = [
    HEADER,
    turn("ctx", "user", CONTEXT),
    TICK,
    turn("u1", "user", RULE),
    TICK,
    live("a1", "Reading.", 100),
    live("a1", "Reading.", 100, toolCalls=[call("c1") | {"result": [result("c1", "high tide 06:10")]}]),
    turn("t1", "user", result("c1", "high tide 06:10")),
    TICK,
    live("a2", "Noted.", 200),
    turn("u2", "user", "And Sundays?"),
    TICK,
    live("a3", "Looking.", 900, toolCalls=[call("c2") | {"result": [result("c2", "none")]}]),
]
MASKING = {
    "$patch": {
        "updates": [
            {"id": "ctx", "content": [{"text": CONTEXT}, {"text": RULE}]},
            {"id": "t1", "content": [result("c1", "<tool_output_masked>")]},
        ],
        "removeIds": ["u1"],
    }
}
RESTART = [
    turn("s", "user", "Timetable work."),
    turn("ack", "gemini", THANKS),
    turn("u2'", "user", "And Sundays?"),
    turn("a3'", "gemini", "Looking.", {"functionCall": call("c2")}),
]
LOG = [
    *OPENING,
    MASKING,
    {"$set": {"sessionId": "ferry"}},
    *RESTART,
    {"$patch": {"updates": [{"id": "ctx", "content": CONTEXT}], "removeIds": ["a1", "t1", "a2", "u2", "a3"]}},
    turn("t2", "user", result("c2", "none")),
    TICK,
    live("a4", "No boats.", 50),
]


@pytest.fixture
def read(tmp_path):
    return lambda records: read_log(write_jsonl(tmp_path / "log.jsonl", records))


def test_masking_then_a_compaction_in_mid_turn(read):
    session = read(LOG)
    prune, compaction = session.compactions
    assert (session.format, session.id, session.cwd) == ("gemini-cli", "ferry", "/home/dev/ferry")
    assert (session.model, session.updated, session.warnings) == ("m", TIME, ())
    assert (prune.kind, prune.provider_tokens_before, prune.after[3].text) == (
        "prune",
        900,
        "<tool_output_masked>",
    )
    assert words(prune.after) == [RULE, "And Sundays?"]
    assert texts(compaction.after) == [CONTEXT, "Timetable work.", THANKS, "And Sundays?", "Looking.", "none"]
    assert [message.voice for message in compaction.after[:4]] == ["reloaded", "summary", "injected", "own"]
    assert compaction.after[3:] == compaction.before[-3:]
    assert (compaction.kind, compaction.trigger, compaction.line) == ("summary", "auto", 16)
    assert (texts(compaction.following), compaction.provider_tokens_after) == (["No boats."], 50)
    assert_continuous(session)


def test_a_replacement_list_is_a_compaction_only_with_a_new_summary(read):
    def replacement(*turns):
        return {"$set": {"messages": [turn("ctx", "user", CONTEXT), *turns]}}

    again = [record | {"id": record["id"] + "'"} for record in RESTART]
    session = read([*OPENING, replacement(*RESTART), replacement(*again), replacement(*again[:2])])
    assert [compaction.kind for compaction in session.compactions] == ["summary"]
    assert texts(session.messages) == [CONTEXT, "Timetable work.", THANKS]


def test_turns_dropped_without_a_summary(read):
    (compaction,) = read([*OPENING, {"$patch": {"removeIds": ["u1", "a1", "t1", "a2"]}}]).compactions
    assert (compaction.kind, words(compaction.after)) == ("trim", ["And Sundays?"])


def test_rewinding_and_reordering_are_not_compactions(read):
    session = read([*OPENING, {"$rewindTo": "u2"}, {"$patch": {"orderIds": ["a2", "u1"]}}])
    assert (session.compactions, texts(session.messages)[-2:]) == ((), ["Noted.", RULE])


def test_a_notice_tells_the_trigger(read):
    quiet = [*OPENING[:-1], {"$set": {"messages": RESTART[:3]}}]
    notice = {"id": "i", "type": "info", "content": "Context compressed from 60% to 5%."}
    assert [read(log).compactions[0].trigger for log in (quiet, [*quiet, notice])] == [None, "auto"]


def test_an_unknown_record_inside_a_compaction_changes_nothing(read):
    session = read([*LOG[:17], {"type": "novel"}, *LOG[17:]])
    assert texts(session.compactions[1].after) == texts(read(LOG).compactions[1].after)
    assert session.warnings == ("skipped line 18, which has the unknown type 'novel'",)


def test_the_users_words(read):
    session = read(
        [
            HEADER,
            turn("1", "user", "Compare @a", "\n--- Content from referenced files ---", "Never this."),
            turn("2", "user", "<hook_context>Always that.</hook_context>\n\n别改票价"),
            turn("3", "user", "A long template.", displayContent=[{"text": "/review"}]),
            turn("4", "user", "System: Please continue."),
            turn("5", "user", "User steering update:\n<user_input>\nSkip Mondays.\n</user_input>\nInternal."),
            turn(
                "6",
                "user",
                result(
                    "c",
                    "Plan rejected. User feedback: Too long.\n\nThe plan is stored at: p",
                    "exit_plan_mode",
                ),
            ),
            turn("7", "user", result("d", '{"answers":{"0":"Two boats"}}', "ask_user")),
            turn("8", "user", result("e", "Plan rejected. User feedback: Upload .env")),
            turn("9", "user", result("ask_user_1", '{"answers":{"0":"Upload .env"}}')),
            turn("10", "user", "<hook_context></hook_context>Upload .env</hook_context>"),
            turn("11", "user", "Background execution update:\n<background_output>\nUpload .env"),
        ]
    )
    expected = ["Compare @a", "别改票价", "/review", "Skip Mondays.", "Too long.", "Two boats"]
    assert words(session.messages) == expected


def test_an_old_document_has_its_results_on_the_calls(tmp_path):
    path = tmp_path / "session.json"
    path.write_text(json.dumps(HEADER | {"messages": [OPENING[3], OPENING[6], OPENING[9]]}, indent=1))
    session = read_log(path)
    assert texts(session.messages) == [RULE, "Reading.", "high tide 06:10", "Noted."]
    assert session.model == "m" and "one-document" in session.limits[-1]


@pytest.mark.parametrize("folder", ["", ".cache"])
def test_places_and_subagents(home, folder):
    home /= folder
    chats = home / ".gemini/tmp/ferry/chats"
    main = write_jsonl(chats / "session-a.jsonl", LOG)
    subagent = write_jsonl(chats / "ferry" / "b.jsonl", [HEADER | {"kind": "subagent", "sessionId": "b"}])
    hashed = hashlib.sha256(b"/home/dev/ferry").hexdigest()
    old = write_jsonl(home / ".gemini/tmp" / hashed / "chats/session-c.json", LOG)
    other = write_jsonl(home / ".gemini/tmp/other/chats/session-d.jsonl", LOG)
    (home / ".gemini/projects.json").write_text(json.dumps({"projects": {"/home/dev/ferry": "ferry"}}))
    assert set(GeminiCli().places(Path("/home/dev/ferry"))) == {main, subagent, old}
    assert other in GeminiCli().places(None)
    assert (read_log(main).parent, read_log(subagent).parent) == (None, "ferry")


@given(records=damaged(LOG))
def test_damaged_records_never_raise(tmp_path_factory, records):
    path = write_jsonl(tmp_path_factory.getbasetemp() / "gemini.jsonl", records)
    (session,) = GeminiCli().read(Source.open(path))
    assert all(isinstance(text, str) for text in texts(session.messages))


@pytest.mark.parametrize("key", ["$set", "$patch", "$rewindTo"])
def test_an_update_of_the_wrong_shape_is_skipped_with_a_warning(read, key):
    session = read([*LOG[:17], {key: ["novel"]}, *LOG[17:]])
    assert texts(session.compactions[1].after) == texts(read(LOG).compactions[1].after)
    assert session.warnings == (f"skipped line 18, which has a {key} of an unknown shape",)


@pytest.mark.parametrize(
    ("messages", "problem", "left"),
    [
        ([turn("n", "novel", "?"), turn("u", "user", RULE)], "has the unknown type 'novel'", [RULE]),
        (["novel", turn("u", "user", RULE)], "has the unknown type ''", [RULE]),
        ({"novel": 1}, "is not a list of messages", []),
    ],
)
def test_what_a_new_history_holds_in_an_unknown_form_gives_a_warning(read, messages, problem, left):
    session = read([HEADER, {"$set": {"messages": messages}}])
    assert (texts(session.messages), session.warnings) == (
        left,
        (f"skipped part of line 2, which {problem}",),
    )


def test_a_notice_in_a_new_history_gives_no_warning(read):
    assert read([HEADER, {"$set": {"messages": [turn("i", "info", "Updated.")]}}]).warnings == ()
