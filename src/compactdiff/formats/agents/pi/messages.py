"""Turn a stored pi message into what pi sends for it."""

import re
from typing import Any

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_json, as_text

ROLES = frozenset(("user", "assistant", "toolResult", "system", "bashExecution", "custom", "hookMessage")) | {
    "branchSummary",
    "compactionSummary",
}

_SUMMARY_FRAMES = {
    "compactionSummary": (
        "The conversation history before this point was compacted into the following summary:"
        "\n\n<summary>\n{}\n</summary>"
    ),
    "branchSummary": (
        "The following is a summary of a branch that this conversation came back from:"
        "\n\n<summary>\n{}</summary>"
    ),
}
# pi puts the files named on its command line, and an invoked skill, in front of the prompt.
_INLINED = re.compile(r'<(file) name="(?:/|\w:\\)|^<(skill) name="')


def read_message(stored: dict[str, Any], time: str | None, line: int | None) -> Message | None:
    """None for a message that stays in the log but is never sent."""
    role = as_text(stored.get("role"))
    text, calls, attachments = _read_content(stored.get("content"))
    if role == "toolResult":
        call_id, failed = as_text(stored.get("toolCallId")), stored.get("isError") is True
        return Message("tool", text, (), call_id, failed, attachments=attachments, time=time, line=line)
    if role == "assistant":
        if has_failed(stored) or not (text or calls or attachments):
            return None
        return Message("assistant", text, calls, attachments=attachments, time=time, line=line)
    if role == "user":
        return Message("user", text, typed=_typed(text), attachments=attachments, time=time, line=line)
    if role == "system":
        text = "\n\n".join(filter(None, (text, *map(as_text, as_dict(stored.get("sections")).values()))))
        return Message("system", text, voice="reloaded", time=time, line=line) if text else None
    if role in _SUMMARY_FRAMES:
        text = _SUMMARY_FRAMES[role].format(as_text(stored.get("summary")))
        # A branch summary tells of work that was never in this context, so it stands in for nothing.
        is_summary = role == "compactionSummary"
        return Message("user", text, voice="summary" if is_summary else "injected", time=time, line=line)
    if role not in ROLES or stored.get("excludeFromContext"):
        return None
    if role == "bashExecution":
        text = _shell_run(stored)
    return Message("user", text, voice="injected", attachments=attachments, time=time, line=line)


def has_failed(stored: dict[str, Any]) -> bool:
    return stored.get("stopReason") in ("error", "aborted")


def prompt_tokens(stored: dict[str, Any]) -> int:
    usage = as_dict(stored.get("usage"))
    return as_count(usage.get("input")) + as_count(usage.get("cacheRead")) + as_count(usage.get("cacheWrite"))


def _read_content(content: Any) -> tuple[str, tuple[ToolCall, ...], tuple[Attachment, ...]]:
    if isinstance(content, str):
        return content, (), ()
    texts, calls, attachments = [], [], []
    for block in as_dicts(content):
        kind = block.get("type")
        if kind == "text":
            texts.append(as_text(block.get("text")))
        elif kind == "toolCall":
            arguments = as_json(block.get("arguments", {}))
            calls.append(ToolCall(as_text(block.get("id")), as_text(block.get("name")), arguments))
        elif kind == "thinking":
            attachments.append(Attachment("reasoning"))
        elif kind == "image":
            attachments.append(Attachment("image", as_text(block.get("mimeType"))))
        else:
            attachments.append(Attachment("other", as_text(kind)))
    return "\n".join(texts), tuple(calls), tuple(attachments)


def _typed(text: str) -> str | None:
    typed, inlined = unwrap(text, _INLINED)
    return typed if inlined else None


def _shell_run(stored: dict[str, Any]) -> str:
    output, status = as_text(stored.get("output")), stored.get("exitCode")
    text = f"Ran `{as_text(stored.get('command'))}`\n" + (f"```\n{output}\n```" if output else "(no output)")
    if stored.get("cancelled"):
        text += "\n\n(command cancelled)"
    elif status:
        text += f"\n\nCommand exited with code {status}"
    if stored.get("truncated") and (path := as_text(stored.get("fullOutputPath"))):
        text += f"\n\n[Output truncated. Full output: {path}]"
    return text
