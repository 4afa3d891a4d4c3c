"""Cut prose into pieces that can be kept or left out one by one, and find the details in them."""

import re
from itertools import pairwise
from typing import NamedTuple

from compactdiff.engine.handoff.text.labels import GAP
from compactdiff.facts.details.entities import entity_spans
from compactdiff.facts.details.values import value_spans
from compactdiff.text.sentences import sentence_spans

_LONGEST_TEXT = 40_000
_WHOLE_LINE = 300
_WHOLE_LIST = 500
_LONGEST_PIECE = 1200
_WORD = re.compile(
    r"""(?<!\w) (?![A-Z]?[a-z]++(?!\w) | \d\dT\d\d:)  # Neither a plain word nor the middle of a time.
    (?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12} | \w{5,80}+) (?!\w)""",
    re.ASCII | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:[nt]|u[\da-f]{4})")
_NAME_LIKE = re.compile(r"[A-Za-z]_|_[A-Za-z]|[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]|\d{6}")
_PATH = re.compile(r"(?<![\w-])[\w-]{1,80}+/[\w-]{1,80}+(?:\.[a-z]{1,4}\b){1,2}(?!/)", re.ASCII)
_BLOCK = re.compile(r" {0,8}```[^`\n]*\n(?:(?! {0,8}```).*\n)*+.*\s*|.+\s*")
_HEADING = re.compile(r"#{1,6} |\*\*[^*\n]{1,80}\*\*[:：]?\s*$")
_ITEM = re.compile(r"\s*(?:[-*+•]\s|\d{1,3}[.)、]|\|)|  ")
_PART = re.compile("|".join(rf".{{1,{_LONGEST_PIECE}}}{end}" for end in (r"\Z", r"\n", r"\s", "")), re.DOTALL)
_GIVES_A_REASON = re.compile(
    r"(?:because|since|otherwise|(?:this|that)(?: is|'s) because|(?:this|that) way|the reason|reason:|why\?)"
    r"(?!\w)|因为|由于|原因|理由|否则|不然|这样|这是因为|以免|毕竟",
    re.IGNORECASE,
)
_LEANS_BACK = re.compile(
    r"(?:it|its|this|that|these|those|they|but|so|however|instead)\b|[它这那但]|所以|因此", re.I
)


class Piece(NamedTuple):
    """Each has its bullet and the space after it, so that together they are the text again."""

    text: str
    needs: int | None = None
    """The place of the piece without which it would be misread: the start of its list, say."""


def prose_pieces(text: str) -> list[Piece]:
    """Short paragraphs, lists and code blocks, each with its lead-in and its reason; of long ones, parts."""
    text = text.strip()
    if len(text) > _LONGEST_TEXT:
        half = _LONGEST_TEXT // 2
        text = f"{text[:half].rpartition(' ')[0]}\n{GAP}\n{text[-half:].partition(' ')[2]}"
    pieces: list[Piece] = []
    opening, previous = None, ""
    for block in _BLOCK.findall(text):
        is_item, is_code = _ITEM.match(block) is not None, block.lstrip().startswith("```")
        first, *others = _sentences(block)
        room = _LONGEST_PIECE - size(pieces[-1].text) if pieces else 0
        is_bound = leads_in(previous) or _GIVES_A_REASON.match(block) or not block.strip(f"{GAP}-|: \n")
        if room > 0 and (is_bound or (is_item and size(pieces[-1].text + first) <= _WHOLE_LIST)):
            pieces[-1] = pieces[-1]._replace(text=pieces[-1].text + first)
        else:
            pieces.append(Piece(first, opening if is_item else None))
        if not is_item:
            opening = len(pieces) - 1 if leads_in(block) and not others else None
        for sentence in others:
            pieces.append(
                Piece(sentence, len(pieces) - 1 if is_code or _LEANS_BACK.match(sentence) else None)
            )
        previous = block
    return pieces


def with_reason(text: str, words: str, longest: int) -> str:
    """The whole sentence of `text` round `words`, and the next if it gives the reason."""
    at = text.find(words)
    if at < 0:
        return words
    offset = max(text.rfind("\n", 0, at) + 1, at - longest)
    line = text[offset : at + len(words) + longest].partition("\n")[0]
    spans = [*sentence_spans(line), (len(line), len(line))]
    for (start, end), (following, last) in pairwise(spans):
        if start <= at - offset and at - offset + len(words) <= end and end - start < longest:
            has_reason = _GIVES_A_REASON.match(line, following) and last - start < longest
            return line[start : last if has_reason else end]
    return words


def names_in(text: str) -> list[str]:
    """Words that could not be guessed again, each once: identifiers, ids, long numbers and paths."""
    words = list(filter(_NAME_LIKE.search, dict.fromkeys(_WORD.findall(_ESCAPE.sub(" ", text)))))
    return [*words, *dict.fromkeys(_PATH.findall(text))] if "/" in text else words


def details_in(text: str, *, by_user: bool) -> list[str]:
    """Names, figures, people and places."""
    text = text[:_LONGEST_PIECE]
    spans = [*value_spans(text), *entity_spans(text, by_user=by_user)]
    return [*names_in(text), *(text[start:end] for start, end in spans)]


def _sentences(block: str) -> list[str]:
    is_whole = size(block) <= _WHOLE_LINE or block.lstrip().startswith("```")
    spans = [] if is_whole else list(sentence_spans(block))[1:]
    starts = [0, *(start for start, _ in spans if not _GIVES_A_REASON.match(block, start)), len(block)]
    return [part for start, end in pairwise(starts) for part in _PART.findall(block, start, end)]


def leads_in(block: str) -> bool:
    return _HEADING.match(block) is not None or block.rstrip("* \n").endswith((":", "："))


def size(text: str) -> int:
    """In bytes, which are fairer to Chinese than characters."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
