"""Cut what somebody wrote into statements, each with the setting in which it stands."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from compactdiff.facts.instructions.ranker import size_of
from compactdiff.facts.instructions.voice import Line
from compactdiff.text.sentences import LIST_ITEM, clause_spans, length, sentences

RUN_ON = 250
_LONGEST = 1_000

Span = tuple[int, int]


class Statement(NamedTuple):
    text: str
    """A sentence, or some of its clauses."""
    line: Line
    lead_in: str
    """The words that introduce the list it stands in, if any."""
    setting: tuple[str, ...]


def statements(
    message: str, lines: Sequence[Line], apart: Callable[[list[str]], list[bool]] | None = None
) -> list[Statement]:
    """A sentence stays whole, as a rule's reason and scope help to judge it, unless it runs on.

    It is also cut round those of its clauses that `apart` picks.
    """
    found: list[Statement] = []
    lead_in, size = "", size_of(message)
    for line in lines:
        said = [part for sentence in sentences(line.text) for part in _parts(sentence[:_LONGEST], apart)]
        is_item = LIST_ITEM.match(line.text) is not None
        setting = (size, *["item"] * is_item, *["plan"] * line.in_plan)
        if not line.text.startswith("#"):
            found += (Statement(text, line, lead_in if is_item else "", setting) for text in said)
        if not is_item:
            introduces = line.text.startswith("#") or line.text.rstrip("*").endswith((":", "："))
            lead_in = said[-1] if said and introduces else ""
    for at, place in ((0, "first"), (-1, "last")) if len(found) > 1 else ():
        found[at] = found[at]._replace(setting=(*found[at].setting, place))
    return found


def _parts(sentence: str, apart: Callable[[list[str]], list[bool]] | None) -> Iterator[str]:
    clauses = list(clause_spans(sentence))
    picked = apart([sentence[start:end] for start, end in clauses]) if apart and len(clauses) > 1 else []
    for _, run in groupby(clauses, dict(zip(clauses, picked, strict=False)).get):
        yield from (sentence[start:end] for start, end in _packed(sentence, list(run)))


def _packed(sentence: str, clauses: list[Span]) -> Iterator[Span]:
    """Join neighbouring clauses, as far as they stay short of a run-on."""
    start, end = clauses[0]
    for next_start, next_end in clauses[1:]:
        if length(sentence[start:next_end]) > RUN_ON:
            yield start, end
            start = next_start
        end = next_end
    yield start, end
