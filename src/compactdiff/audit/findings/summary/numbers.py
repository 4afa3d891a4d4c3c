"""Numbers in a summary that its sources neither hold nor add up to."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, islice, permutations
from math import isclose

from compactdiff.audit.findings.summary.invention import Invention
from compactdiff.audit.findings.summary.layout import Layout, Sentence
from compactdiff.audit.findings.summary.sources import Sources
from compactdiff.facts.wording.quantities import Quantity, quantity_at
from compactdiff.facts.wording.terms import terms
from compactdiff.text.sentences import sentences

_MOST_NUMBERS = 100
_MOST_OPERANDS = 24
_ALWAYS_A_COUNT = 3
_ROUNDING = 0.1
_RESCALINGS = (100, 1e3, 1024, 1e4, 1e6)  # cents and per cent, kilo, kibi, 万, mega
_OWN_OPENING = "[compactdiff handoff v"  # That line counts the messages that a handoff stands for.

_START = re.compile(
    r"(?<![A-Za-z\d_.,:/#$€£¥-])(?:[$€£¥]?\d|(?:two|three|four|five|six|seven|eight|nine|ten|twelve|fifteen"
    r"|twenty|thirty|forty|fifty|sixty|ninety)\b)|(?<![第零一二两三四五六七八九十百千万周期])[二两三四五六七八九十]"
)
_DIGITS = re.compile(r"\d{1,18}(?:\.\d{1,12})?")
_POSITION = re.compile(
    r"(?i)(?:\b(?:lines?|steps?|turns?|messages?|items?|phase|option|part|round|section|compaction) ~?|第 ?)$"
)
_OF_THE_LOG = re.compile(r"(?i)\.\d| ?(?:\w+ )?(?:lines?|messages?|turns?|tokens?|tool calls?)\b| ?[行轮]")
_ROUGHLY = re.compile(
    r"(?i)(?:~|≈|about|around|roughly|nearly|almost|over|under|approx\S*|than|[约近超]过?) ?$"
)
_LIST_ITEM = re.compile(r"^ {0,8}(?:[-*+•]|\d{1,3}[.)、])", re.MULTILINE)
_SEPARATOR = re.compile(r",? (?:and|or|plus) |, |[、和及与，]")
_DISCOUNT = re.compile(r"([1-9一二三四五六七八九]{1,2}) ?折")  # 七五折 is 75% of the price
_NUMERALS = str.maketrans("一二三四五六七八九", "123456789")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_IN_WORDS = {
    r"half an? hour": "30 min", r"quarter of an hour": "15 min", r"hour and a half|一个半小时": "90 min",
    r"fortnight|biweekly": "2 weeks", r"couple(?: of)?": "2", r"noon|midnight|中午|午夜": "12 pm",
    r"\b(?:an?|per|each|every) (?=[a-z])|每": "1 ", r"daily|nightly|overnight": "1 day", r"weekly": "1 week",
    r"hourly": "1 hour", r"yearly|annual": "1 year", r"\bhalf\b|一半": "50%", r"\bquarter\b": "25%",
    r"\b(?:all|every\w*|full\w*)\b|全部": "100%", r"\b(?:no|none)\b|没有": "0", r"double|翻倍": "2",
    **{rf"\b{month}": f"{number} " for number, month in enumerate(_MONTHS.split(), 1)},
}  # fmt: skip


def unsourced_numbers(layout: Layout, sources: Sources) -> Iterator[Invention]:
    """In a long conversation a model counts and adds up too much for a missing number to mean anything."""
    if not sources.is_small:
        return
    known = _Known(layout, sources)
    for sentence, start, end, quantity in islice(_numbers(layout), _MOST_NUMBERS):
        is_rough = _ROUGHLY.search(sentence.text, max(0, start - 14), start) is not None
        if not known.explains(quantity, _ROUNDING if is_rough else 0):
            reason = (
                f"The summary gives the number {sentence.text[start:end]}, which the conversation does not."
            )
            yield Invention(
                "number", sentence.start + start, sentence.start + end, reason, sources.is_conclusive
            )


def _numbers(layout: Layout) -> Iterator[tuple[Sentence, int, int, Quantity]]:
    for sentence in layout.sentences:
        if sentence.line.text.lstrip().startswith(_OWN_OPENING):
            continue
        text, end = sentence.text, 0
        for match in _START.finditer(text):
            start = match.start()
            if start < end or not (found := quantity_at(text, start) or _bare_number(text, start)):
                continue
            quantity, end = found
            if _POSITION.search(text, max(0, start - 12), start):
                continue
            if ":" in text[start:end]:
                yield sentence, start, end, Quantity(quantity.number, "clock")
            elif quantity.dimension or (
                _DIGITS.search(text, start, end) and not _is_position(text, start, end)
            ):
                yield sentence, start, end, quantity


def _is_position(text: str, start: int, end: int) -> bool:
    """Whether a number marks a place in a list, or counts the conversation itself."""
    is_marker = end - start == 1 and text.startswith((")", "）"), end)
    return is_marker or bool(_OF_THE_LOG.match(text, end))


def _bare_number(text: str, start: int) -> tuple[Quantity, int] | None:
    """A number with a unit that is not known, such as 512Mi."""
    digits = _DIGITS.match(text, start)
    return (Quantity(float(digits[0])), digits.end()) if digits else None


class _Known:
    """The quantities in the sources, in every notation, and what follows from them."""

    def __init__(self, layout: Layout, sources: Sources) -> None:
        self._layout = layout
        self._sources = sources
        self._digits = {float(digits) for digits in re.findall(r"\d{1,18}", sources.recent)}
        self._digits.update(map(float, _DIGITS.findall(sources.recent)))

    def explains(self, quantity: Quantity, tolerance: float) -> bool:
        return (
            quantity.number in self._digits
            or self._is_count(quantity)
            or any(_is_notation_of(quantity, other, tolerance) for other in self._stated + self._implied)
            or any(_is_result(quantity, result, tolerance) for result in self._results)
        )

    def _is_count(self, quantity: Quantity) -> bool:
        return not quantity.dimension and (
            quantity.number <= _ALWAYS_A_COUNT or quantity.number in self._counts
        )

    @cached_property
    def _counts(self) -> set[int]:
        """The lengths of the lists on either side."""
        messages = self._sources.messages
        texts = [message.text for message in messages]
        counts = {len(_LIST_ITEM.findall(text)) for text in texts} | {text.count("\n") + 1 for text in texts}
        listed = [sentence.text for sentence in self._layout.sentences] + sentences("\n".join(texts))
        counts.update(len(_SEPARATOR.findall(text)) + extra for text in listed for extra in (0, 1))
        return counts | {sum(len(message.calls) for message in messages)}

    @cached_property
    def _stated(self) -> list[Quantity]:
        text = re.sub(r"(?<=\d[kmgt])i\b", "b", self._sources.recent)
        text = _DISCOUNT.sub(lambda price: f" {price[1].translate(_NUMERALS):0<2}% ", text)
        return list(dict.fromkeys(term.quantity for term in terms(text) if term.quantity))

    @cached_property
    def _implied(self) -> list[Quantity]:
        """What words such as "a fortnight" and "March" stand for."""
        text = self._sources.recent
        spelt = [
            digits + text[match.end() : match.end() + 10]
            for words, digits in _IN_WORDS.items()
            for match in re.finditer(words, text)
        ]
        return [found[0] for words in spelt if (found := quantity_at(words, 0))]

    @cached_property
    def _results(self) -> list[Quantity]:
        operands = [quantity for quantity in self._stated if quantity.amount][-_MOST_OPERANDS:]
        results = [result for a, b in permutations(operands, 2) for result in _arithmetic(a, b)]
        results += [Quantity(1 - q.amount, "share") for q in operands if q.dimension == "share"]
        for size in (3, 4):
            for run in combinations(operands[-8:], size):
                if len({quantity.dimension for quantity in run}) == 1:
                    results.append(Quantity(sum(quantity.amount for quantity in run), run[0].dimension))
        # A sum that is shared out, or grows, takes a second step.
        totals = [Quantity(a.amount + b.amount, a.dimension) for a, b in combinations(operands[-4:], 2)]
        return results + [Quantity(t.amount / q.number, t.dimension) for t in totals for q in operands[-4:]]


def _arithmetic(a: Quantity, b: Quantity) -> Iterator[Quantity]:
    if b.dimension == "share":
        yield from (Quantity(a.amount * f, a.dimension) for f in (b.amount, 1 + b.amount, 1 - b.amount))
    elif a.dimension != b.dimension or not a.dimension:
        yield Quantity(a.amount * b.number, a.dimension)
        yield Quantity(a.amount / b.number, a.dimension)
    if a.dimension == b.dimension or not b.dimension:
        other = b.amount if b.dimension else b.number * a.factor
        yield from (Quantity(amount, a.dimension) for amount in (a.amount + other, abs(a.amount - other)))
        yield from (Quantity(ratio, "share") for ratio in (a.amount / other, abs(a.amount / other - 1)))
        yield Quantity(a.amount / other)


def _is_notation_of(quantity: Quantity, source: Quantity, tolerance: float) -> bool:
    if source.dimension == "clock" and quantity.dimension != "clock":
        return False
    if quantity.equals(source) or quantity.number == source.number:
        return True
    if quantity.dimension and source.dimension:
        return _is_result(quantity, source, tolerance)
    scaled = (source.amount * scale**power for scale in _RESCALINGS for power in (1, -1))
    return _is_result(quantity, source, tolerance) or any(
        isclose(quantity.number, number) for number in scaled
    )


def _is_result(quantity: Quantity, result: Quantity, tolerance: float) -> bool:
    """Whether `quantity` is `result`, rounded to the digits that it shows."""
    if quantity.dimension and result.dimension not in (None, quantity.dimension):
        return False
    number = result.amount / quantity.factor if result.dimension else result.amount
    if quantity.dimension == "bytes" and result.dimension:
        tolerance = max(tolerance, 0.05)  # 1000 or 1024
    places = len(f"{quantity.number:g}".partition(".")[2])
    is_rounded = (places or quantity.number >= 20) and round(number, places) == quantity.number
    return bool(is_rounded) or isclose(number, quantity.number, rel_tol=tolerance or 1e-9)
