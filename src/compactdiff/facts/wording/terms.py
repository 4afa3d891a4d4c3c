"""Cut text into terms: words, names, numbers, and the operators that shape them."""

import re
import unicodedata
from functools import lru_cache
from math import isclose

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.text import HAN, by_script, deferred
from compactdiff.facts.wording.lexicon import ROLES, Role, lexicon
from compactdiff.text.inflection import root, stem
from compactdiff.text.terms import word_parts

CONTENT: frozenset[Role] = frozenset({"word", "name", "number"})
LIGHT_WEIGHT = 0.3
_NAME_WEIGHT = 1.5
_LONGEST_CHINESE_ENTRY = 5

_LETTERS = rf"[^\W{HAN}]+"
_TOKEN = by_script(
    rf"(?P<word>(?:(?<![\w-])(?:--?|#)(?=[a-z]))?{_LETTERS}(?:[./@'’-]{_LETTERS})*)|(?P<chinese>[{HAN}]+)"
    r"|[$€£¥](?=\d)|[<>]=|(?<= )[*/<>](?= )|(?<=[\w)])[*/](?=[\d(])|[,;:.!?()=+×÷−≤≥。【】—–→]"
)
_IDENTIFIER = deferred(r"[\d_./@]|^[-#]|[a-z][A-Z]")
_CLITIC = deferred(r"['’](?:s|ll|d|re|ve|m)$|['’]", re.IGNORECASE)
_TIGHT_OPERATOR = by_script(rf"(?<=[{HAN})%])[-*/](?!\*)|(?<!\*)[-*/](?=[{HAN}(])|(?<=\w)\*(?=\w)")
_DATE = deferred(r"\d{4}[-/]\d\d?[-/]\d")
_FLAT = by_script(rf"{_LETTERS}(?:[./-]{_LETTERS})*|[{HAN}=+%<>≤≥×÷$€£¥]|(?<= )[-*/](?= )")


class Quantity(Struct, frozen=True):
    number: float
    dimension: str | None = None
    factor: float = 1

    @property
    def amount(self) -> float:
        """The number in its dimension's base unit."""
        return self.number * self.factor

    def equals(self, other: "Quantity") -> bool:
        """Whether both are the same amount. A number with no unit is taken to have the other's."""
        if "clock" in (self.dimension, other.dimension):
            return self.number % 12 == other.number % 12
        if self.dimension and other.dimension:
            return self.dimension == other.dimension and isclose(self.amount, other.amount, rel_tol=1e-14)
        return self.number == other.number or isclose(self.amount, other.amount, rel_tol=1e-14)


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
    text = unicodedata.normalize("NFKC", text).lower().replace("'", "").replace("’", "")
    words = _FLAT(text).findall(text)
    return " ".join([word.strip("_") for word in words]) + " " if words else ""


def terms(text: str) -> list[Term]:
    text = unicodedata.normalize("NFKC", text)
    if "=" in text:
        text = _TIGHT_OPERATOR(text).sub(r" \g<0> ", text).replace(" - ", " − ")
    text = text.replace(" - ", " — ")
    found: list[Term] = []
    position, tokens = 0, _TOKEN(text)
    while token := tokens.search(text, position):
        word, start, position = token[0], token.start(), token.end()
        if token.lastgroup == "chinese":
            position = _add_chinese(text, start, position, found)
            continue
        key, plain, may_be_number, may_be_phrase = _word(word)
        if may_be_number and not _DATE.match(word) and (number := _number(text, start)):
            plain, position = number
        elif may_be_phrase and (phrase := _phrase(token, key)):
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
    may_be_number = word[0].isdigit() or word in "$€£¥" or pieces[0] in _NUMBER_WORDS
    return key, plain, may_be_number, key in known.phrase_starts


def _phrase(word: re.Match[str], key: str) -> tuple[str, int] | None:
    """The longest entry that goes on from a word, and where it ends."""
    known, text, position, longest = lexicon(), word.string, word.end(), None
    while (
        key in known.phrase_starts and (token := word.re.match(text, position + 1)) and text[position] == " "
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
    if not (found := _quantity_at(text, start)):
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


# Numbers with their units, in digits, English words or Chinese numerals.

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES: dict[str, float] = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{digit: value for value, digit in enumerate("零一二三四五六七八九")},
    "两": 2,
    "半": 0.5,
    "half": 0.5,
    "twice": 2,
}
_SCALES = {
    "dozen": 12, "hundred": 100, "thousand": 1e3, "k": 1e3, "grand": 1e3, "million": 1e6, "billion": 1e9,
    "十": 10, "百": 100, "千": 1e3, "万": 1e4, "w": 1e4, "亿": 1e8,
}  # fmt: skip
_NUMBER_WORDS = frozenset(word for word in (*_VALUES, *_SCALES) if word.isascii() and len(word) > 1) - {
    "grand"
}

_DIGITS = r"\d{1,3}(?:,\d{3}){1,6}(?:\.\d{1,12})?(?!\d)|\d{1,18}(?:\.\d{1,12})?"
_WORD = "|".join(sorted(_NUMBER_WORDS, key=len, reverse=True))
_QUANTITY = deferred(
    rf"(?P<prefix>[$€£¥]|百分之)?(?:(?P<digits>{_DIGITS})(?::(?P<minutes>\d\d))?"
    r"(?P<scale> ?(?:(?:k|w|grand|thousand|million|billion)(?![a-z])|千(?![克米])|[百万亿])+)?"
    rf"|(?P<words>(?:{_WORD})(?:(?: and |[ -])(?:{_WORD})){{0,7}}(?: and a half)?)\b"
    r"|(?P<chinese>[一二两三四五六七八](?=[二两三四五六七八九])|[零一二两三四五六七八九十半][零一二两三四五六七八九十百千万亿]{0,15}))",
    re.IGNORECASE,
)
_UNIT = by_script(rf"[ -]?(?:(?i:(?P<latin>[a-z]{{1,12}})(?![a-z\d_]))|(?P<other>[%$€£{HAN}]{{1,4}}))")
_GLUED = deferred(r"[a-z\d_]|[./-]\d", re.IGNORECASE)


def _quantity_at(text: str, start: int) -> tuple[Quantity, int] | None:
    """The quantity that begins at `start`, and where it ends. A version, date or id is not one."""
    found = _QUANTITY.match(text, start)
    if not found:
        return None
    number, end = _value_of(found), found.end()
    if prefix := found["prefix"]:
        return Quantity(number, *lexicon().units.get(prefix, ("share", 0.01))), end
    if unit := _UNIT(text[end : end + 5]).match(text, end):
        spelling = (unit["latin"] or unit["other"]).lower()
        for length in range(len(spelling), 0, -1) if unit["other"] else [len(spelling)]:
            if known := lexicon().units.get(stem(spelling[:length])):
                dimension, factor = known
                end = unit.end() - len(spelling) + length
                return Quantity(number, None if dimension == "count" else dimension, factor), end
        if unit[0].lower() in ("m", "g"):  # mega, million, metres or minutes: only the number is sure
            return Quantity(number), unit.end()
    if found["digits"] and _GLUED.match(text, end) and text[end] not in "/-":
        return None
    return Quantity(number, "clock" if found["minutes"] else None), end


def _value_of(found: re.Match[str]) -> float:
    if found["digits"]:
        number = float(found["digits"].replace(",", "")) + int(found["minutes"] or 0) / 60
        for scale in re.findall(r"[a-z]+|\S", (found["scale"] or "").lower()):
            number *= _SCALES.get(scale, 1)
        return number
    if found["words"]:
        return _sum([word for word in re.split("[ -]", found["words"].lower()) if word not in ("and", "a")])
    numerals = list(found["chinese"])
    if len(numerals) > 2 and numerals[-1] in _VALUES and numerals[-2] in "百千万":
        # 两千五 is 2500: the last digit is one place below the scale before it.
        return _sum(numerals[:-1]) + _VALUES[numerals[-1]] * _SCALES[numerals[-2]] / 10
    return _sum(numerals)


def _sum(numerals: list[str]) -> float:
    """Each scale multiplies the smaller parts before it."""
    parts: list[float] = []
    for numeral in numerals:
        if numeral in _SCALES:
            smaller = 0.0
            while parts and parts[-1] < _SCALES[numeral]:
                smaller += parts.pop()
            parts.append((smaller or 1) * _SCALES[numeral])
        else:
            parts.append(_VALUES.get(numeral, 0))
    return sum(parts)
