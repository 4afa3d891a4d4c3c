"""What an audit found. Every output is drawn from a Report, and its fields are the JSON schema."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from compactdiff.context.fact import GONE, LIKELY, SURE, ContentType, FactKind, Grounds, InHand, Verdict
from compactdiff.context.message import Role, Voice
from compactdiff.context.session import CompactionKind, HiddenSummary

Status = Literal["kept", "shortened", "changed", "dropped", "added"]
Cause = Literal["never-shown", "dropped-by-summariser", "cleared-unread", "offloaded", "cut"]
Severity = Literal["error", "warning", "note"]


class WordChange(Struct, frozen=True):
    """A run of words that differs between the two versions of a message. Long runs are cut."""

    removed: str
    added: str


class MessageChange(Struct, frozen=True, kw_only=True):
    """What became of one message. `index` is its place before, `after_index` its place after."""

    index: int | None
    after_index: int | None
    role: Role
    voice: Voice
    status: Status
    preview: str
    tokens_before: int
    tokens_after: int
    words: tuple[WordChange, ...] = ()


class Place(Struct, frozen=True, kw_only=True):
    """Where in a session something was said. Turns count the user's messages, from 1."""

    turn: int | None = None
    line: int | None = None
    time: str | None = None


class Origin(Place, frozen=True, kw_only=True):
    """Where a fact was first said: a message on the before side of a compaction."""

    compaction: int | None = None
    message: int | None = None


class Repeat(Place, frozen=True, kw_only=True):
    """The user saying an instruction again."""

    text: str


class Step(Struct, frozen=True):
    """The verdict on a fact at one compaction."""

    compaction: int | None
    verdict: Verdict


class JudgedFact(Struct, frozen=True, kw_only=True):
    """A fact at one compaction. `message` is null once it is only carried from an earlier one.

    `lineage` holds each change of verdict up to here. `repeats` are the times that the user said it
    again after this compaction and before the next. `context` is what a short answer refers to.
    `grounds` say why an instruction is known to stand; with none, that is a guess, and `chance` is
    the ranker's. `weight` ranks the facts of one compaction, so it is less once a guess's loss is old news.
    """

    id: str
    kind: FactKind
    text: str
    role: Role
    message: int | None
    origin: Origin
    verdict: Verdict
    evidence: str | None
    method: str
    reason: str | None = None
    context: str | None = None
    cause: Cause | None = None
    newly_lost: bool = False
    superseded_later: bool = False
    weight: float = 0.5
    action: Literal["edited", "read"] | None = None
    content_type: ContentType = "conversation"
    lineage: tuple[Step, ...] = ()
    repeats: tuple[Repeat, ...] = ()
    grounds: Grounds | None = None
    chance: float | None = None
    in_hand: InHand | None = None

    @property
    def is_instruction(self) -> bool:
        """Whether the user set it: by saying it, in the system prompt, or by protecting it."""
        return self.kind in ("rule", "protected") or (self.kind == "decision" and self.role == "user")

    @property
    def stands(self) -> bool:
        """Whether it is known to be in force. A report that was stored without grounds goes by weight."""
        return self.grounds is not None or (
            self.is_instruction and self.chance is None and self.weight >= SURE
        )

    @property
    def is_clear_instruction(self) -> bool:
        """Whether it is known to stand, or at least likely to."""
        return self.is_instruction and (self.grounds is not None or (self.chance or self.weight) >= LIKELY)

    @property
    def is_gone(self) -> bool:
        return self.verdict in GONE


class Finding(Struct, frozen=True, kw_only=True):
    """Something to act on. `fact` is the id of the fact that it is about; `tokens` is what it cost."""

    code: str
    severity: Severity
    text: str
    quote: str | None = None
    remedy: str
    fact: str | None = None
    cause: Cause | None = None
    tokens: int | None = None


class ContentLoss(Struct, frozen=True, kw_only=True):
    """The loss in one content type: estimated tokens that left, and facts of any kind newly lost."""

    content_type: ContentType
    tokens: int
    tokens_dropped: int
    facts_decided: int
    facts_lost: int


class StateChange(Struct, frozen=True, kw_only=True):
    """A difference in the agent's internal state. `path` is a JSON Pointer; values are JSON text."""

    path: str
    status: Literal["changed", "dropped", "added"]
    before: str | None = None
    after: str | None = None


class MessageText(Place, frozen=True, kw_only=True):
    """A whole message, with a line for each tool call."""

    role: Role
    voice: Voice
    text: str
    tokens: int


class Contexts(Struct, frozen=True, kw_only=True):
    """The messages on either side of a compaction, and the conversation that went on from there."""

    before: tuple[MessageText, ...]
    after: tuple[MessageText, ...]
    following: tuple[MessageText, ...] = ()


class CompactionReport(Struct, frozen=True, kw_only=True):
    """One compaction. `index` counts from 1 and is null for a prune.

    `tokens_before`, `tokens_after` and `ratio` all come from `tokens_source`: the provider's usage, or
    an estimate that counts the logged text with o200k_base. `contexts` is absent unless it was asked for.
    `lost_turns` are the first and last of each run of the user's turns whose words have left the context.
    `reader` names the model judge that read the conversation, if one did.
    """

    index: int | None
    kind: CompactionKind
    time: str | None
    trigger: str | None
    line: int | None
    tokens_before: int
    tokens_after: int
    tokens_source: Literal["provider", "estimate"]
    provider_tokens_before: int | None
    provider_tokens_after: int | None
    ratio: float | None
    loss_rate: float | None
    loss_by_content_type: tuple[ContentLoss, ...]
    summary: str | None
    hidden_summary: HiddenSummary | None
    messages: tuple[MessageChange, ...]
    facts: tuple[JudgedFact, ...]
    findings: tuple[Finding, ...]
    state: tuple[StateChange, ...]
    limits: tuple[str, ...]
    contexts: Contexts | UnsetType = UNSET
    lost_turns: tuple[tuple[int, int], ...] = ()
    reader: str | None = None


class Report(Struct, frozen=True, kw_only=True):
    """All compactions of a session, with their facts and findings."""

    schema: Literal[1] = 1
    session: str
    format: str
    path: str | None
    title: str | None
    model: str | None
    compactions: tuple[CompactionReport, ...]
    limits: tuple[str, ...]
    warnings: tuple[str, ...]
    chosen_from: int | UnsetType = UNSET
    """How many compactions the session has, where the report holds only one that was asked for."""

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON values."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])
