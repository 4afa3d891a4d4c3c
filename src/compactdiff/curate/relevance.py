"""How well each of many short texts answers a query."""

from collections.abc import Iterable

from compactdiff.text.ranking import rank

MATCH = 0.75
"""From this share of the best score, a text counts as a match."""


def relevance(query: str, texts: Iterable[str]) -> list[float]:
    """Each text's score, as a share of the best."""
    texts = list(texts)
    scores = {hit.index: hit.score for hit in rank(query, texts)}
    best = max(scores.values(), default=0) or 1
    return [scores.get(index, 0) / best for index in range(len(texts))]
