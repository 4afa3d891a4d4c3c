"""A conversation and its compactions, as a reader found them."""

from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from compactdiff.context.message import Message

CompactionKind = Literal["summary", "trim", "clear", "prune"]
HiddenSummary = Literal["encrypted", "missing"]


class Compaction(Struct, frozen=True, eq=False, kw_only=True):
    """The context just before a compaction, and what the model was sent in its place."""

    before: tuple[Message, ...]
    after: tuple[Message, ...]
    following: tuple[Message, ...] = ()
    """The conversation that went on from `after`, up to the next compaction or the end."""
    kind: CompactionKind | None = None
    """None where only the two sides can tell. The audit then finds the summary in `after` itself,
    and treats what follows the kept tail as new conversation."""
    hidden_summary: HiddenSummary | None = None
    """Set when a summary was sent but cannot be read here, so that nothing can be called lost."""
    time: str | None = None
    """ISO 8601, in UTC."""
    trigger: str | None = None
    """"auto", "manual" or "overflow", where the log says."""
    line: int | None = None
    provider_tokens_before: int | None = None
    provider_tokens_after: int | None = None
    """The provider's size of the whole prompt, cached tokens included, on either side."""
    summarizer_result_limit: int | None = None
    """How many characters of each tool result this agent shows its summariser, if it cuts them."""
    summarizer_input: str | None = None
    """All the text that the summariser was sent, where that was recorded; empty if it was not called."""
    state_before: Any = None
    state_after: Any = None
    """The agent's internal state as JSON values, if the input has it."""
    limits: tuple[str, ...] = ()
    """What the log cannot show about this compaction, a sentence each."""


class Session(Struct, frozen=True, eq=False, kw_only=True):
    """One conversation. Its compactions are in order, prunes included."""

    id: str
    format: str
    compactions: tuple[Compaction, ...] = ()
    messages: tuple[Message, ...] = ()
    """The context at the end of the log."""
    path: str | None = None
    cwd: str | None = None
    """The folder in which the agent ran."""
    title: str | None = None
    model: str | None = None
    updated: str | None = None
    """The time of the last record: ISO 8601, in UTC."""
    parent: str | None = None
    """For a subagent, the id of the session that started it."""
    limits: tuple[str, ...] = ()
    """What this kind of log cannot show, a sentence each."""
    warnings: tuple[str, ...] = ()
    """What was skipped while reading, with line numbers."""


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
