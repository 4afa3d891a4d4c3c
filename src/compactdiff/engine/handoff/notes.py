"""What a handoff is made of."""

from typing import Literal, get_args

from msgspec import Struct

from compactdiff.context.fact import ContentType

Section = Literal["constraints", "standing", "story", "progress", "state", "next", "references"]
_Constraint = Literal["pinned", "protected", "preferred", "system", "rule", "filed"]
_Standing = Literal["standing"]
_User = Literal["said", "answered", "interrupted", "choice"]
_Story = Literal[_User, "answer", "progress", "asked", "summary", "injected"]
_Progress = Literal["doing", "job", "skill", "question"]
_Repository = Literal["branch", "ticket", "commit"]
_Files = Literal["edited", "in hand"]
_State = Literal[_Repository, _Files, "write", "error", "check", "tried", "finished", "decision"]
_Next = Literal["todo"]
_Reference = Literal["source", "excerpt", "name"]
NoteKind = Literal[_Constraint, _Standing, _Story, _Progress, _State, _Next, _Reference]

SECTIONS: dict[Section, tuple[NoteKind, ...]] = {
    "constraints": get_args(_Constraint),
    "standing": get_args(_Standing),
    "story": get_args(_Story),
    "progress": get_args(_Progress),
    "state": get_args(_State),
    "next": get_args(_Next),
    "references": get_args(_Reference),
}
"""The kinds of each section, in the order in which they are written."""
USER_KINDS: frozenset[NoteKind] = frozenset(get_args(_User))
FILE_LISTS: tuple[NoteKind, ...] = get_args(_Files)
"""The notes of such a kind are written as one entry."""


class Note(Struct, frozen=True, kw_only=True, eq=False):
    """A piece of the originals, in their exact words, that may go into the handoff."""

    kind: NoteKind
    text: str
    value: float = 1
    """A factor on what its words are worth. Notes compete on worth per token."""
    turn: int = 0
    date: str = ""
    """The day on which it was said, where the conversation tells it."""
    source: str = ""
    """The file, call or id that it belongs to; for a statement in force, the question that it answered."""
    order: tuple[int, int] = (0, 0)
    """Its entry, and its place among that entry's pieces. Pieces that follow each other are rejoined."""
    is_cut_short: bool = False
    """More pieces of its text follow."""
    content_type: ContentType = "conversation"
    covers: frozenset[str] = frozenset()
    """The terms, names or lines in it, which are worth less a second time."""
    needs: tuple["Note", ...] = ()
    """What it would mislead without: the question that a "yes" answers, or the words that correct it."""


class Handoff(Struct, frozen=True, kw_only=True):
    """The notes that stand in for the first `messages` messages and `turns` turns of a conversation."""

    messages: int = 0
    turns: int = 0
    notes: tuple[Note, ...] = ()
    narrative: str = ""
    """What a model wrote. It is never quoted as anyone's words."""
    folder: str = ""
    """The folder that most paths start with, which is written only once."""
