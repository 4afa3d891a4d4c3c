"""Cut what someone said into pieces that can be kept or left out one by one."""

import re
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from compactdiff.text.cues import REASON
from compactdiff.text.records import GAP
from compactdiff.text.sentences import LIST_ITEM, sentence_spans

Form = Literal["prose", "item", "heading", "row", "code"]

_LONGEST_TEXT = 40_000
_LONGEST_PIECE = 600
_WHOLE_ITEM = 240
_CODE_PIECE = 320
_MOST_SENTENCES = 200
_SHORTEST_NAME = 4
_LINE = re.compile(r"[^\n]+(?:\n(?:[^\S\n]*\n)*)?")
_HEADING = re.compile(r"#{1,6} |\*\*[^*\n]{1,80}\*\*[:：]?\s*$")
_PART = re.compile("|".join(rf".{{1,{_LONGEST_PIECE}}}{end}" for end in (r"\Z", r"\s", "")), re.DOTALL)
_QUALIFIES = re.compile(rf"{REASON}|(?:but|except|unless|however)\b|但|不过|除非", re.IGNORECASE)
_LEANS_BACK = re.compile(r"(?:it|its|this|that|these|those|they|so|instead)\b|[它这那]|所以|因此", re.I)
_MARKUP = re.compile(r"[\n*`\[|─]")
_DECORATION = re.compile(r"^[ \t]*(?:[-*_=─]{3,}|\|[ :|-]+\|)?[ \t]*\n|^#{1,6} (?=.*\*\*)", re.MULTILINE)
_EMPHASIS = re.compile(r"\*\*(?<![A-Za-z0-9(]..)(?=[^\s/*])([^\n]{1,300}?)(?<![\s/])\*\*")
_BOLD_LINE = re.compile(r"\*\*(?<=^..)([^*\n]{1,80}?)[:：]?\*\*[:：]?[ \t]*$", re.MULTILINE)
_A_NAME_IN_TICKS = re.compile(r"`([^`\n]{1,200})`")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?!https?:)[^()\s]{1,300}\)")
_PADDING = re.compile(r"  +(?=\|)| ─{4,}|──{3,}")


class Piece(Struct, eq=False, gc=False):
    """Each has its bullet and the space after it, so that together they are the text again."""

    text: str
    form: Form = "prose"
    needs: int | None = None
    """The place of the piece without which it would be misread: the start of its list, say."""
    value: float = 1
    is_own: bool = False
    """Typed by the user, and not pasted."""
    covers: frozenset[str] = frozenset()


def undecorated(reply: str) -> str:
    """Without Markdown's emphasis, rules, blank lines and links to files, which only cost tokens."""
    if not _MARKUP.search(reply):
        return reply.strip()
    parts = reply.split("```")
    for at in range(0, len(parts), 2):
        text = _EMPHASIS.sub(r"\1", _BOLD_LINE.sub(r"\1:", parts[at]))
        text = _LINK.sub(r"\1", _A_NAME_IN_TICKS.sub(_without_ticks, text))
        first, newline, rest = _PADDING.sub(" ", text).partition("\n")
        parts[at] = first + newline + _DECORATION.sub("", rest)
    return "```".join(parts).strip()


def _without_ticks(code: re.Match[str]) -> str:
    """Only where it is still plain that it is code, and where it ends."""
    return code[0] if " " in code[1] or len(code[1]) < _SHORTEST_NAME else code[1]


def pieces_of(text: str) -> list[Piece]:
    """Sentences, each with a reason or exception that follows it; items, rows, and a few lines of code."""
    if len(text) > _LONGEST_TEXT:
        half = _LONGEST_TEXT // 2
        text = f"{text[:half].rpartition(' ')[0]}\n{GAP}\n{text[-half:].partition(' ')[2]}"
    pieces: list[Piece] = []
    section: int | None = None
    heading: int | None = None
    items: list[tuple[int, int]] = []
    in_code = False
    for line in _LINE.findall(text.strip()):
        bare, previous = line.strip(), pieces[-1] if pieces else Piece("")
        is_fence = bare.startswith("```") and bare.count("```") == 1
        if pieces and (bare == GAP or (in_code and (is_fence or len(previous.text + line) <= _CODE_PIECE))):
            previous.text += line
        elif in_code or is_fence:
            needs = len(pieces) - 1 if in_code or previous.form == "heading" else None
            pieces += (Piece(part, "code", needs) for part in _PART.findall(line))
        elif bare.startswith("|"):
            first_row = len(pieces) - 1 if previous.needs == heading else previous.needs
            needs = first_row if previous.form == "row" else heading
            pieces += (Piece(part, "row", needs) for part in _PART.findall(line))
        elif item := LIST_ITEM.match(line):
            items = [(depth, place) for depth, place in items if depth < len(item[1])]
            parent = items[-1][1] if items else heading
            items.append((len(item[1]), len(pieces)))
            pieces += _sentences(line, "item", parent, len(pieces))
        elif items and line[0] in " \t>":  # It goes on from the item above.
            if size(previous.text + line) <= _WHOLE_ITEM:
                previous.text += line
            else:
                pieces += _sentences(line, "item", items[-1][1], len(pieces))
        else:
            is_title = bare.startswith("#") and _HEADING.match(bare)
            above = None if is_title else heading if previous.form == "heading" else section
            pieces += _sentences(line, "prose", above, len(pieces))
            section = len(pieces) - 1 if is_title else section
            items, heading = [], section
            if _HEADING.match(bare) or bare.rstrip("*").endswith((":", "：")):
                pieces[-1].form, heading = "heading", len(pieces) - 1
        in_code ^= is_fence
    return pieces


def _sentences(line: str, form: Form, needs: int | None, place: int) -> list[Piece]:
    spans = [] if form == "item" and size(line) <= _WHOLE_ITEM else list(sentence_spans(line))[1:]
    starts = [0] + [start for start, _ in spans if not _QUALIFIES.match(line, start)]
    pieces: list[Piece] = []
    for start, end in pairwise([*starts[:: len(starts) // _MOST_SENTENCES + 1], len(line)]):
        for number, part in enumerate(_PART.findall(line, start, end)):
            leans = number or (pieces and _LEANS_BACK.match(part))
            pieces.append(Piece(part, form, place + len(pieces) - 1 if leans else needs))
            needs = place if form == "item" else None
    return pieces


def size(text: str) -> int:
    """In bytes, which are fairer to Chinese than characters."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
