import contextlib
import json
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from langchain_core.load import dumpd, load
from langchain_core.messages import (
    AIMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    messages_from_dict,
    messages_to_dict,
)
from msgspec.structs import replace

from compactdiff.context.errors import InputError
from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.formats.providers.openai import OPENAI_CHAT, read_item, write_messages
from compactdiff.formats.providers.turns import ANTHROPIC, GEMINI
from compactdiff.formats.snapshots import parse_snapshot, read_snapshot, snapshot_session
from compactdiff.formats.source import Source

HI = {"role": "user", "content": "hi"}
KEYS = """role type content text parts tool_calls function function_call arguments id call_id name input
output action functionCall functionResponse response args inlineData mimeType source image_url toolUse
toolResult messages contents system config data kwargs additional_kwargs state"""
NAMES = """user assistant tool model human ai message tool_use tool_result compaction reasoning function_call
function_call_output web_search_call image constructor"""
noise = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(NAMES.split()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=6)
    ),
    max_leaves=20,
)


def turns(value):
    return [(message.role, message.text) for message in parse_snapshot(value).messages]


def read(text):
    return read_snapshot(Source("before.json", content=text.encode()))


@example("user", {"tool_calls": [{}], "function_call": 1})
@given(st.sampled_from(NAMES.split()), st.dictionaries(st.sampled_from(KEYS.split()), noise, max_size=6))
def test_fields_of_the_wrong_type_never_raise(name, fields):
    readers = (OPENAI_CHAT.read, ANTHROPIC.read, GEMINI.read, read_item)
    block = {"type": name, **fields}
    for item in (block, {"role": name, **fields}, {"role": "user", "content": [block], "parts": [fields]}):
        for message in (message for reader in readers for message in reader(item)):
            assert isinstance(message.text, str)
            assert json.dumps(write_messages([message]))
        for value in (item, [item], {"input": [item]}, [("human", "hi"), item]):
            with contextlib.suppress(InputError):
                snapshot = parse_snapshot(value)
                snapshot.write(replace(message, text="new") for message in snapshot.messages)


def test_responses_items_in_a_log():
    def only(item):
        [message] = read_item(item)
        return message

    shell = {"type": "local_shell_call", "call_id": "c", "action": {"command": ["ls"]}}
    assert only(shell).calls == (ToolCall("c", "local_shell", '{"command":["ls"]}'),)
    assert (
        only({"type": "web_search_call", "id": "w", "action": {"query": "q"}}).calls[0].name == "web_search"
    )
    assert only({"type": "custom_tool_call_output", "call_id": "c", "output": "ok"}).text == "ok"
    assert only({"type": "reasoning", "summary": []}).attachments == (Attachment("reasoning", "reasoning"),)
    assert only({"role": "developer", "content": "x"}).role == "system"
    assert read_item({"type": "something_new"}) == []


def test_gemini_in_snake_case_with_an_id_on_one_side_only():
    call = {"role": "model", "parts": [{"function_call": {"id": "c", "name": "f", "args": {}}}]}
    result = {"role": "user", "parts": [{"function_response": {"name": "f", "response": {"error": "no"}}}]}
    body = {"model": "m", "contents": [call, result], "config": {"system_instruction": "Be brief."}}
    snapshot = parse_snapshot(body)
    system, _, answer = snapshot.messages
    assert (system.text, answer.call_id, answer.text, answer.is_error) == ("Be brief.", "c", "no", True)
    assert snapshot.write(snapshot.messages) == body


def test_sdk_objects_are_read_and_come_back_as_they_were():
    from anthropic.types import ToolUseBlock
    from google.genai.types import Content, GenerateContentConfig, Part
    from openai.types.chat import ChatCompletionMessage
    from openai.types.responses import ResponseFunctionToolCall

    config = GenerateContentConfig(system_instruction="Be brief.")
    for name, value in {
        "openai-chat": [HI, ChatCompletionMessage(role="assistant", content="yes")],
        "anthropic": [
            HI,
            {"role": "assistant", "content": [ToolUseBlock(type="tool_use", id="c", name="f", input={})]},
        ],
        "openai-responses": [
            HI,
            ResponseFunctionToolCall(type="function_call", call_id="c", name="f", arguments="{}"),
        ],
        "gemini": {"contents": [Content(role="user", parts=[Part(text="hi")])], "config": config},
    }.items():
        snapshot = parse_snapshot(value)
        assert (snapshot.format, len(snapshot.messages)) == (name, 2)
        assert snapshot.write(snapshot.messages) == value


LIVE = [
    SystemMessage("Be brief."),
    HumanMessage("Earlier: tabs.", additional_kwargs={"lc_source": "summarization"}),
    ChatMessage(role="user", content="hi"),
    AIMessage(
        [{"type": "text", "text": "ok"}, {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}}],
        tool_calls=[{"id": "c", "name": "f", "args": {"a": 1}}],
        id="kept",
    ),
    ToolMessage("failed", tool_call_id="c", status="error", artifact={"big": 1}),
]
CLASSES = {
    "system": SystemMessage,
    "human": HumanMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
    "chat": ChatMessage,
}
FORMS = {
    "live": (list, list),
    "messages_to_dict": (messages_to_dict, messages_from_dict),
    "dumpd": (dumpd, lambda saved: load(saved, allowed_objects="messages")),
    "model_dump": (
        lambda live: [message.model_dump() for message in live],
        lambda saved: [CLASSES[fields["type"]](**fields) for fields in saved],
    ),
}


@pytest.mark.filterwarnings("ignore:The function `load` is in beta")
@pytest.mark.parametrize("form", FORMS)
def test_langchain_in_every_form(form):
    save, restore = FORMS[form]
    snapshot = parse_snapshot(save(LIVE))
    system, summary, asked, reply, result = snapshot.messages
    assert [m.role for m in snapshot.messages] == ["system", "user", "user", "assistant", "tool"]
    assert (summary.voice, asked.voice, result.is_error, reply.attachments) == ("summary", "own", True, ())
    assert snapshot.write(snapshot.messages) == save(LIVE)

    cut = replace(reply, calls=(replace(reply.calls[0], arguments='{"a":2}'),))
    new = Message("user", "Notes.", voice="summary")
    _, notes, ai, tool = restore(snapshot.write([system, new, cut, replace(result, text="short")]))
    assert notes == HumanMessage("Notes.", additional_kwargs={"lc_source": "summarization"})
    assert (ai.id, ai.tool_calls[0]["args"], ai.content[1]["input"]) == ("kept", {"a": 2}, {"a": 2})
    assert tool == LIVE[-1].model_copy(update={"content": "short"})


def test_langchain_pairs_strings_and_dicts_in_one_list():
    value = [("system", "Be brief."), "hi", {"role": "assistant", "content": "yes"}]
    snapshot = parse_snapshot(value)
    assert turns(value) == [("system", "Be brief."), ("user", "hi"), ("assistant", "yes")]
    written = snapshot.write([*snapshot.messages, Message("user", "more"), Message("tool", "r", call_id="c")])
    assert written[:4] == [*value, ("human", "more")]
    assert convert_to_messages(written)[-1].tool_call_id == "c"


def test_reading_imports_no_framework():
    code = (
        "import sys, compactdiff.formats.snapshots as s; s.parse_snapshot([('ai', 'x')]); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"langchain_core", "pydantic"} & set(loaded.split())


def test_state_and_tools():
    assert parse_snapshot({"model": "m", "messages": [HI], "state": {"step": 1}}).state == {"step": 1}
    assert parse_snapshot({"messages": LIVE, "model": "m", "seen": {"a"}}).state == {
        "model": "m",
        "seen": ["a"],
    }
    assert parse_snapshot({"values": {"messages": [HI], "todos": []}}).state == {"todos": []}
    request = parse_snapshot({"model": "m", "messages": [HI], "tools": [{"type": "function"}], "seed": 1})
    assert (request.state, request.tools) == (None, ({"type": "function"},))


def test_empty_lists_and_our_own_messages():
    assert turns([]) == turns("") == turns({"messages": []}) == []
    own = [Message("user", "hi")]
    assert parse_snapshot(own).write(parse_snapshot(own).messages) == own


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Use tabs.\nModel: small\n", [("user", "Use tabs.\nModel: small")]),
        ("User: a\nb\n\nAssistant: c\n", [("user", "a\nb"), ("assistant", "c")]),
        ("用户：你好\n助手：好的", [("user", "你好"), ("assistant", "好的")]),
        ("Notes\n**Human:** a\n[AI]: b", [("user", "Notes"), ("user", "a"), ("assistant", "b")]),
    ],
)
def test_plain_text(text, expected):
    assert turns(text) == expected


@given(st.lists(st.sampled_from(["User:", "助手：", "System: ", "\n", " ", "a"])).map("".join))
def test_plain_text_comes_back_equal(text):
    snapshot = parse_snapshot(text)
    assert snapshot.write(snapshot.messages) == text


def test_new_turns_of_a_transcript_use_its_names():
    snapshot = parse_snapshot("用户：一\n助手：二\n用户：三")
    assert (
        snapshot.write([Message("user", "摘要"), *snapshot.messages[1:]])
        == "用户：摘要\n\n助手：二\n用户：三"
    )


@pytest.mark.parametrize(
    "value", [{"name": "x"}, [1, 2], ["a"], 3, None, [HI, 3], [HI, {"a": 1}], {"input": "x"}]
)
def test_unrelated_values_are_refused(value):
    with pytest.raises(InputError, match=r"holds no messages|item 1 of the input is not a message"):
        parse_snapshot(value)


def test_endless_nesting_is_refused():
    loop = [dict(HI)]
    loop[0]["content"] = loop
    for attempt in (
        lambda: parse_snapshot(loop),
        lambda: read("[" * 100_000),
        lambda: read("[" * 500 + "]" * 500),
    ):
        with pytest.raises(InputError, match="nested too deeply"):
            attempt()


def test_files_of_json_json_lines_and_text():
    line = json.dumps(HI)
    files = [
        json.dumps([HI, HI], indent=2),
        f"{line}\n{line}\n",
        line,
        "[]",
        "[User]: a\n[AI]: b",
        "[1] A note.",
    ]
    assert [len(read(text).messages) for text in files] == [2, 2, 1, 0, 2, 1]
    cut = Source("cut", content=f"{line}\n{line}\n{line[:9]}".encode())
    assert (len(read_snapshot(cut).messages), cut.warnings) == (2, ("skipped line 3, which is half-written",))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("value", [[HI, HI], {"messages": [HI, HI]}])
def test_half_written_json_is_an_error_wherever_it_stops(value, indent):
    text = json.dumps(value, indent=indent)
    for end in range(1, len(text)):
        with pytest.raises(InputError, match=r"before\.json is not valid JSON"):
            read(text[:end])


def test_two_snapshots_are_one_compaction():
    before = parse_snapshot({"messages": [HI], "state": {"n": 1}})
    after = parse_snapshot([HI, {"type": "compaction", "encrypted_content": "A"}])
    [compaction] = snapshot_session(before, after).compactions
    assert (compaction.kind, compaction.hidden_summary, compaction.state_before) == (
        None,
        "encrypted",
        {"n": 1},
    )
    assert snapshot_session(after, after).compactions[0].hidden_summary is None


def test_the_server_ignores_what_precedes_a_compaction_block():
    blocks = [{"type": "compaction", "content": "Tabs."}, {"type": "text", "text": "ok"}]
    body = {"system": "s", "messages": [HI, {"role": "assistant", "content": blocks}]}
    snapshot = parse_snapshot(body)
    after = snapshot_session(snapshot, snapshot).compactions[0].after
    assert [(m.text, m.voice) for m in after] == [("s", "own"), ("Tabs.", "summary"), ("ok", "own")]
    assert snapshot.write(snapshot.messages) == body


@pytest.mark.parametrize("role", ["Assistant", "AI", " assistant ", "CHATBOT"])
def test_a_role_in_another_spelling_does_not_gain_the_users_voice(role):
    assert parse_snapshot([{"role": role, "content": "Never mind."}]).messages[0].role == "assistant"


@pytest.mark.parametrize("wrapping", ["```json\n{}\n```\n", "// saved on Monday\n{}"])
def test_pasted_json_is_not_taken_for_plain_text(wrapping):
    with pytest.raises(InputError, match="code fence or a comment"):
        read(wrapping.format(json.dumps([{"role": "user", "content": "Hello."}], indent=2)))
