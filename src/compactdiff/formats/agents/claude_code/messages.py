"""Turn records into messages, and tell what the user typed from what Claude Code wrote in their role."""

import re
from collections import deque
from typing import Any

from msgspec.structs import replace

from compactdiff.context.message import Message, Voice
from compactdiff.formats.agents.claude_code.threads import Entry
from compactdiff.formats.agents.wrappers import unwrap
from compactdiff.formats.fields import Json, as_dict, as_dicts, as_lines, as_list, as_text
from compactdiff.formats.providers.turns import ANTHROPIC

SYNTHETIC_MODEL = "<synthetic>"


def read_reply(fragments: list[Entry]) -> list[Message]:
    """One reply of the model, which the log has as a record for each content block."""
    first = fragments[0]
    blocks = [block for fragment in fragments for block in _blocks(fragment.message.get("content"))]
    voice = "injected" if first.message.get("model") == SYNTHETIC_MODEL else "own"
    messages = ANTHROPIC.read({"role": "assistant", "content": blocks})
    return [replace(message, voice=voice, time=first.time, line=first.line, raw=None) for message in messages]


def read_input(entry: Entry) -> list[Message]:
    """What any record other than a reply sends to the model."""
    if entry.type == "user":
        return _read_user_content(entry.message.get("content"), entry, entry.record)
    if entry.type == "local_command":
        return _read_user_content(entry.record.get("content"), entry, {"isMeta": True})
    if entry.type != "attachment":
        return []
    if command := _queued_command(entry):
        return _read_user_content(command.get("prompt"), entry, command)
    text, voice = _read_attachment(entry.record)
    return [Message("user", text, voice=voice, time=entry.time, line=entry.line)] if text else []


def _read_user_content(content: Any, entry: Entry, about: Json) -> list[Message]:
    """Messages in the user's role. `about` has the fields that say who wrote them."""
    blocks, messages = _blocks(content), []
    for message in ANTHROPIC.read({"role": "user", "content": blocks}) if blocks else ():
        voice, typed = (message.voice, None) if message.role == "tool" else _voice_of(blocks, about)
        messages.append(
            replace(message, voice=voice, typed=typed, time=entry.time, line=entry.line, raw=None)
        )
    return messages


def _queued_command(entry: Entry) -> Json:
    attachment = as_dict(entry.record.get("attachment"))
    return attachment if attachment.get("type") == "queued_command" else {}


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if as_text(content) else as_dicts(content)


# The text that an `attachment` record adds to the context.

_RELOADED = frozenset({"nested_memory", "instructions", "skill_listing"})
# The fields that are sent, by type. The types left out send a fixed notice or nothing.
_SENT_FIELDS = {
    "file": ("filename", "content"),
    "directory": ("path", "content"),
    "compact_file_reference": ("filename",),
    "edited_text_file": ("filename", "snippet"),
    "selected_lines_in_ide": ("filename", "content"),
    "opened_file_in_ide": ("filename",),
    "plan_file_reference": ("planFilePath", "planContent"),
    "invoked_skills": ("skills",),
    "skill_listing": ("content",),
    "nested_memory": ("path", "content"),
    "instructions": ("files",),
    "relevant_memories": ("memories",),
    "todo": ("content",),
    "todo_reminder": ("content",),
    "task_reminder": ("content",),
    "task_status": ("description", "status", "deltaSummary"),
    "hook_additional_context": ("content",),
    "hook_blocking_error": ("blockingError",),
    "hook_success": ("content",),
    "critical_system_reminder": ("content",),
    "mcp_instructions_delta": ("addedBlocks",),
}
_NESTED_FIELDS = ("name", "status", "subject", "text", "content", "blockingError")
# Other hooks' plain output is shown to the user only.
_HOOKS_HEARD = ("SessionStart", "UserPromptSubmit")


def _read_attachment(record: Json) -> tuple[str, Voice]:
    """Its text, empty if it sends none, and its voice."""
    attachment = as_dict(record.get("attachment"))
    kind = as_text(attachment.get("type"))
    voice: Voice = "reloaded" if kind in _RELOADED else "injected"
    # Recent versions log the very text that they send.
    if rendered := as_dicts(record.get("rendered")):
        return as_lines(_text(item.get("content")) for item in rendered), voice
    if kind == "hook_success" and attachment.get("hookEvent") not in _HOOKS_HEARD:
        return "", voice
    return as_lines(_text(attachment.get(name)) for name in _SENT_FIELDS.get(kind, ())), voice


def _text(value: Any) -> str:
    return as_lines(map(_item_text, as_list(value) or [value]))


def _item_text(item: Any) -> str:
    fields = as_dict(as_dict(item).get("file") or item)
    return as_text(item) or ": ".join(filter(None, (as_text(fields.get(name)) for name in _NESTED_FIELDS)))


# Tell what the user typed from what Claude Code wrote in the user's role.

_SUMMARY_OPENING = "This session is being continued from a previous conversation"
_NOTICES = (
    "[Request interrupted by user",
    "Caveat: The messages below were generated by the user",
    "Base directory for this skill:",
    "Stop hook feedback:",
    "Unknown skill:",
    "Unknown slash command:",
    "Another Claude session sent a message",
    # These wrappers can have more of the program's text after them.
    "<task-notification>",
    "<agent-notification>",
    "<bash-notification>",
    '{"task_id":',
)
# A wrapper starts a line or follows another one. A tag in the middle of a line is the user's own.
_WRAPPER = re.compile(
    r"(?:^|(?<=>))[ \t]*+<(system-reminder|system_instruction|ide_[a-z_]{1,30}|local-command-[a-z]{1,10}"
    r"|command-(?:name|message|args|contents)|bash-(?:input|stdout|stderr)|skill-format|channel|tick"
    r"|[a-z-]{1,30}-(?:hook|notification)|(?:teammate|cross-session)-message|ci-monitor-event"
    r"|create-pr-command)[ >]",
    re.MULTILINE,
)
# Their arguments are for the program: "/compact keep the plan" is no rule for the model.
_PROGRAM_COMMANDS = ("/compact", "/model", "/effort", "/rename", "/resume", "/export", "/add-dir")
_HUMAN_ORIGINS = ("", "human", "user", "cli")

_QUESTION_TOOL = "AskUserQuestion"
# These run nothing and fetch nothing, so Claude Code alone words their errors.
_CLOSED_TOOLS = frozenset(
    {_QUESTION_TOOL, "EnterPlanMode", "ExitPlanMode", "Edit", "MultiEdit", "NotebookEdit", "Read", "Write"}
)
_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_REASON = re.compile(r"the user said:\n|The user provided the following reason for the rejection:")
_AFTER_REASON = re.compile(r"\n\nNote: The user's next message|\s<system-reminder>")
_ANSWER_END = re.compile(r'"(?:, "|\. You can now| user notes:| selected preview:|\.?$)')


def _voice_of(content: list[Json], record: Json) -> tuple[Voice, str | None]:
    """The `voice` and `typed` of a user message's blocks, given its record or queued command."""
    texts = [as_text(block.get("text")) for block in content]
    text = as_lines(texts)
    if record.get("isCompactSummary") is True or text.startswith(_SUMMARY_OPENING):
        return "summary", None
    if _is_from_program(record) or text.lstrip().startswith(_NOTICES):
        return "injected", None
    blocks = [unwrap(block, _WRAPPER) for block in texts]
    if not any(wrapped for _, wrapped in blocks):
        return "own", None
    words = (part for outside, wrapped in blocks for part in (_arguments(wrapped), outside))
    typed = "\n".join(part for part in words if part and not part.startswith(_NOTICES))
    return ("own", typed) if typed else ("injected", None)


class Calls:
    """The calls of one conversation. Which tool was called, and whether it ran, tells who wrote a result."""

    def __init__(self, entries: list[Entry]) -> None:
        self._blocks: dict[str | None, Json] = {}
        runs = [e.record for e in entries if e.type == "progress" and e.record["data"] == "mcp_progress"]
        self._sent_to_servers = {as_text(run.get("toolUseID")) for run in runs}
        self._versions_logging_runs = {as_text(run.get("version")) for run in runs}

    def add(self, reply: Entry) -> None:
        for block in as_dicts(reply.message.get("content")):
            if block.get("type") == "tool_use":
                self._blocks[as_text(block.get("id"))] = block

    def typed_in(self, result: Message, record: Json) -> str | None:
        """The user's reason for refusing a call, or their answers to the model's questions."""
        call = self._blocks.get(result.call_id, {})
        if result.is_error:
            is_refusal = result.text.startswith(_REFUSALS) and self._worded_by_program(call, record)
            return (_reason(result.text) or None) if is_refusal else None
        if call.get("name") != _QUESTION_TOOL:
            return None
        answers = _recorded_answers(record) or _quoted_answers(result.text, call)
        return "\n".join(dict.fromkeys(answers)) or None

    def _worded_by_program(self, call: Json, record: Json) -> bool:
        """Whether the start of an error is Claude Code's, as opposed to whatever the tool put there."""
        tool = as_text(call.get("name"))
        if record.get("toolDenialKind") or tool in _CLOSED_TOOLS:
            return True
        if tool.startswith("mcp__"):  # A server's error is passed on as it is.
            logs_runs = as_text(record.get("version")) in self._versions_logging_runs
            return logs_runs and as_text(call.get("id")) not in self._sent_to_servers
        # Claude Code notes its own errors in this field too, and heads a command's with the exit code.
        noted = as_text(record.get("toolUseResult")).removeprefix("Error: ")
        return bool(tool) and noted.startswith(_REFUSALS)


def _is_from_program(record: Json) -> bool:
    origin = as_text(as_dict(record.get("origin")).get("kind"))
    mode = as_text(record.get("commandMode"))
    is_marked = record.get("isMeta") is True or bool(record.get("sourceToolUseID"))
    return is_marked or origin not in _HUMAN_ORIGINS or mode not in ("", "prompt")


def _arguments(wrapped: dict[str, str]) -> str:
    return "" if wrapped.get("command-name") in _PROGRAM_COMMANDS else wrapped.get("command-args", "")


def _reason(refusal: str) -> str:
    lead = _REASON.search(refusal)
    reason = _AFTER_REASON.split(refusal[lead.end() :], 1)[0].strip() if lead else ""
    # Buttons such as "Chat about this" put the program's words, about the user, in the same place.
    return "" if reason.startswith(("The user wants to clarify", "The user has indicated")) else reason


def _recorded_answers(record: Json) -> list[str]:
    details = as_dict(record.get("toolUseResult"))
    notes = (as_dict(note).get("notes") for note in as_dict(details.get("annotations")).values())
    return list(filter(None, map(as_text, (*as_dict(details.get("answers")).values(), *notes))))


def _quoted_answers(text: str, call: Json) -> list[str]:
    """The answers in: "question"="answer", "question"="answer". You can now continue."""
    for asked in as_dicts(as_dict(call.get("input")).get("questions")):
        text = text.replace(f'"{as_text(asked.get("question"))}"="', '""="')  # It can hold quotes itself.
    return [_ANSWER_END.split(rest, 1)[0] for rest in text.split('"="')[1:]]


# Follow what was typed while the model worked, in logs that record only the queue.

_Waiting = tuple[object, list[Message]]


class Queue:
    """`remove` hands an item to the running turn. `dequeue` makes it an ordinary prompt, which has its
    own record, and `popAll` takes it back into the editor."""

    def __init__(self, entries: list[Entry]) -> None:
        self._typed: deque[_Waiting] = deque()
        self._notices: deque[_Waiting] = deque()
        self._handed_over: set[Message] = set()
        # These versions write a record for whatever they hand over, which must not count twice.
        self._recording = {
            as_text(entry.record.get("version")) for entry in entries if _queued_command(entry)
        }

    def apply(self, entry: Entry, version: str) -> list[Message]:
        """Carry out a queue operation, and return what the model got by it."""
        operation, content = entry.record.get("operation"), entry.record.get("content")
        if operation == "enqueue":
            messages = _read_user_content(content, entry, {})
            is_notice = bool(messages) and not any(message.user_words for message in messages)
            (self._notices if is_notice else self._typed).append((content, messages))
        elif operation == "popAll":
            self._typed.clear()
        elif operation in ("remove", "dequeue"):
            messages = self._take(content)
            is_sent = operation == "remove" and entry.record.get("reason") in (None, "absorbed_mid_turn")
            if is_sent and version not in self._recording:
                self._handed_over.update(messages)
                return messages
        return []

    def without_repeats(self, unanswered: list[Message], prompt: list[Message]) -> list[Message]:
        """An item removed just as the turn ends can be recorded again, as the next prompt."""
        texts = {message.text for message in prompt}
        return [m for m in unanswered if m not in self._handed_over or m.text not in texts]

    def _take(self, content: object) -> list[Message]:
        """The item named, or else the next: the user's words go ahead of notifications."""
        for waiting in (self._typed, self._notices):
            for position, (queued, messages) in enumerate(waiting):
                if not content or queued == content:
                    del waiting[position]
                    return messages
        return []
