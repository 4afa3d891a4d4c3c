"""The story: what the user said in each turn, and what came of it, as notes with their worth."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from compactdiff.context.text import HAN, lowered, one_line, remembered
from compactdiff.engine.handoff.notes import SECTIONS, USER_KINDS, Note, NoteKind
from compactdiff.engine.handoff.past import FIRST_TURNS, Past, speeches
from compactdiff.engine.plan import without_tags
from compactdiff.facts.corrections import find_corrections
from compactdiff.facts.declared import is_noise
from compactdiff.facts.details import formula_spans
from compactdiff.facts.ranker import standing_chance
from compactdiff.facts.reading import referred_to
from compactdiff.facts.speakers import typed_lines
from compactdiff.text.cues import DEFINES, NOT, REASON
from compactdiff.text.ranking import distinctness
from compactdiff.text.records import GAP
from compactdiff.text.sentences import LIST_ITEM, is_question, sentence_spans
from compactdiff.text.terms import terms

Form = Literal["prose", "item", "heading", "row", "code"]

_SPEAKERS: dict[NoteKind, float] = {"answer": 1, "asked": 1, "summary": 1, "progress": 0.8, "injected": 0.3}
_FORMS: dict[Form, float] = {"prose": 1, "item": 1, "row": 0.9, "heading": 0.7, "code": 0.35}
_TYPED, _DRAFTED, _PASTED = 1.8, 0.6, 0.25
"""The user's own words, a plan or specification that they gave, and a log or another's text."""
_WHOLE_REQUEST, _A_SHORT_REPLY = 400, 700  # Bytes.
_CONCLUDES = re.compile(
    r"\W(?:because|cause[ds]?|since|due to|so|but|instead|however|turns out|found|problem|issue|reason|means"
    rf"|decided|chose|recommend\w*|fixed|fails?|failed|without|{NOT}|only|already|still)\b"
)
"""For lower case after a space: that is several times quicker than ignoring case, or than a boundary."""
_CONCLUDES_IN_CHINESE = re.compile(
    "因为|原因|根因|导致|所以|但|而不是|发现|问题|决定|建议|修复|失败|不能|无法|没有|已经|仍"
)
_ANNOUNCES = re.compile(
    r"\W{0,3}(?:(?:now|next|first|then|but|so|ok(?:ay)?|good|great|also|finally)\W+)*"
    r"(?:let me|let['’]s|I(?:['’]ll| will| need to| should)|now (?!I |the |it |we |all )"
    r"|让我|现在(?:我|来|开始)|接下来|我来|我先|先看|再看)",
    re.IGNORECASE,
)
_OF_ONESELF = re.compile(r"\b(?:I|[Mm]y|me|[Ww]e|[Oo]ur|us)\b|我")
_OF_THE_OTHER = re.compile(r"\byour?\b|你|您", re.IGNORECASE)
_A_DETAIL = re.compile(
    r"\d|(?<=[a-z,] )[A-Z][a-z]|[\"“《]|\b(?:yesterday|tomorrow|ago|(?:last|next) \w+|recently|just)\b"
    r"|[昨前明后]天|[上下]个?[周月]|[去明前后]年|最近|刚"
)
_CLOSING = 3
_A_CLAUSE = 3
_SAMPLE = 80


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


class Story:
    """`notes` are the pieces of all that was said, in order. `worth` is what it adds to tell each term."""

    def __init__(self, past: Past, room: int, told_apart: Sequence[Note], narrated: bool) -> None:
        """The notes `told_apart` have entries of their own, so they do not stand in their turn too."""
        self._past = past
        self._told_apart = "\0".join(note.text for note in told_apart)
        self.is_chat = not (past.reading.steps or past.carried(*SECTIONS["references"], "edited", "progress"))
        self.entries = speeches(past, room, narrated)
        """Each speech whole."""
        self._own: list[Note] = []
        self.pieces = [self._notes(entry) for entry in self.entries]
        self.notes = [note for pieces in self.pieces for note in pieces]
        self.worth = self._worth()
        self._link_answers()
        if not self.is_chat:
            self._link_endings()
        self._link_corrections(told_apart)
        _link_formulas(self.notes)

    @property
    def opening(self) -> list[Note]:
        """The task with which the conversation began."""
        told = zip(self.entries, self.pieces, strict=True)
        return next((pieces for entry, pieces in told if entry.kind in USER_KINDS and entry.turn == 1), [])

    def _notes(self, entry: Note) -> list[Note]:
        by_user, noise = entry.kind in USER_KINDS, self._past.job.settings.noise
        is_last = entry.kind == "progress" and entry is self.entries[-1]
        pieces = _weighed(entry.text, entry.kind, self.is_chat, is_last)
        untold = [p for p in pieces if not self._is_told_apart(p)] if by_user and self._told_apart else pieces
        if by_user and not self.is_chat and size(entry.text) <= _WHOLE_REQUEST and untold:
            # A part of a short request could ask for something else than the whole.
            values = [piece.value for piece in untold]
            whole = Piece(entry.text, value=(max(values) + sum(values) / len(values)) / 2)
            for piece in pieces:
                whole.is_own, whole.covers = whole.is_own or piece.is_own, whole.covers | piece.covers
            pieces = untold = [whole]
        factor, wanted = self._factor(entry), set(untold)
        notes: list[Note] = []
        for place, piece in enumerate(pieces):
            is_wanted = piece in wanted and not (noise.patterns and is_noise(piece.text, noise))
            note = replace(
                entry,
                text=piece.text,
                value=factor * piece.value if is_wanted else 0,
                order=(entry.order[0], place),
                is_cut_short=place < len(pieces) - 1,
                covers=piece.covers,
                needs=() if piece.needs is None else (notes[piece.needs],),
            )
            notes.append(note)
            if piece.is_own:
                self._own.append(note)
        return notes

    def _is_told_apart(self, piece: Piece) -> bool:
        bare = without_tags(piece.text).strip("-* \n")
        return len(bare) > 4 and bare in self._told_apart

    def _factor(self, entry: Note) -> float:
        """What its speaker and its age make of a speech."""
        share = 0.1 if self.is_chat else 0.4
        age = 1 - share + share * 1.5 * self._past.freshness(entry.turn)
        if entry.kind in USER_KINDS:
            # The opening turns set the terms of all that follows, so they do not fade.
            return max(age, 1.3) if entry.turn <= FIRST_TURNS else age
        # A long reply has more to say than a short one, but less in each line.
        value: float = _SPEAKERS[entry.kind] * age * min(_A_SHORT_REPLY / size(entry.text), 1) ** 0.45
        # The last words say how things stand, and may overrule the earlier ones.
        return value * 1.5 if entry.turn >= self._past.extent.turns and not self.is_chat else value

    def _worth(self) -> dict[str, float]:
        """A term that every speech has tells nothing, and one that a single speech has may be chance."""
        worth = distinctness([set().union(*[note.covers for note in pieces]) for pieces in self.pieces])
        return {term: 0.7 if value == 1 and not self.is_chat else value for term, value in worth.items()}

    def _link_answers(self) -> None:
        """A "yes" comes with its question, a choice with its option, and a reply with what was asked."""
        asked: dict[int, Note] = {}
        for number, (entry, pieces) in enumerate(zip(self.entries, self.pieces, strict=True)):
            before = self.entries[number - 1] if number else entry
            if not pieces:
                continue
            if entry.kind == "choice" and before.kind == "asked":
                _link(pieces[0], *self.pieces[number - 1][:1])
            elif entry.kind in USER_KINDS:
                asked.setdefault(entry.turn, next((note for note in pieces if note.value), pieces[0]))
                if before.kind == "answer" and before.turn == entry.turn - 1:
                    self._link_reply(entry, pieces[0], before, self.pieces[number - 1])
            elif entry.kind == "asked":
                for note in pieces:
                    _link(note, *self.pieces[min(number + 1, len(self.pieces) - 1)][:1])
            elif entry.turn in asked and asked[entry.turn].value:
                for note in pieces:
                    if not (self.is_chat and _OF_ONESELF.search(note.text)):
                        _link(note, asked[entry.turn])

    def _link_endings(self) -> None:
        """Any part of a turn comes with the lead of its reply, and an offer with the user's answer."""
        following: Note | None = None
        replies: dict[int, Note] = {}
        for entry, pieces in zip(reversed(self.entries), reversed(self.pieces), strict=True):
            first = next((note for note in pieces if note.value), None)
            if entry.kind in USER_KINDS:
                following = first
                for note in pieces:
                    _link(note, *filter(None, [first]))
            elif entry.kind == "answer" and first:
                lead = next((n for n in pieces[:_CLOSING] if n.value and len(n.covers) >= _A_CLAUSE), first)
                replies.setdefault(entry.turn, lead)
                for note in pieces[lead.order[1] :]:
                    if not is_question(note.text):
                        _link(note, lead)
                for note in pieces[-_CLOSING:]:
                    if following and following.turn == entry.turn + 1 and is_question(note.text):
                        _link(note, following)
            elif entry.kind == "progress" and entry.turn in replies:
                for note in pieces:
                    _link(note, replies[entry.turn])

    def _link_reply(self, entry: Note, first: Note, before: Note, offered: Sequence[Note]) -> None:
        if self.is_chat and _OF_ONESELF.search(first.text) and len(first.covers) > 2:
            return
        if words := referred_to(entry.text, before.text).rstrip(GAP)[: _SAMPLE // 3]:
            for note in [note for note in offered if words in one_line(note.text)][-1:]:
                # It is kept for the reply's sake, so it does not bring its own turn with it.
                force_setattr(note, "needs", tuple(n for n in note.needs if n.kind not in USER_KINDS))
                _link(first, note)

    def _link_corrections(self, told_apart: Sequence[Note]) -> None:
        """A statement never outlives its correction, nor does the reply that rested on it."""
        statements = [note for note in told_apart if note.kind in ("rule", "standing")]
        statements += (note for note in self._own if note.value)
        statements.sort(key=lambda note: note.turn)
        said = [note.covers or frozenset(terms(note.text)) for note in statements]
        found = find_corrections([note.text for note in statements], said)
        corrections = {statements[at]: [statements[place] for place in later] for at, later in found.items()}
        by_turn: dict[int, list[Note]] = {}
        for statement, later in corrections.items():
            _link(statement, *later)
            by_turn.setdefault(statement.turn, []).append(statement)
        for note in self.notes:
            for statement in by_turn.get(note.turn, ()) if note.kind not in USER_KINDS else ():
                if not note.covers.isdisjoint(statement.covers):
                    _link(note, *corrections[statement])


def _link(note: Note, *needed: Note) -> None:
    """In place, since a statement and its correction may each need the other."""
    for other in needed:
        if other is not note:
            force_setattr(note, "needs", (*note.needs, other))


@remembered
def _weighed(text: str, kind: NoteKind, is_chat: bool, is_last: bool) -> Sequence[Piece]:
    """A speech in pieces, each with its terms and what its wording is worth."""
    pieces = pieces_of(text)
    for piece in pieces:
        piece.covers = frozenset(terms(piece.text))
    if kind in USER_KINDS:
        _weigh_users(pieces, None if kind == "choice" or size(text) <= _SAMPLE else text, is_chat)
        return pieces
    for place, piece in enumerate(pieces):
        piece.value = _FORMS[piece.form] * (1 + 0.5 / (1 + place / 4))
        if piece.form == "heading" and size(piece.text) < _SAMPLE / 2 and place < len(pieces) - 1:
            piece.value = 0
        elif kind == "progress" and _ANNOUNCES.match(piece.text):
            piece.value *= 1 if is_last else 0.35  # The calls after any other have overtaken it.
        elif is_chat:
            piece.value = _FORMS[piece.form] * _personal(piece.text)
        elif _CONCLUDES.search(lowered(f" {piece.text}")) or _CONCLUDES_IN_CHINESE.search(piece.text):
            piece.value *= 1.5 if kind == "progress" else 1.15
    return pieces


def _weigh_users(pieces: Sequence[Piece], text: str | None, is_chat: bool) -> None:
    """With no `text` to tell what was pasted, all of them count as typed."""
    lines = {line.text.strip(): line.in_plan for line in typed_lines(text)} if text else {}
    typed = "\n".join([line for line, in_plan in lines.items() if not in_plan])
    drafted = "\n".join([line for line, in_plan in lines.items() if in_plan])
    for place, piece in enumerate(pieces):
        start = piece.text.strip(f"{GAP} \n")[:_SAMPLE]
        if text is None or start in typed:
            chance = standing_chance(piece.text.strip())
            value = _personal(piece.text) * (1.2 + 2 * chance) if is_chat else _TYPED * (1 + 4 * chance)
            piece.value, piece.is_own = value / (1 + place / 4) ** 0.5, True
        else:
            value = _DRAFTED if start in drafted else _PASTED
            piece.value = value * _FORMS[piece.form] * (1 + 2 / (1 + place / 3))


def _personal(text: str) -> float:
    """In a chat, what people say of their own affairs comes before what they say to each other."""
    if is_question(text):
        return 0.5
    whose = 1.6 if _OF_ONESELF.search(text) else 1
    return whose * (0.5 if _OF_THE_OTHER.search(text) else 1) * (1.8 if _A_DETAIL.search(text) else 1)


# Keep a formula together with the notes that say what its terms are.

_DEFINED = re.compile(
    rf"(?:^|[\n,，。：:;；.] ?|其中|这里的?|\b(?:where|and) )(?:[-*] )?[*`“]{{0,2}}(?i:the |our )?"
    rf"((?:[A-Za-z]\w{{1,20}} ){{0,2}}[A-Za-z]\w{{1,20}}|[{HAN}]{{2,8}}?)"
    rf"(?:{DEFINES}|(?: is|[为是]) ?[$¥€£]?\d)",
    re.ASCII,
)
_OPERATOR = re.compile(r"[-+*/×÷]")
_LONGEST_NOTE = 600
_FORMULA_WORTH = 4


def _link_formulas(notes: Sequence[Note]) -> None:
    """A formula is worth more than other words, and needs the latest definition of each of its terms."""
    formulas = {note: terms for note in notes if (terms := _right_sides(note))}
    definitions = {
        term.casefold(): note
        for note in (notes if formulas else ())
        for term in _DEFINED.findall(note.text[:_LONGEST_NOTE])
    }
    for note, terms in formulas.items():
        _link(note, *(definitions[term] for term in terms if term in definitions))
        force_setattr(note, "value", note.value * (_FORMULA_WORTH if note.kind in USER_KINDS else 2))


def _right_sides(note: Note) -> list[str]:
    """The terms that the formulas of a note are made of."""
    text = note.text
    if len(text) > _LONGEST_NOTE or note.content_type == "code":
        return []
    sides = [re.split("[=＝]|[,，。;；\n]|\\. ", text[start:])[1] for start, _ in formula_spans(text)]
    terms = (term for side in sides if _OPERATOR.search(side) for term in _OPERATOR.split(side))
    return [term.strip(" ()（）.`").casefold() for term in terms]


# Cut what someone said into pieces that can be kept or left out one by one.

_LONGEST_TEXT = 40_000
_LONGEST_PIECE = 600
_WHOLE_ITEM = 240
_CODE_PIECE = 320
_MOST_SENTENCES = 200
_LINE = re.compile(r"[^\n]+(?:\n(?:[^\S\n]*\n)*)?")
_HEADING = re.compile(r"#{1,6} |\*\*[^*\n]{1,80}\*\*[:：]?\s*$")
_PART = re.compile("|".join(rf".{{1,{_LONGEST_PIECE}}}{end}" for end in (r"\Z", r"\s", "")), re.DOTALL)
_QUALIFIES = re.compile(rf"{REASON}|(?:but|except|unless|however)\b|但|不过|除非", re.IGNORECASE)
_LEANS_BACK = re.compile(r"(?:it|its|this|that|these|those|they|so|instead)\b|[它这那]|所以|因此", re.I)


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
        parts = [line[start:end]] if 0 < end - start <= _LONGEST_PIECE else _PART.findall(line, start, end)
        for number, part in enumerate(parts):
            leans = number or (pieces and _LEANS_BACK.match(part))
            pieces.append(Piece(part, form, place + len(pieces) - 1 if leans else needs))
            needs = place if form == "item" else None
    return pieces


def size(text: str) -> int:
    """In bytes, which are fairer to Chinese than characters."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
