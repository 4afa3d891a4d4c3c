"""Claude Code. A mod amends or replaces its summary, and commands in its settings do the rest.

Where mods do not load, SessionStart is the one event before the next request, and the summary is not yet in
the log then. So that sends the full record. Either way the next prompt or tool call looks at the log, stores
the report, and sends the record if nothing has.
"""

from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.agents.base import (
    NOTHING,
    Added,
    Agent,
    Call,
    Reply,
    added_context,
    answer_plugin,
    place,
)

_LATER = ("UserPromptSubmit", "PostToolUse")
_PENDING, _CLAIMED, _SENT = "pending", "claimed", "sent"
_MOD = "skills/compactdiff"


class ClaudeCode(Agent):
    project_folder = ".claude"
    # The command's path is of no use to others who clone the project.
    project_settings = "settings.local.json"
    files = {
        f"{_MOD}/hooks/mod.js": ("claude.js",),
        f"{_MOD}/hooks/hooks.json": ("claude.hooks.json",),
        f"{_MOD}/.claude-plugin/plugin.json": ("claude.plugin.json",),
        f"{_MOD}/.gitignore": ("claude.gitignore",),
    }
    events = {"PreCompact": None, "SessionStart": "compact", **dict.fromkeys(_LATER)}
    most_added = most_steering = 10_000

    def folder(self) -> str:
        return place("CLAUDE_CONFIG_DIR", "~/.claude")

    def on_windows(self, words: list[str]) -> dict[str, object]:
        return {"command": words[0], "args": words[1:]}

    def respond(self, call: Call) -> Reply:
        if call.field("agent_id"):  # A subagent's events carry its parent's session and log.
            return None
        pending = call.state_name(_PENDING)
        if call.event in _LATER and (sent := state.take(pending)) is not None:
            return added_context(call, *_looking_back(call, is_sent=bool(sent)))
        # After /compact the output would be shown to the user and to the model, so the mod steers that one.
        if call.event == "PreCompact" and call.field("trigger") != "manual":
            return call.conversation().steering()
        if (call.event, call.field("source")) == ("SessionStart", "compact"):
            return added_context(call, *_at_start(call))
        if call.event == "claim":  # The mod's first word, since SessionStart can come before its last.
            state.put(call.state_name(_CLAIMED), "")
            state.put(pending, "")
        if call.event not in ("before", "amend", "replace"):
            return None
        reply = answer_plugin(call)
        if call.event == "amend" or (call.event == "replace" and reply["text"]):
            state.put(pending, _SENT)
        return reply


def _at_start(call: Call) -> Added:
    pending = call.state_name(_PENDING)
    if state.take(call.state_name(_CLAIMED)) is not None:
        state.create(pending, "")
        return NOTHING
    state.put(pending, "")
    conversation = call.conversation()
    if not conversation.is_first_to_ask():
        return NOTHING
    text, notice = conversation.reminder() if conversation.awaits_reminder() else conversation.amendment()
    if text:
        state.put(pending, _SENT)
    return text, notice


def _looking_back(call: Call, *, is_sent: bool) -> Added:
    conversation = call.conversation()
    conversation.store_report()
    # Older versions do not log what a hook sent, and a compaction that was begun can have been cancelled.
    return conversation.reminder() if conversation.is_compacted and not is_sent else NOTHING


AGENT = ClaudeCode()
