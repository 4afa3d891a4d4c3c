"""Numbers with their units, in digits, English words or Chinese numerals."""

import re
from math import isclose

from msgspec import Struct

from compactdiff.context.text import HAN
from compactdiff.facts.wording.lexicon import lexicon
from compactdiff.text.inflection import stem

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
NUMBER_WORDS = frozenset(word for word in (*_VALUES, *_SCALES) if word.isascii() and len(word) > 1) - {
    "grand"
}

_DIGITS = r"\d{1,3}(?:,\d{3}){1,6}(?:\.\d{1,12})?(?!\d)|\d{1,18}(?:\.\d{1,12})?"
_WORD = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
_QUANTITY = re.compile(
    rf"(?P<prefix>[$€£¥]|百分之)?(?:(?P<digits>{_DIGITS})(?::(?P<minutes>\d\d))?"
    r"(?P<scale> ?(?:(?:k|w|grand|thousand|million|billion)(?![a-z])|千(?![克米])|[百万亿])+)?"
    rf"|(?P<words>(?:{_WORD})(?:(?: and |[ -])(?:{_WORD})){{0,7}}(?: and a half)?)\b"
    r"|(?P<chinese>[一二两三四五六七八](?=[二两三四五六七八九])|[零一二两三四五六七八九十半][零一二两三四五六七八九十百千万亿]{0,15}))",
    re.IGNORECASE,
)
_UNIT = re.compile(
    rf"[ -]?(?:(?P<latin>[a-z]{{1,12}})(?![a-z\d_])|(?P<other>[%$€£{HAN}]{{1,4}}))", re.IGNORECASE
)
_GLUED = re.compile(r"[a-z\d_]|[./-]\d", re.IGNORECASE)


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


def quantity_at(text: str, start: int) -> tuple[Quantity, int] | None:
    """The quantity that begins at `start`, and where it ends. A version, date or id is not one."""
    found = _QUANTITY.match(text, start)
    if not found:
        return None
    number, end = _number(found), found.end()
    if prefix := found["prefix"]:
        return Quantity(number, *lexicon().units.get(prefix, ("share", 0.01))), end
    if unit := _UNIT.match(text, end):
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


def _number(found: re.Match[str]) -> float:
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
