import copy
import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from wire_histories import BUILDERS, checker, steps

from compactdiff.context.message import Message, ToolCall
from compactdiff.formats.providers.openai import write_messages
from compactdiff.formats.snapshots import parse_snapshot

each_format = pytest.mark.parametrize("name", BUILDERS)
checker = cache(checker)
FULL = [{"ask": "ask", "image": True, "thinks": True, "says": "said", "results": ["one", "two"]}] * 2


def said(messages):
    """What the model is told, apart from where turns meet."""
    return [
        (message.role, part)
        for message in messages
        for part in (*message.text.split(), *(json.loads(call.arguments) for call in message.calls))
    ]


def assert_calls_are_answered(messages):
    waiting = []
    for message in messages:
        if message.role == "tool":
            waiting.remove(message.call_id)
        else:
            assert waiting == []
            waiting = [call.id for call in message.calls]
    assert waiting == []


def edited(message, edit):
    if edit == "text":
        return replace(message, text="shorter")
    if edit == "arguments":
        return replace(message, calls=tuple(replace(call, arguments='{"cut":1}') for call in message.calls))
    if edit == "attachments":
        return replace(message, attachments=())
    return (
        replace(message, raw=None, attachments=()) if edit == "new" and message.role != "system" else message
    )


@each_format
def test_the_checkers_can_fail(name):
    bad = [{"role": "user", "content": [{"type": "text", "text": 1, "no": 1}], "parts": 1}]
    with pytest.raises(Exception, match=r"(?i)valid|role"):
        checker(name)([{"content": "x"}] if name == "langchain" else {"messages": bad, "contents": bad})


@each_format
@given(plan=steps)
def test_unchanged_messages_come_back_equal(name, plan):
    value = BUILDERS[name](plan)
    snapshot = parse_snapshot(value)
    assert snapshot.format == name
    assert snapshot.write(snapshot.messages) == value
    assert said(snapshot.messages) == said(parse_snapshot(BUILDERS["openai-chat"](plan)).messages)
    assert_calls_are_answered(snapshot.messages)


@each_format
@settings(max_examples=40)
@given(plan=steps, data=st.data())
def test_what_an_engine_gives_is_written_as_a_valid_request(name, plan, data):
    value = BUILDERS[name](plan)
    original = copy.deepcopy(value)
    snapshot = parse_snapshot(value)
    system, *history = snapshot.messages
    cut = data.draw(st.sampled_from([n for n, message in enumerate(history) if message.role != "tool"]))
    edits = st.sampled_from(["none", "text", "arguments", "attachments", "new"])
    messages = [edited(m, data.draw(edits)) for m in (system, Message("user", "Summary."), *history[cut:])]

    written = snapshot.write(messages)

    checker(name)(written)
    again = parse_snapshot(written).messages
    assert said(again) == said(messages)
    assert sum(len(m.attachments) for m in again) == sum(len(m.attachments) for m in messages)
    assert_calls_are_answered(again)
    assert value == original
    if name == "bedrock":
        assert [turn["role"] for turn in written["messages"]] == [
            ("user", "assistant")[n % 2] for n in range(len(written["messages"]))
        ]


@each_format
def test_any_format_is_shown_as_openai_chat(name):
    messages = parse_snapshot(BUILDERS[name](FULL)).messages
    shown = write_messages(messages)
    checker("openai-chat")({"messages": shown})
    assert len(shown) == len(messages)
    assert ("[image" in json.dumps(shown)) == (name != "openai-chat")


@each_format
def test_a_message_left_blank_is_not_sent(name):
    snapshot = parse_snapshot(BUILDERS[name](FULL))
    blanked = [replace(m, text=" ", attachments=()) if m.role != "system" else m for m in snapshot.messages]
    written = snapshot.write(blanked)
    checker(name)(written)
    assert "' '" not in repr(written)
    assert {m.role for m in parse_snapshot(written).messages} == {"system", "assistant", "tool"}


def rewritten(name, change):
    snapshot = parse_snapshot(BUILDERS[name](FULL))
    return snapshot.write(map(change, snapshot.messages))


def test_anthropic_edits_keep_signatures_markers_and_one_turn_of_results():
    written = rewritten("anthropic", lambda message: replace(message, text="new"))
    marker = {"cache_control": {"type": "ephemeral"}}
    assert written["system"] == [{"type": "text", "text": "new", **marker}]
    assert written["messages"][1]["content"][0]["signature"] == "signed"
    results = written["messages"][2]["content"]
    assert [block["type"] for block in results] == ["tool_result", "tool_result", "text", "image"]
    assert results[0] == {"type": "tool_result", "tool_use_id": "c0_0", "content": "new", **marker}


def test_the_right_one_of_two_equal_images_stays():
    images = [{"type": "image", "source": {"type": "url", "url": url}} for url in ("old", "new")]
    snapshot = parse_snapshot([{"role": "user", "content": images}])
    [message] = snapshot.messages
    assert snapshot.write([replace(message, attachments=message.attachments[1:])])[0]["content"] == images[1:]


def test_responses_items_lose_their_server_ids_with_their_reasoning():
    written = rewritten("openai-responses", lambda message: replace(message, attachments=()))
    assert not any("id" in item for item in written["input"])
    assert written["input"][1]["phase"] == "commentary"


def test_responses_reasoning_never_stands_alone():
    written = rewritten("openai-responses", lambda message: replace(message, text="", calls=()))
    assert "reasoning" not in [item.get("type") for item in written["input"]]


def test_a_new_result_takes_the_type_of_its_call():
    call = {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "*** Begin"}
    snapshot = parse_snapshot([call])
    written = snapshot.write([*snapshot.messages, Message("tool", "ok", call_id="c")])
    assert written == [call, {"type": "custom_tool_call_output", "call_id": "c", "output": "ok"}]


def test_gemini_results_without_ids_follow_the_order_of_their_calls():
    snapshot = parse_snapshot(BUILDERS["gemini"](FULL[:1]))
    *head, first, second = snapshot.messages
    written = snapshot.write([*head, second, Message("tool", "cleared", call_id=first.call_id)])
    assert written["contents"][-1]["parts"] == [
        {"functionResponse": {"name": "run", "response": {"output": text}}} for text in ("cleared", "two")
    ]


def test_gemini_calls_keep_their_signature_when_cut():
    written = rewritten("gemini", lambda message: edited(message, "arguments"))
    assert written["contents"][1]["parts"][2] == {
        "functionCall": {"name": "run", "args": {"cut": 1}},
        "thoughtSignature": "aGk=",
    }


def test_turns_that_the_input_kept_apart_stay_apart():
    contents = [{"role": "user", "parts": [{"text": text}]} for text in "abc"]
    snapshot = parse_snapshot(contents)
    assert snapshot.write(snapshot.messages) == contents
    assert snapshot.write(snapshot.messages[::2]) == [
        {"role": "user", "parts": [{"text": "a"}, {"text": "c"}]}
    ]


def test_a_new_assistant_message_gets_the_field_that_deepseek_needs():
    snapshot = parse_snapshot(BUILDERS["openai-chat"](FULL))
    [item] = snapshot.write([Message("assistant", calls=(ToolCall("c", "run", "{}"),))])["messages"]
    assert (item["content"], item["reasoning_content"]) == (None, "")


@pytest.mark.parametrize("name", ["anthropic", "gemini", "bedrock", "openai-responses"])
def test_the_system_prompt_can_be_dropped_or_joined(name):
    snapshot = parse_snapshot(BUILDERS[name](FULL))
    system, *history = snapshot.messages
    assert "Be brief" not in repr(snapshot.write(history))
    written = snapshot.write([system, Message("system", "Be kind."), *history])
    checker(name)(written)
    assert parse_snapshot(written).messages[0].text == "Be brief.\n\nBe kind."
