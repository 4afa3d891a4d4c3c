"""What every filter is asked, and what it answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from compactdiff.text.ranking import rank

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


# How well each of many short texts answers a query.

MATCH = 0.75
"""From this share of the best score, a text counts as a match."""


def relevance(query: str, texts: Iterable[str]) -> list[float]:
    """Each text's score, as a share of the best."""
    texts = list(texts)
    scores = {hit.index: hit.score for hit in rank(query, texts)}
    best = max(scores.values(), default=0) or 1
    return [scores.get(index, 0) / best for index in range(len(texts))]
