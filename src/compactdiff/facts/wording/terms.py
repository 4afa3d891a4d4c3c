"""Cut text into terms: words, names, numbers, and the operators that shape them."""

import re
import unicodedata
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.text import HAN
from compactdiff.facts.wording.lexicon import ROLES, Role, lexicon
from compactdiff.facts.wording.quantities import NUMBER_WORDS, Quantity, quantity_at
from compactdiff.text.inflection import root, stem
from compactdiff.text.terms import word_parts

CONTENT: frozenset[Role] = frozenset({"word", "name", "number"})
LIGHT_WEIGHT = 0.3
_NAME_WEIGHT = 1.5
_LONGEST_CHINESE_ENTRY = 5

_LETTERS = rf"[^\W{HAN}]+"
_TOKEN = re.compile(
    rf"(?P<word>(?:(?<![\w-])(?:--?|#)(?=[a-z]))?{_LETTERS}(?:[./@'’-]{_LETTERS})*)|(?P<chinese>[{HAN}]+)"
    r"|[$€£¥](?=\d)|[<>]=|(?<= )[*/<>](?= )|(?<=[\w)])[*/](?=[\d(])|[,;:.!?()=+×÷−≤≥。【】—–→]"
)
_IDENTIFIER = re.compile(r"[\d_./@]|^[-#]|[a-z][A-Z]")
_CLITIC = re.compile(r"['’](?:s|ll|d|re|ve|m)$|['’]", re.IGNORECASE)
_TIGHT_OPERATOR = re.compile(rf"(?<=[{HAN})%])[-*/](?!\*)|(?<!\*)[-*/](?=[{HAN}(])|(?<=\w)\*(?=\w)")
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d")
_FLAT = re.compile(rf"{_LETTERS}(?:[./-]{_LETTERS})*|[{HAN}=+%<>≤≥×÷$€£¥]|(?<= )[-*/](?= )")


class Term(Struct, frozen=True):
    role: Role
    text: str
    key: str = ""
    """The same for every form of a word."""
    weight: float = 0
    senses: tuple[str, ...] = ()
    """Terms that share one of these mean the same."""
    parts: tuple[str, ...] = ()
    """The words in an identifier, or the characters in a Chinese word."""
    quantity: Quantity | None = None


def flatten(text: str) -> str:
    """The words of `text` without case, spacing, punctuation or markdown, each followed by a space."""
    words = _FLAT.findall(unicodedata.normalize("NFKC", text).lower().replace("'", "").replace("’", ""))
    return " ".join([word.strip("_") for word in words]) + " " if words else ""


def terms(text: str) -> list[Term]:
    text = unicodedata.normalize("NFKC", text)
    if "=" in text:
        text = _TIGHT_OPERATOR.sub(r" \g<0> ", text).replace(" - ", " − ")
    text = text.replace(" - ", " — ")
    found: list[Term] = []
    position = 0
    while token := _TOKEN.search(text, position):
        word, start, position = token[0], token.start(), token.end()
        if token.lastgroup == "chinese":
            position = _add_chinese(text, start, position, found)
            continue
        key, plain, may_be_number, may_be_phrase = _word(word)
        if may_be_number and not _DATE.match(word) and (number := _number(text, start)):
            plain, position = number
        elif may_be_phrase and (phrase := _phrase(text, key, position)):
            entry, position = phrase
            plain = _entry(entry, text[start:position])
        elif word[0].isupper() and plain and _is_proper(plain[0], found):
            plain = (replace(plain[0], role="name", weight=_NAME_WEIGHT), *plain[1:])
        found += plain
    return found


@lru_cache(maxsize=1 << 16)
def _word(word: str) -> tuple[str, tuple[Term, ...], bool, bool]:
    """A word's key and terms, and whether it may begin a number or a phrase."""
    known = lexicon()
    bare = _CLITIC.sub("", word).strip("_")
    pieces = bare.lower().split("-")
    key = " ".join(map(stem, pieces))
    if not bare:
        plain: tuple[Term, ...] = ()
    elif key in known.entries:
        plain = _entry(key, bare)
    elif word.lower().endswith(("'t", "’t")):  # a mistyped "haven't" or "didn't"
        plain = (Term("not", word, key), Term("report", word, key))
    elif len(pieces) == 2 and pieces[0] and pieces[1] == "free":
        plain = (Term("without", bare), *_word(pieces[0])[1])
    elif _IDENTIFIER.search(bare):
        plain = (_identifier(bare),)
    else:
        plain = tuple(
            term for piece in bare.split("-") if piece for term in _entry(stem(piece.lower()), piece)
        )
    may_be_number = word[0].isdigit() or word in "$€£¥" or pieces[0] in NUMBER_WORDS
    return key, plain, may_be_number, key in known.phrase_starts


def _phrase(text: str, start_key: str, position: int) -> tuple[str, int] | None:
    """The longest entry that goes on from a word, and where it ends."""
    known, key, longest = lexicon(), start_key, None
    while (
        key in known.phrase_starts and (token := _TOKEN.match(text, position + 1)) and text[position] == " "
    ):
        key, position = f"{key} {_word(token[0])[0]}", token.end()
        if key in known.entries:
            longest = key, position
    return longest


@lru_cache(maxsize=1 << 16)
def _entry(key: str, text: str) -> tuple[Term, ...]:
    if meaning := lexicon().meanings.get(key):
        return tuple(
            Term(ROLES[part], text, key) if part in ROLES else _content(stem(part), text) for part in meaning
        )
    return (_content(key, text),)


def _content(key: str, text: str) -> Term:
    known = lexicon()
    chinese = key[0] >= "\u3400"
    base = key if chinese else root(key)
    senses = (key, base, *(known.senses.get(key) or known.senses.get(base, [])))
    weight = LIGHT_WEIGHT if key in known.light else 0.7 if len(key) == 1 else 1
    return Term("word", text, key, weight, senses, tuple(key) if chinese else ())


def _identifier(text: str) -> Term:
    key = text.lower().replace("_", "").replace("-", "")
    parts = tuple(map(stem, word_parts(text)))
    return Term("name", text, key, _NAME_WEIGHT, (key, key.rpartition("/")[2]), parts)


def _is_proper(term: Term, earlier: list[Term]) -> bool:
    """Whether a capitalised word is a name, and not just shouted or at the start of a clause."""
    return (
        term.role == "word"
        and not term.text.isupper()
        and term.key not in lexicon().entries
        and bool(earlier)
        and earlier[-1].role not in ("end", "label", "pause", "question")
    )


def _number(text: str, start: int) -> tuple[tuple[Term], int] | None:
    if not (found := quantity_at(text, start)):
        return None
    quantity, end = found
    spelling = text[start:end]
    # "One" and 一 are mostly articles and pronouns.
    vague = quantity == Quantity(1) and not spelling[0].isdigit()
    amount = quantity.number % 12 if quantity.dimension == "clock" else quantity.amount
    senses = (f"={quantity.number:.15g}", f"={amount:.15g}")
    weight = LIGHT_WEIGHT if vague else _NAME_WEIGHT
    return (Term("number", spelling, senses[1], weight, senses, (), quantity),), end


def _add_chinese(text: str, start: int, end: int, found: list[Term]) -> int:
    """Take the longest known word at each place. Other characters match by the pairs that they are in."""
    entries, position = lexicon().entries, start
    while position < end:
        longest = min(_LONGEST_CHINESE_ENTRY, end - position)
        length = next((n for n in range(longest, 0, -1) if text[position : position + n] in entries), 0)
        number = _number(text, position)
        if number and number[1] - position > length:
            found += number[0]
            position = number[1]
        elif length:
            word = text[position : position + length]
            found += _entry(word, word)
            position += length
        else:
            character = text[position]
            pairs = (text[max(start, position - 1) : position + 1], text[position : min(end, position + 2)])
            senses = tuple(pair for pair in pairs if len(pair) == 2) or (character,)
            found.append(Term("word", character, character, 0.5, senses, (character,)))
            position += 1
    return position
