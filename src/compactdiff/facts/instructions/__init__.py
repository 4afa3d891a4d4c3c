"""Find the user's standing instructions, decisions and requests."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compactdiff.facts.instructions.find import find_instructions

__all__ = ["find_instructions"]


def __getattr__(name: str) -> Any:
    """The finder builds on the reading of a conversation, which needs this package's other modules first."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from compactdiff.facts.instructions.find import find_instructions

    return find_instructions
