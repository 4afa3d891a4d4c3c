"""One message of a context, in the same shape whichever provider or agent it came from."""

from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct

Role = Literal["system", "user", "assistant", "tool"]

# own:      the role's own words
# summary:  stands in for dropped messages, whatever its role
# injected: added by the agent program (reminders, command output, a scripted "continue")
# reloaded: put back by the agent after every compaction (CLAUDE.md, AGENTS.md), so never lost
Voice = Literal["own", "summary", "injected", "reloaded"]


# Neither calls nor messages are ever part of a cycle, and a log has so many that tracking them shows.
class ToolCall(Struct, frozen=True, gc=False):
    """A request from the model to run a tool."""

    id: str
    name: str
    arguments: str
    """JSON text as a rule; free text for tools that take it, such as a patch."""


class Attachment(Struct, frozen=True):
    """Content that is sent along with a message's text but is not judged as text."""

    kind: Literal["image", "document", "audio", "reasoning", "encrypted", "other"]
    label: str = ""
    """A media type, file name or block type."""


class Message(Struct, frozen=True, eq=False, gc=False):
    """A message in the OpenAI chat shape: each tool result is a message of its own.

    Messages compare by identity, because saying "yes" twice gives two messages. A reader puts the
    same object in every context that holds that message.
    """

    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """The call that a tool result answers."""
    is_error: bool = False
    voice: Voice = "own"
    typed: str | None = None
    """What the user typed, when it is only part of `text`: beside a reminder, or in a tool refusal."""
    attachments: tuple[Attachment, ...] = ()
    time: str | None = None
    """ISO 8601, in UTC."""
    line: int | None = None
    """Where the log records it, from 1."""
    raw: Any = None
    """Whatever its provider format needs to write it back without loss."""
    ties: tuple[str, ...] = ()
    """Messages that share one of these ids stay or go together, such as a program and its calls."""
    running: tuple[str, ...] = ()
    """The calls that stay open after it. Their results may come any number of steps later."""

    @property
    def user_words(self) -> str:
        """The text that speaks with the user's voice; empty if there is none."""
        if self.typed is not None:
            return self.typed
        return self.text if self.role == "user" and self.voice == "own" else ""

    @property
    def is_opaque(self) -> bool:
        """Whether it holds nothing but blocks that we do not read, such as a server's own tool traffic."""
        if self.text or self.calls or not self.attachments:
            return False
        return all(attachment.kind == "other" for attachment in self.attachments)

    @property
    def full_text(self) -> str:
        """The text, then a line for each tool call."""
        if not self.calls:
            return self.text
        return "\n".join(filter(None, [self.text, *(f"{c.name}({c.arguments})" for c in self.calls)]))


_ID_BYTES = 6  # Two of 200,000 messages share an id once in 14,000 conversations, and both are kept.
ID_PATTERN = f"m[0-9a-f]{{{2 * _ID_BYTES}}}"


def original_id(message: Message) -> str:
    """The id that a message has or would have in any store. Markers hold it, so it must never change."""
    digest = blake2b(digest_size=_ID_BYTES)
    calls = (part for call in message.calls for part in (call.id, call.name, call.arguments))
    for part in (message.role, message.text, message.call_id or "", *calls):
        # UTF-8 never holds this byte, so parts cannot run together.
        digest.update(part.encode(errors="surrogatepass") + b"\xff")
    return f"m{digest.hexdigest()}"
