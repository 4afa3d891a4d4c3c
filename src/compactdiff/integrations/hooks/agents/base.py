"""An agent's hook: a command in its settings, plug-in files that run that command, or both."""

import os

from compactdiff.integrations.hooks import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, ClassVar

    from compactdiff.integrations.hooks.reminders import Conversation

TIME_LIMIT = 20
"""The seconds after which a hook gives up. The agent is told to wait a little longer."""
MODES = ("amend", "replace")

Reply = dict[str, object] | str | None
Added = tuple[str, str]
"""A text for the model, and one line for the user."""
NOTHING = ("", "")


class Call:
    """One run of a hook."""

    def __init__(self, agent: str, payload: object) -> None:
        if not isinstance(payload, dict):
            raise ValueError("the event is not a JSON object")
        self.agent = agent
        self.payload: dict[str, Any] = payload
        self.event = self.field("hook_event_name")
        self.afterwards: Callable[[], None] | None = None
        """Work that may be cut short, since the reply is out."""

    def field(self, name: str) -> str:
        value = self.payload.get(name)
        return value if isinstance(value, str) else ""

    def state_name(self, topic: str) -> str:
        return state.name_for(self.agent, self.field("session_id") or self.field("transcript_path"), topic)

    def conversation(self) -> "Conversation":
        from compactdiff.integrations.hooks.reminders import Conversation

        return Conversation(self)

    def standing_reminder(self, compaction: str) -> Added:
        """The same text for each request after a compaction, with a notice only the first time."""
        name = self.state_name(compaction)
        if (text := state.read(name)) is not None:
            return text, ""
        state.put(name, "")  # If this run hits the time limit, later requests must not wait as well.
        text, notice = self.conversation().reminder()
        state.put(name, text)
        return text, notice


class Consent:
    """A step that the agent leaves to the user. It has been taken if the pattern `sign` is in `file`."""

    def __init__(self, step: str, file: str, sign: str, undoing: str = "", mode: str = "") -> None:
        self.step, self.file, self.sign, self.undoing, self.mode = step, file, sign, undoing, mode


class Agent:
    project_folder = ""
    """Its folder in a project, if it looks for hooks there."""
    files: "ClassVar[Mapping[str, tuple[str, ...]]]" = {}
    """For each path of a plug-in in its folder, the shims that are joined to make it."""
    events: "ClassVar[Mapping[str, str | None]]" = {}
    """Those that run the command from its settings, each with its matcher."""
    settings = project_settings = "settings.json"
    timeout = TIME_LIMIT + 10
    consents: tuple[Consent, ...] = ()
    most_added: int | None = None
    most_steering: int | None = None
    most_handoff: int | None = None
    """The bytes of each text that it passes on uncut."""

    def folder(self) -> str:
        """Its folder for all of the user's projects."""
        raise NotImplementedError

    def on_windows(self, words: list[str]) -> dict[str, object]:
        """The fields of a handler in its settings that run this command there."""
        raise NotImplementedError

    def can_skip(self, event: bytes) -> bool:
        """Whether there is plainly nothing to do, so that the event need not be parsed."""
        return False

    def respond(self, call: Call) -> Reply:
        return answer_plugin(call)


def answer_plugin(call: Call) -> dict[str, object]:
    """Installed plug-ins are never updated, so no event may change its meaning."""
    if call.event == "before":
        return {"text": call.conversation().steering()}
    if call.event == "replace":
        text, notice = call.conversation().handoff()
    elif call.event == "amend":
        conversation = call.conversation()
        text, notice = conversation.amendment() if conversation.is_first_to_ask() else NOTHING
    else:
        text, notice = call.standing_reminder(call.field("compaction"))
    return {"text": text, "notice": notice}


def added_context(call: Call, text: str, notice: str) -> Reply:
    """The reply that Claude Code, Codex and Gemini CLI all take."""
    output = {"hookEventName": call.event, "additionalContext": text}
    return {"hookSpecificOutput": output, "systemMessage": notice} if text else None


def place(variable: str, default: str, *below: str) -> str:
    return os.path.join(os.path.expanduser(os.environ.get(variable) or default), *below)  # noqa: PTH111, PTH118
