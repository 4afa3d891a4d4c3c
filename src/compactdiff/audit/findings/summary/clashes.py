"""Sentences of a summary that contradict a message that was kept."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from compactdiff.audit.findings.summary.layout import Layout, Sentence
from compactdiff.audit.findings.summary.topics import topic
from compactdiff.context.message import Message
from compactdiff.facts.mentions import own_words, prose_lines
from compactdiff.facts.wording.changes import changes
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import Mention, Statement
from compactdiff.facts.wording.terms import LIGHT_WEIGHT
from compactdiff.text.sentences import sentences

_LATEST_SENTENCES = 60
_LONGEST_SENTENCE = 240
_LONGEST_MESSAGE = 2_000
_SAME_SUBJECT = 0.65


class Clash(NamedTuple):
    sentence: Sentence
    kept: str


def find_clashes(layout: Layout, kept: Sequence[Message]) -> Iterator[Clash]:
    """The latest kept sentence on a subject is the one that counts."""
    stated = (s for s in layout.sentences if kept and not (s.line.is_heading or s.is_quoted))
    candidates = [s for s in stated if len(s.text) <= _LONGEST_SENTENCE]
    lowered = [sentence.text.lower() for sentence in candidates]
    whole, compared = "\n".join(lowered), set()
    for text, by_user in islice(_latest_first(kept), _LATEST_SENTENCES):
        for index in topic(text).nearest(lowered, 1):
            if index in compared or topic(text).share_in(topic(candidates[index].text)) < 0.4:
                continue
            compared.add(index)
            overlap = Overlap(Statement(text), Statement(candidates[index].text))
            if _differs_in_value(overlap, whole) or (by_user and _differs_in_polarity(overlap)):
                yield Clash(candidates[index], text)


def _latest_first(kept: Sequence[Message]) -> Iterator[tuple[str, bool]]:
    for _, role, words in reversed(list(own_words(kept))):
        for text in reversed(sentences("\n".join(prose_lines(words[-_LONGEST_MESSAGE:])))):
            if len(text) <= _LONGEST_SENTENCE and not text.endswith(("?", "？", ":", "：")):
                yield text, role == "user"


def _differs_in_value(overlap: Overlap, summary: str) -> bool:
    """Both say the same but for one number or name, and the summary does not know the kept one."""
    new = [m for m in overlap.missing if _is_value(m) and m.polarity == "affirmed"]
    old = [m for m in overlap.found.mentions if _is_value(m) and m.polarity == "affirmed"]
    denied = [pair.found for pair in overlap.pairs if pair.said.polarity == "denied"]
    old = [m for m in old if m in overlap.added or m in denied]
    if len(new) != 1 or new[0].term.text.lower() in summary or not any(_is_alike(new[0], m) for m in old):
        return False
    if _openings(overlap).isdisjoint(m for pair in overlap.pairs for m in (pair.said, pair.found)):
        return False
    subject = sum(pair.said.weight for pair in overlap.pairs if not _is_value(pair.said))
    rests = [
        sum(m.weight for m in side.mentions if not _is_value(m)) for side in (overlap.said, overlap.found)
    ]
    # Many files are "updated" and many functions "added": a name needs more to pin its role down.
    least = max(1, 0.4 * max(rests)) if new[0].term.quantity else max(2, 0.6 * max(rests))
    return subject >= max(least, _SAME_SUBJECT * min(rests))


def _openings(overlap: Overlap) -> set[Mention | None]:
    """The first telling word of each side. Where neither is shared, they speak of different things."""
    sides = overlap.said, overlap.found
    return {next((m for m in side.mentions if m.weight > LIGHT_WEIGHT), None) for side in sides}


def _differs_in_polarity(overlap: Overlap) -> bool:
    if overlap.found.mood == "report" or overlap.shared < 2:
        return False
    is_same_subject = overlap.coverage >= _SAME_SUBJECT and overlap.shared >= 0.6 * overlap.found.weight
    is_rule = "directive" in (overlap.said.mood, overlap.found.mood)
    return is_same_subject and is_rule and any(c.aspect == "polarity" and c.sure for c in changes(overlap))


def _is_value(mention: Mention) -> bool:
    return mention.term.role != "word" and mention.term.weight > 1


def _is_alike(one: Mention, other: Mention) -> bool:
    a, b = one.term.quantity, other.term.quantity
    return a.dimension == b.dimension if a and b else not a and not b
