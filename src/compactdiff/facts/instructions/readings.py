"""Read the statements of a message in the light of the lines around them."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from compactdiff.facts.instructions.classifier import Label
from compactdiff.facts.instructions.clauses import length
from compactdiff.facts.instructions.statements import Statement, read_statements
from compactdiff.facts.instructions.voice import Line
from compactdiff.text.sentences import sentences

_LIST_ITEM = re.compile(r"\s*(?:[-*+•]\s|\(?\d{1,2}[.)、）])")
_LEAD_IN_SHARE = 0.9
_LONGEST_TITLE = 40
_MOSTLY = 0.5


class Reading(Struct, frozen=True):
    """A statement in its place in a message."""

    statement: Statement
    line: Line
    lead_in: str
    """The words that introduce the list it stands in, if any."""


def read_lines(lines: Iterable[Line]) -> Iterator[Reading]:
    """Each line's statements. The items of a list lean towards what its lead-in announces."""
    lead_in = None
    for line in lines:
        statements = [part for sentence in sentences(line.text) for part in read_statements(sentence)]
        if lead_in and _LIST_ITEM.match(line.text):
            yield from (Reading(_announced(item, lead_in), line, lead_in.text) for item in statements)
            continue
        is_heading = line.text.startswith("#")
        introduces = is_heading or line.text.rstrip("*").endswith((":", "："))
        lead_in = statements[-1] if statements and introduces else None
        # "Ground rules:" announces rules, and is none.
        if lead_in and (is_heading or _is_title(lead_in)):
            statements.pop()
        yield from (Reading(statement, line, "") for statement in statements)


def without_pasted(readings: Iterable[Reading]) -> Iterator[Reading]:
    """A paragraph that mostly reads as a review comment or a notice is another's throughout."""
    for _, group in groupby(readings, lambda reading: reading.line.paragraph):
        paragraph = list(group)
        pasted = sum(reading.statement.chances["pasted"] for reading in paragraph)
        if pasted < _MOSTLY * len(paragraph):
            yield from paragraph


def _is_title(lead_in: Statement) -> bool:
    return (lead_in.is_binding or _announces(lead_in)) and length(lead_in.text) <= _LONGEST_TITLE


def _announces(lead_in: Statement) -> bool:
    return lead_in.binds >= _MOSTLY


def _announced(item: Statement, lead_in: Statement) -> Statement:
    label: Label = "rule" if lead_in.chances["rule"] >= lead_in.chances["decision"] else "decision"
    return item.leaning(label, _LEAD_IN_SHARE * lead_in.binds) if _announces(lead_in) else item
