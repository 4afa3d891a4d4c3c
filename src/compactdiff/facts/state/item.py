"""One thing that is true of the work at the end of a conversation."""

from typing import Literal

from msgspec import Struct

ItemKind = Literal[
    "doing",
    "todo",
    "finished",
    "job",
    "error",
    "check",
    "tried",
    "branch",
    "commit",
    "ticket",
    "write",
    "skill",
    "filed",
]


class Item(Struct, frozen=True):
    kind: ItemKind
    message: int
    """The latest message that shows it."""
    text: str = ""
    """Exact words: a to-do, the outcome of a call, a commit's subject."""
    source: str = ""
    """What it is known by: a call, a job's id, a branch, a hash. A later item with the same replaces it."""
    weight: float = 0.5
