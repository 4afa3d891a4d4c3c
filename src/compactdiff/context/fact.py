"""Something worth remembering, and the verdict on whether it crossed a compaction."""

from typing import Literal

from msgspec import Struct

from compactdiff.context.message import Role

FactKind = Literal[
    "rule", "request", "decision", "todo", "error", "file", "name", "value", "entity", "protected"
]
Verdict = Literal["kept", "reworded", "altered", "lost", "superseded", "unknown"]
ContentType = Literal["conversation", "technical document", "finance", "legal", "code", "tool output"]
# Why an instruction is known to stand, where that is more than a guess.
# declared:     protected, pinned, or in the system prompt
# unmistakable: worded to last, as "never" and "from now on" are
# firm:         worded as an order or a ban, and ranked high
# repeated:     the user has had to say it more than once
# read:         a model read the conversation, and found it in force
Grounds = Literal["declared", "unmistakable", "firm", "repeated", "read"]
InHand = Literal["request", "job", "branch", "ticket"]

LOSS_RATE_KINDS: frozenset[FactKind] = frozenset({"rule", "decision", "todo", "protected"})
SURVIVED: frozenset[Verdict] = frozenset({"kept", "reworded"})
GONE: frozenset[Verdict] = frozenset({"lost", "altered"})
LIKELY = 0.5
SURE = 0.7
"""From these weights, a sentence is likely to stand, and was clearly meant to."""


class Fact(Struct, frozen=True, kw_only=True):
    """A fact and where it came from. Positions are indices in the messages that were searched."""

    kind: FactKind
    text: str
    """The exact words of the source, a sentence or less."""
    role: Role
    """Who said it. Words typed into a tool refusal are the user's."""
    message: int
    """Where it was first said."""
    weight: float = 0.5
    """How much losing it would matter, from 0 to 1. Ranks facts of one kind."""
    context: str = ""
    """Nearby words that say what it is about, such as the question that a short answer replies to."""
    grounds: Grounds | None = None
    in_hand: InHand | None = None
    """What it is of the work under way at a compaction."""
    action: Literal["edited", "read"] | None = None
    """For a file, the most that the agent did with it."""
    repeats: tuple[int, ...] = ()
    """Later messages that say it again: for an instruction, only the user's."""
    superseded_at: int | None = None
    """The message that withdrew, replaced or finished it."""


class Judgement(Struct, frozen=True):
    """A verdict with its grounds."""

    verdict: Verdict
    method: str
    """What decided it, such as "alignment" or "lexical"."""
    evidence: str | None = None
    """The exact words of the context that the verdict rests on."""
    reason: str | None = None
    """A few words for a reader, such as "35 became 30"."""
