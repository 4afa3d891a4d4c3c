"""What `filter`, `select` and `peek` give back, and how a text is fitted to its budget of tokens.

A text says in itself what was cut. That notice counts, and nothing runs over.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from compactdiff.context.errors import InputError
from compactdiff.context.tokens import count_text

_LONGEST_TOKEN = 128
_USUAL_TOKEN = 8
"""In characters, and generous: it only bounds how much of a long line is looked at."""


class Result(Struct, frozen=True):
    """Text for a model, and an account of how it was made. `str()` of it is the text."""

    text: str
    kind: str
    """The type of the input, such as html, json, log or pdf."""
    tokens_before: int | None
    """None where the input was not read whole, or is not text."""
    tokens_after: int
    left_out: tuple[str, ...] = ()
    """In words, such as "12 empty fields". Empty if the text says all that the input did."""
    original: str | None = None
    """The id of the input in the store, if it was stored."""
    image: bytes | None = None
    """A PNG or JPEG file, if a picture was asked for."""
    warnings: tuple[str, ...] = ()
    """Where the input is ambiguous or damaged, and how it was read."""

    def __str__(self) -> str:
        return self.text


def warning_lines(warnings: Iterable[str]) -> list[str]:
    return [f"warning: {warning}" for warning in warnings]


def unsaid_warnings(result: Result) -> list[str]:
    """A card or a summary holds its warnings; a part of a file, or a filtered one, is only the content."""
    return [warning for warning in result.warnings if warning not in result.text]


def first_few(lines: Sequence[str], most: int, noun: str) -> list[str]:
    return [*lines[:most], f"and {counted(len(lines) - most, f'more {noun}')}"] if lines[most:] else [*lines]


def counted(number: int, noun: str) -> str:
    """A number with a regular noun: "1 row", "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Fitted(NamedTuple):
    text: str
    left_out: tuple[str, ...] = ()
    ranks: Sequence[float] = ()
    """Which lines to keep first if the text has to be shorter still, where that is known."""


def check_budget(budget: int | None) -> None:
    if budget is not None and budget < 1:
        raise InputError(f"a budget of {budget} holds nothing; give a number of tokens from 1")


def fits(text: str, budget: int | None) -> bool:
    return budget is None or (len(text) <= budget * _LONGEST_TOKEN and count_text(text) <= budget)


def fit(text: str, budget: int | None, *, hint: str = "") -> Fitted:
    """Keep the start of `text`. `hint` tells the model how to get the rest, as in "go on with pages=4-"."""
    check_budget(budget)
    if budget is None or fits(text, budget):
        return Fitted(text)
    total = text.count("\n") + (not text.endswith("\n"))

    def cut(length: int) -> Fitted:
        # A line is cut in two only if most of the budget would go unused without it.
        line_start = text.rfind("\n", 0, length) + 1
        kept = text[: line_start if line_start > length / 2 else length]
        if kept.endswith("\n"):
            what = f"{total - kept.count(chr(10)):,} of {counted(total, 'line')}"
        else:
            what = f"{len(text) - len(kept):,} of {counted(len(text), 'character')}"
        return _with_notice(kept, what, budget, hint)

    return _most_that_fits(cut, min(len(text) - 1, budget * _USUAL_TOKEN), budget)


def fit_ranked(lines: Sequence[str], ranks: Sequence[float], budget: int, *, hint: str = "") -> Fitted:
    """Keep the lines of highest rank, the earlier first among equals, in their order and with gaps marked."""
    check_budget(budget)
    if fits(text := "\n".join(lines), budget):
        return Fitted(text)
    if len(lines) == 1:
        return fit(text, budget, hint=hint)
    # A line costs a token at least, and no one line may crowd out the others.
    order = sorted(range(len(lines)), key=lambda index: -ranks[index])[:budget]
    shown: dict[int, str] = {}
    room = budget
    for index in order:
        shown[index] = _clipped(lines[index], budget // 2)
        room -= count_text(shown[index])
        if room < 0:
            break

    def cut(number: int) -> Fitted:
        kept: list[str] = []
        previous = -1
        for index in sorted(order[:number]):
            kept += ["…"] * (index > previous + 1) + [shown[index]]
            previous = index
        whole = sum(shown[index] == lines[index] for index in order[:number])
        what = f"{len(lines) - whole:,} of {counted(len(lines), 'line')}"
        return _with_notice("\n".join(kept), what, budget, hint)

    return _most_that_fits(cut, len(shown), budget)


def _clipped(line: str, budget: int) -> str:
    if fits(line, budget):
        return line
    longest = min(len(line), budget * _USUAL_TOKEN)
    return _most_that_fits(lambda length: Fitted(line[:length] + "…"), longest, budget).text


def _with_notice(kept: str, what: str, budget: int, hint: str) -> Fitted:
    notice = f"[{what} left out to fit {budget:,} tokens{'; ' if hint else ''}{hint}]"
    if not fits(notice, budget * 2 // 3):
        notice = "[cut]"
    return Fitted(f"{kept.rstrip()}\n{notice}".lstrip("\n"), (f"{what}, to fit the budget",))


def _most_that_fits(cut: Callable[[int], Fitted], most: int, budget: int) -> Fitted:
    """Counts rise only roughly with length, but a search always ends beside a length that it saw fit."""
    too_many = bisect_left(range(most + 1), True, key=lambda amount: not fits(cut(amount).text, budget))
    return cut(too_many - 1) if too_many else Fitted("…"[:budget], cut(0).left_out)
