"""What a hook answers to each agent's events."""

from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.state import NOTHING, Added, Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from compactdiff.integrations.hooks.reminders import Conversation

Reply = dict[str, object] | str | None

_LATER = ("UserPromptSubmit", "PostToolUse")
_PENDING, _CLAIMED, _SENT = "pending", "claimed", "sent"
# Repeated from the reader of Gemini CLI's logs, which is too slow to import here.
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"


def can_skip(agent: str, event: bytes) -> bool:
    """Whether there is plainly nothing to do, so that the event need not be parsed."""
    return agent == "gemini-cli" and _ACKNOWLEDGEMENT.encode() not in event and b'"BeforeAgent"' not in event


def _conversation(call: Call) -> "Conversation":
    from compactdiff.integrations.hooks.reminders import Conversation

    return Conversation(call)


def _standing_reminder(call: Call, compaction: str) -> Added:
    """The same text for each request after a compaction, with a notice only the first time."""
    name = call.state_name(compaction)
    if (text := state.read(name)) is not None:
        return text, ""
    state.put(name, "")  # If this run hits the time limit, later requests must not wait as well.
    text, notice = _conversation(call).reminder()
    state.put(name, text)
    return text, notice


def _added_context(call: Call, text: str, notice: str) -> Reply:
    """The reply that Claude Code, Codex and Gemini CLI all take."""
    output = {"hookEventName": call.event, "additionalContext": text}
    return {"hookSpecificOutput": output, "systemMessage": notice} if text else None


def _plugin(call: Call) -> dict[str, object]:
    """Installed plug-ins are never updated, so no event may change its meaning."""
    if call.event == "before":
        return {"text": _conversation(call).steering()}
    if call.event == "replace":
        text, notice = _conversation(call).handoff()
    elif call.event == "amend":
        conversation = _conversation(call)
        text, notice = conversation.amendment() if conversation.is_first_to_ask() else NOTHING
    else:
        text, notice = _standing_reminder(call, call.field("compaction"))
    return {"text": text, "notice": notice}


def _openclaw(call: Call) -> Reply:
    """The record must stay where it was first sent, so `end`, where the history ended then, is kept."""
    reply = _plugin(call)
    if end := call.field("end"):
        name = call.state_name(f"end {call.field('compaction')}")
        reply["end"] = end if state.create(name, end) else state.read(name)
    return reply


def _claude_code(call: Call) -> Reply:
    """A mod amends or replaces its summary, and commands in its settings do the rest.

    Where mods do not load, SessionStart is the one event before the next request, and the summary is not yet
    in the log then. So that sends the full record. Either way the next prompt or tool call looks at the log,
    stores the report, and sends the record if nothing has.
    """
    if call.field("agent_id"):  # A subagent's events carry its parent's session and log.
        return None
    pending = call.state_name(_PENDING)
    if call.event in _LATER and (sent := state.take(pending)) is not None:
        return _added_context(call, *_looking_back(call, is_sent=bool(sent)))
    # After /compact the output would be shown to the user and to the model, so the mod steers that one.
    if call.event == "PreCompact" and call.field("trigger") != "manual":
        return _conversation(call).steering()
    if (call.event, call.field("source")) == ("SessionStart", "compact"):
        return _added_context(call, *_at_start(call))
    if call.event == "claim":  # The mod's first word, since SessionStart can come before its last.
        state.put(call.state_name(_CLAIMED), "")
        state.put(pending, "")
    if call.event not in ("before", "amend", "replace"):
        return None
    reply = _plugin(call)
    if call.event == "amend" or (call.event == "replace" and reply["text"]):
        state.put(pending, _SENT)
    return reply


def _at_start(call: Call) -> Added:
    pending = call.state_name(_PENDING)
    if state.take(call.state_name(_CLAIMED)) is not None:
        state.create(pending, "")
        return NOTHING
    state.put(pending, "")
    conversation = _conversation(call)
    if not conversation.is_first_to_ask():
        return NOTHING
    text, notice = conversation.reminder() if conversation.awaits_reminder() else conversation.amendment()
    if text:
        state.put(pending, _SENT)
    return text, notice


def _looking_back(call: Call, *, is_sent: bool) -> Added:
    conversation = _conversation(call)
    conversation.store_report()
    # Older versions do not log what a hook sent, and a compaction that was begun can have been cancelled.
    return conversation.reminder() if conversation.is_compacted and not is_sent else NOTHING


def _codex(call: Call) -> Reply:
    """Of its events only SessionStart can add to a compacted context; PostCompact fails if it tries."""
    if (call.event, call.field("source")) != ("SessionStart", "compact"):
        return None
    conversation = _conversation(call)
    return _added_context(call, *conversation.reminder()) if conversation.is_first_to_ask() else None


def _gemini_cli(call: Call) -> Reply:
    """No event follows a compaction, so each request is looked at for a summary.

    SessionStart does not fire then, PreCompress fires before every request and is not heard, and BeforeAgent
    misses the rest of the turn.
    """
    if call.event == "BeforeModel":
        return _before_request(call)
    if call.event == "BeforeAgent" and (pending := state.take(call.state_name(_PENDING))):
        notice, _, text = pending.partition("\n")
        return _added_context(call, text, notice)
    return None


def _before_request(call: Call) -> Reply:
    messages = call.payload["llm_request"]["messages"]
    end = next((i for i, message in enumerate(messages) if message["content"] == _ACKNOWLEDGEMENT), 0)
    if not end:
        return None
    *opening, summary = messages[:end]
    # What precedes the snapshot holds the date and the folder's files, which change.
    text, notice = _standing_reminder(call, summary["content"].rpartition("</session_context>")[2])
    if not text:
        return None
    if not _keeps_tool_calls(call.field("transcript_path")):
        if notice:
            state.put(call.state_name(_PENDING), f"{notice}\n{text}")
        return None
    # Turns left out of the reply stay as they are; those in it lose their thought signatures.
    request = {"messages": [*opening, summary | {"content": f"{summary['content']}\n\n{text}"}]}
    reply: dict[str, object] = {"hookSpecificOutput": {"hookEventName": call.event, "llm_request": request}}
    return reply | {"systemMessage": notice} if notice else reply


def _keeps_tool_calls(log: str) -> bool:
    """Older releases drop them from a request that a hook changed. `$patch` in the log tells a recent one."""
    with open(log, "rb") as lines:  # noqa: PTH123
        return any(line.startswith(b'{"$patch"') for line in lines)


ANSWERS = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini-cli": _gemini_cli,
    "openclaw": _openclaw,
    **dict.fromkeys(("hermes", "opencode", "pi"), _plugin),
}
