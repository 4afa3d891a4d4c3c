"""What every filter is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

HtmlMode = Literal["text", "links", "tree"]


@dataclass(frozen=True)
class Request:
    name: str
    budget: int | None = None
    query: str | None = None
    fields: Sequence[str] = ()
    html: HtmlMode = "text"
    outline: bool = False
    safe: bool = False
    warnings: dict[str, str] = field(default_factory=dict)
    """A filter adds to them, as a reader does to its file's."""


class Filtered(NamedTuple):
    text: str
    left_out: tuple[str, ...] = ()
    ranks: Sequence[float] = ()
    """Which lines to keep first if the text is over budget, where the filter knows."""
