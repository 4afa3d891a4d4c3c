"""Gemini CLI's history: turns by id, which later lines of the recording rewrite, reorder and remove."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.fields import as_dict, as_dicts, as_text, as_time
from compactdiff.formats.providers.gemini import read_content
from compactdiff.formats.records import leading_object

TURN_TYPES = ("user", "gemini")

Record = dict[str, Any]


class _Turn(Struct):
    record: Record
    line: int
    messages: list[Message] | None = None
    """Read on demand, as a reply is written up to three times."""
    results: list[Message] | None = None


class History:
    def __init__(self) -> None:
        self.turns: dict[str, _Turn] = {}
        self._pending: dict[str | None, Message] = {}
        """Results that the last rewrite left out of the recording, although they were about to be sent."""

    def put(self, record: Record, line: int) -> None:
        if record.get("type") in TURN_TYPES:
            self.turns[as_text(record.get("id"))] = _Turn(record, line)

    def update(self, update: Record) -> None:
        if turn := self.turns.get(as_text(update.get("id"))):
            results = {as_text(call.get("id")): call for call in as_dicts(update.get("toolCalls"))}
            calls = as_dicts(turn.record.get("toolCalls"))
            record = turn.record | {"toolCalls": [c | results.get(as_text(c.get("id")), {}) for c in calls]}
            if "content" in update:
                record |= {"content": update["content"], "displayContent": None}
            self.put(record, turn.line)

    def remove(self, ids: Iterable[str]) -> None:
        for turn_id in ids:
            self.turns.pop(turn_id, None)

    def move_to_end(self, ids: Iterable[str]) -> None:
        for turn_id in ids:
            if turn_id in self.turns:
                self.turns[turn_id] = self.turns.pop(turn_id)

    def rewind(self, first_removed: str) -> None:
        while self.turns and self.turns.popitem()[0] != first_removed:
            pass

    def context(self) -> list[Message]:
        turns = list(self.turns.values())
        sent = [self._messages(turn) for turn in turns]
        for messages, reply in pairwise(sent):
            # Nothing else marks the summary, whose own form is up to the model.
            if messages and reply and reply[0].text == ACKNOWLEDGEMENT and messages[-1].voice == "own":
                messages[-1] = replace(messages[-1], voice="summary", typed=None)
        context = []
        for turn, messages, following in zip(turns, sent, [*sent[1:], []], strict=False):
            context += messages
            if messages and messages[0].calls and not (following and following[0].role == "tool"):
                context += self._results(turn, messages[0])
        return context

    def reuse(self, earlier: list[Message]) -> None:
        """Let the messages that a rewrite repeats, under whatever id, be the objects they were before."""
        self._pending = {}
        for message in reversed(earlier):
            if message.role != "tool":
                break
            self._pending[message.call_id] = message
        present = set(self.context())
        spare = defaultdict(list)
        for message in earlier:
            if message not in present:
                spare[content_of(message)].append(message)
        known = set(earlier)
        for turn in reversed(self.turns.values()):
            for messages in (turn.results or [], turn.messages or []):
                for index, message in enumerate(messages):
                    if message not in known and (same := spare.get(content_of(message))):
                        messages[index] = same.pop()

    def _messages(self, turn: _Turn) -> list[Message]:
        if turn.messages is None:
            read = _read_user if turn.record["type"] == "user" else read_reply
            turn.messages = [self._if_pending(message) for message in read(turn.record, turn.line)]
        return turn.messages

    def _if_pending(self, message: Message) -> Message:
        pending = self._pending.get(message.call_id)
        return self._pending.pop(message.call_id) if pending and pending.text == message.text else message

    def _results(self, turn: _Turn, reply: Message) -> list[Message]:
        if turn.results is None:
            pending = [self._pending[call.id] for call in reply.calls if call.id in self._pending]
            turn.results = _read_results(turn.record, turn.line) or pending
        return turn.results


def content_of(message: Message) -> Hashable:
    calls = tuple(call.id for call in message.calls)
    return message.role, message.voice == "summary", message.text.strip(), calls, message.call_id


# Turn one recorded Gemini CLI message into what is sent for it, and tell whose words it holds.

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


def _read_user(record: Record, line: int) -> list[Message]:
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


def _read_results(record: Record, line: int) -> list[Message]:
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
