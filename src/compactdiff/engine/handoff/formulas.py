"""Keep a formula together with the notes that say what its terms are."""

import re
from collections.abc import Sequence

from msgspec.structs import force_setattr

from compactdiff.context.text import HAN
from compactdiff.engine.handoff.notes import USER_KINDS, Note, link
from compactdiff.facts.details.values import formula_spans

DEFINES = r"[ *`”]{0,3}(?:[=＝]|(?:is defined as|means|refers to|stands for)\b|是指|指的是|定义为|等于)"
"""What follows a term where it is being defined."""
_DEFINED = re.compile(
    rf"(?:^|[\n,，。：:;；.] ?|其中|这里的?|\b(?:where|and) )(?:[-*] )?[*`“]{{0,2}}(?i:the |our )?"
    rf"((?:[A-Za-z]\w{{1,20}} ){{0,2}}[A-Za-z]\w{{1,20}}|[{HAN}]{{2,8}}?)"
    rf"(?:{DEFINES}|(?: is|[为是]) ?[$¥€£]?\d)",
    re.ASCII,
)
_OPERATOR = re.compile(r"[-+*/×÷]")
_LONGEST_NOTE = 600
_FORMULA_WORTH = 4


def link_formulas(notes: Sequence[Note]) -> None:
    """A formula is worth more than other words, and needs the latest definition of each of its terms."""
    formulas = {note: terms for note in notes if (terms := _right_sides(note))}
    definitions = {
        term.casefold(): note
        for note in (notes if formulas else ())
        for term in _DEFINED.findall(note.text[:_LONGEST_NOTE])
    }
    for note, terms in formulas.items():
        link(note, *(definitions[term] for term in terms if term in definitions))
        force_setattr(note, "value", note.value * (_FORMULA_WORTH if note.kind in USER_KINDS else 2))


def _right_sides(note: Note) -> list[str]:
    """The terms that the formulas of a note are made of."""
    text = note.text
    if len(text) > _LONGEST_NOTE or note.content_type == "code":
        return []
    sides = [re.split("[=＝]|[,，。;；\n]|\\. ", text[start:])[1] for start, _ in formula_spans(text)]
    terms = (term for side in sides if _OPERATOR.search(side) for term in _OPERATOR.split(side))
    return [term.strip(" ()（）.`").casefold() for term in terms]
