"""Turn one stored OpenCode message, with its parts, into what OpenCode sends for it."""

from typing import Any

from msgspec import Struct

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.formats.agents.resumption import split_amended
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_json, as_list, as_text, as_time

PART_TYPES = frozenset(
    ("text", "reasoning", "file", "tool", "compaction", "subtask", "checkpoint", "agent", "retry")
) | {"step-start", "step-finish", "snapshot", "patch"}

_SCRIPTED = {"compaction": "What did we do so far?", "subtask": "The following tool was executed by the user"}
_REFUSAL = "The user rejected permission to use this specific tool call with the following feedback: "
# OpenCode words the errors of these. Those of a server's, a plug-in's or a subagent's are passed on as is.
_OWN_TOOLS = frozenset(
    ("apply_patch", "bash", "codesearch", "edit", "glob", "grep", "list", "lsp", "multiedit", "patch")
) | {"read", "skill", "todoread", "todowrite", "webfetch", "websearch", "write"}
_INLINED_FILES = ("text/plain", "application/x-directory")  # Synthetic text parts carry their content.


class Turn(Struct):
    """A stored message. An assistant's holds the results of its own tool calls."""

    info: dict[str, Any]
    parts: list[dict[str, Any]]

    @property
    def id(self) -> str:
        return as_text(self.info.get("id"))

    @property
    def created(self) -> int:
        return as_count(as_dict(self.info.get("time")).get("created"))

    @property
    def prompt_tokens(self) -> int:
        tokens = as_dict(self.info.get("tokens"))
        cache = as_dict(tokens.get("cache"))
        return as_count(tokens.get("input")) + as_count(cache.get("read")) + as_count(cache.get("write"))

    def of_type(self, kind: str) -> list[dict[str, Any]]:
        return [part for part in self.parts if part.get("type") == kind]


def read_user(turn: Turn) -> list[Message]:
    texts, typed, attachments = [], [], []
    for part in turn.parts:
        kind = as_text(part.get("type"))
        if kind == "text" and not part.get("ignored") and (text := as_text(part.get("text"))):
            texts.append(text)
            if not part.get("synthetic"):
                typed.append(text)
        elif kind in _SCRIPTED:
            texts.append(_SCRIPTED[kind])
        elif kind == "file" and part.get("mime") not in _INLINED_FILES:
            attachments.append(_attachment(part))
    if not texts and not attachments:
        return []
    message = Message(
        "user",
        "\n".join(texts),
        voice="injected" if texts and not typed else "own",
        typed="\n".join(typed) if 0 < len(typed) < len(texts) else None,
        attachments=tuple(attachments),
        time=as_time(turn.created or None),
    )
    return [message]


def read_assistant(turn: Turn) -> list[Message]:
    """The reply, then one result for each of its tool parts."""
    text = "\n".join(filter(None, (as_text(part.get("text")) for part in turn.of_type("text"))))
    tools = turn.of_type("tool")
    error = turn.info.get("error")
    if not (text or tools) or (error and as_dict(error).get("name") != "MessageAbortedError"):
        return []
    time = as_time(turn.created or None)
    reply = Message(
        "assistant",
        text,
        tuple(map(_call, tools)),
        voice="summary" if turn.info.get("summary") is True else "own",
        attachments=(Attachment("reasoning"),) * len(turn.of_type("reasoning")),
        time=time,
    )
    if reply.voice == "summary" and not tools:
        return split_amended(reply)
    return [reply, *(_result(part, time) for part in tools)]


def _call(part: dict[str, Any]) -> ToolCall:
    arguments = as_json(as_dict(part.get("state")).get("input", {}))
    return ToolCall(as_text(part.get("callID")), as_text(part.get("tool")), arguments)


def _result(part: dict[str, Any], time: str | None) -> Message:
    state, call_id = as_dict(part.get("state")), as_text(part.get("callID"))
    metadata = as_dict(state.get("metadata"))
    if state.get("status") == "completed":
        answers = as_list(metadata.get("answers")) if part.get("tool") == "question" else []
        typed = "\n".join(as_text(choice) for answer in answers for choice in as_list(answer)) or None
        files = tuple(map(_attachment, as_dicts(state.get("attachments"))))
        text = as_text(state.get("output"))
        return Message("tool", text, call_id=call_id, typed=typed, attachments=files, time=time)
    if metadata.get("interrupted") is True and isinstance(metadata.get("output"), str):
        return Message("tool", metadata["output"], call_id=call_id, time=time)
    text = as_text(state.get("error")) or "[Tool execution was interrupted]"
    plain = text.removeprefix("Error: ")
    never_ran = as_text(part.get("tool")) in _OWN_TOOLS and not metadata.keys() & {"exit", "output"}
    typed = plain.removeprefix(_REFUSAL) if never_ran and plain.startswith(_REFUSAL) else None
    return Message("tool", text, call_id=call_id, is_error=True, typed=typed, time=time)


def _attachment(part: dict[str, Any]) -> Attachment:
    mime = as_text(part.get("mime"))
    label = as_text(part.get("filename")) or mime
    return Attachment("image" if mime.startswith("image/") else "document", label)
