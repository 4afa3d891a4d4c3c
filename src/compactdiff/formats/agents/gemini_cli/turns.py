"""Turn one recorded Gemini CLI message into what is sent for it, and tell whose words it holds."""

import re
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.fields import as_dict, as_dicts, as_text, as_time
from compactdiff.formats.providers.gemini import read_content
from compactdiff.formats.records import leading_object

ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"

_SCRIPTED_REPLIES = (ACKNOWLEDGEMENT, "[The previous response was interrupted before it completed.]")
_SCRIPTED_PROMPTS = (
    "System: Please continue.",
    "System: Potential loop detected.",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:",
    "Background execution update:",
)
_HOOK_CONTEXT = re.compile("<(hook_context)>")
_INLINED_FILES = "--- Content from referenced files ---"
_PLAN_FEEDBACK = "Plan rejected. User feedback: "

Record = dict[str, Any]


def read_user(record: Record, line: int) -> list[Message]:
    parts = _parts(record.get("content"))
    messages = []
    # Gemini CLI at times merges the session context into the turn after it.
    if parts and as_text(parts[0].get("text")).startswith("<session_context>"):
        time = as_time(record.get("timestamp"))
        messages.append(Message("user", parts[0]["text"], voice="reloaded", time=time, line=line))
        parts = parts[1:]
    for message in _read("user", parts, record, line):
        if message.role == "tool":
            messages.append(message)
            continue
        shown = "\n".join(as_text(part.get("text")) for part in _parts(record.get("displayContent")))
        typed = shown or _typed(parts)
        if not typed and (message.text or messages):
            message = replace(message, voice="injected")
        elif typed != message.text.strip():
            message = replace(message, typed=typed)
        messages.append(message)
    return messages


def read_reply(record: Record, line: int) -> list[Message]:
    """A live reply keeps its calls and thoughts beside the text; one that is written again, within it."""
    parts = _parts(record.get("content"))
    if not any("functionCall" in part for part in parts):
        parts += [{"functionCall": call} for call in as_dicts(record.get("toolCalls"))]
    messages = _read("model", parts, record, line)
    if messages and messages[0].text in _SCRIPTED_REPLIES:
        return [replace(messages[0], voice="injected")]
    if messages and record.get("thoughts") and not messages[0].attachments:
        return [replace(messages[0], attachments=(Attachment("reasoning"),))]
    return messages


def read_results(record: Record, line: int) -> list[Message]:
    """The results noted on a reply's calls. Newer releases record them again as the next user turn."""
    responses = {}
    for call in as_dicts(record.get("toolCalls")):
        for part in _parts(call.get("result")):
            # After masking, each call holds the results of all calls of its turn.
            if response := as_dict(part.get("functionResponse")):
                responses[as_text(response.get("id") or call.get("id"))] = response
    parts = [{"functionResponse": response | {"id": call_id}} for call_id, response in responses.items()]
    return _read("user", parts, record, line)


def _parts(content: Any) -> list[Record]:
    items = content if isinstance(content, list) else [content]
    return [{"text": item} if isinstance(item, str) else as_dict(item) for item in items if item]


def _read(role: str, parts: list[Record], record: Record, line: int) -> list[Message]:
    if not parts:
        return []
    time = as_time(record.get("timestamp"))
    messages = read_content({"role": role, "parts": parts})
    return [replace(m, typed=_typed_in_result(m), time=time, line=line, raw=None) for m in messages]


def _typed(parts: list[Record]) -> str:
    typed = []
    for part in parts:
        text, inlined, _ = as_text(part.get("text")).partition(_INLINED_FILES)
        if text.startswith("User steering update:"):
            typed.append(text.partition("<user_input>")[2].partition("</user_input>")[0])
        elif not text.startswith(_SCRIPTED_PROMPTS) and text != "Please continue.":
            typed.append(unwrap(text, _HOOK_CONTEXT)[0])
        if inlined:
            break
    return "\n".join(filter(None, map(str.strip, typed)))


def _typed_in_result(result: Message) -> str | None:
    """The user speaks in a tool result when turning down a plan, or answering the model's questions."""
    tool = as_dict(result.raw.block.get("functionResponse")).get("name") if result.role == "tool" else None
    if tool == "exit_plan_mode" and result.text.startswith(_PLAN_FEEDBACK):
        return result.text.removeprefix(_PLAN_FEEDBACK).partition("\n\nThe plan is stored at:")[0]
    if tool == "ask_user":
        return (
            "\n".join(map(as_text, as_dict(leading_object(result.text)[0].get("answers")).values())) or None
        )
    return None
