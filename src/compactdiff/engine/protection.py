"""Find the passages that the user has protected: by a term, a pattern or a <retain> tag."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from compactdiff.config.patterns import matches
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.facts.tools import results_of
from compactdiff.text.cues import DEFINES
from compactdiff.text.sentences import sentence_spans

_OPENING_TAG = re.compile(r"""<retain(?:\s+level\s*=\s*["'“”]?(high|normal)["'“”]?)?\s*>""", re.IGNORECASE)
_CLOSING_TAG = re.compile("</retain>", re.IGNORECASE)
_TAG = re.compile(f"{_OPENING_TAG.pattern}|{_CLOSING_TAG.pattern}", re.IGNORECASE)
_LONGEST_DISCLOSURE = 2000
_AROUND_A_TERM = 200
_MESSAGE = attrgetter("message")


class Passage(NamedTuple):
    """`high` is kept word for word or the compaction fails; `normal` is ranked first."""

    message: int
    text: str
    level: Literal["high", "normal"]


def protected_passages(messages: Sequence[Message], settings: Settings, held: str = "") -> list[Passage]:
    """In order. `held` is the protected text that an earlier handoff has already."""
    passages: list[Passage] = []
    trusted = results_of(settings.compact.trusted_tools, messages)
    for index, message in enumerate(messages):
        if "<" in message.text:
            is_trusted = message.role == "system" or index in trusted
            passages += _retained(index, message.text if is_trusted else message.user_words)
        if settings.protect and message.user_words:
            passages += _disclosures(index, message.user_words, settings)
    for term in settings.keep:
        passages += _term(term, messages, held)
    by_message = groupby(sorted(dict.fromkeys(passages), key=_MESSAGE), key=_MESSAGE)
    return [passage for _, group in by_message for passage in _outermost(list(group))]


def without_tags(text: str) -> str:
    return _TAG.sub("", text)


def _outermost(passages: list[Passage]) -> Iterator[Passage]:
    """Without those that are part of another, which is kept word for word anyway."""
    for passage in passages:
        if not any(
            passage.text in other.text and other.level == "high" for other in passages if other != passage
        ):
            yield passage


def _retained(index: int, text: str) -> Iterator[Passage]:
    position = 0
    while opening := _OPENING_TAG.search(text, position):
        if not (closing := _CLOSING_TAG.search(text, opening.end())):
            return
        if inside := text[opening.end() : closing.start()].strip("\r\n"):
            yield Passage(index, inside, "normal" if (opening[1] or "").lower() == "normal" else "high")
        position = closing.end()


def _disclosures(index: int, text: str, settings: Settings) -> Iterator[Passage]:
    """The whole message, or of a long one the paragraphs that match."""
    pieces = [text] if len(text) <= _LONGEST_DISCLOSURE else text.split("\n\n")
    for piece in pieces:
        levels = [d.level for d in settings.protect if any(matches(f"(?i){p}", piece) for p in d.patterns)]
        if levels:
            yield Passage(index, piece.strip(), "high" if "high" in levels else "normal")


def _term(term: str, messages: Sequence[Message], held: str) -> list[Passage]:
    """The user's latest definition of a term; or their first sentence with it; or anyone's latest."""
    words = r"\s*".join(map(re.escape, term.split()))
    mention, definition = (re.compile(pattern, re.IGNORECASE) for pattern in (words, words + DEFINES))
    newest_first = range(len(messages) - 1, -1, -1)
    searches = [(definition, ((index, messages[index].user_words) for index in newest_first))]
    if not mention.search(held):
        searches.append((mention, ((index, message.user_words) for index, message in enumerate(messages))))
        searches.append((mention, ((index, messages[index].full_text) for index in newest_first)))
    for pattern, texts in searches:
        for index, text in texts:
            if found := pattern.search(text):
                return [Passage(index, _sentence_around(text, *found.span()), "high")]
    return []


def _sentence_around(text: str, start: int, end: int) -> str:
    offset = max(start - _AROUND_A_TERM, 0)
    # A tag ends a sentence, as a line break does.
    window = _TAG.sub(lambda tag: "\n" * len(tag[0]), text[offset : end + _AROUND_A_TERM])
    spans = [(a, b) for a, b in sentence_spans(window) if a < end - offset and b > start - offset]
    first, last = min([start - offset, *(a for a, _ in spans)]), max([end - offset, *(b for _, b in spans)])
    return text[offset + first : offset + last]
