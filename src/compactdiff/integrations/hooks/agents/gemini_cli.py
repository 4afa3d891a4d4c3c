"""Gemini CLI. No event follows a compaction, so each request is looked at for a summary.

SessionStart does not fire then, PreCompress fires before every request and is not heard, and BeforeAgent
misses the rest of the turn.
"""

from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.agents.base import Agent, Call, Reply, added_context, place

# Repeated from the log reader, which is too slow to import here.
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"


class GeminiCli(Agent):
    project_folder = ".gemini"
    events = {"BeforeModel": None, "BeforeAgent": None}
    timeout = Agent.timeout * 1000

    def folder(self) -> str:
        return place("GEMINI_CLI_HOME", "~", ".gemini")

    def on_windows(self, words: list[str]) -> dict[str, object]:
        """It runs PowerShell, for which a curly quotation mark ends a string too."""
        python = "".join(character * (1 + (character in "'‘’‚‛")) for character in words[0])
        return {"command": f"try {{ & '{python}' {' '.join(words[1:])} }} catch {{}}; exit 0"}

    def can_skip(self, event: bytes) -> bool:
        return _ACKNOWLEDGEMENT.encode() not in event and b'"BeforeAgent"' not in event

    def respond(self, call: Call) -> Reply:
        if call.event == "BeforeModel":
            return _before_request(call)
        if call.event == "BeforeAgent" and (pending := state.take(call.state_name("pending"))):
            notice, _, text = pending.partition("\n")
            return added_context(call, text, notice)
        return None


def _before_request(call: Call) -> Reply:
    messages = call.payload["llm_request"]["messages"]
    end = next((i for i, message in enumerate(messages) if message["content"] == _ACKNOWLEDGEMENT), 0)
    if not end:
        return None
    *opening, summary = messages[:end]
    # What precedes the snapshot holds the date and the folder's files, which change.
    text, notice = call.standing_reminder(summary["content"].rpartition("</session_context>")[2])
    if not text:
        return None
    if not _keeps_tool_calls(call.field("transcript_path")):
        if notice:
            state.put(call.state_name("pending"), f"{notice}\n{text}")
        return None
    # Turns left out of the reply stay as they are; those in it lose their thought signatures.
    request = {"messages": [*opening, summary | {"content": f"{summary['content']}\n\n{text}"}]}
    reply: dict[str, object] = {"hookSpecificOutput": {"hookEventName": call.event, "llm_request": request}}
    return reply | {"systemMessage": notice} if notice else reply


def _keeps_tool_calls(log: str) -> bool:
    """Older releases drop them from a request that a hook changed. `$patch` in the log tells a recent one."""
    with open(log, "rb") as lines:  # noqa: PTH123
        return any(line.startswith(b'{"$patch"') for line in lines)


AGENT = GeminiCli()
