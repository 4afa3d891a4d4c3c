"""What `filter`, `select` and `peek` give back."""

from collections.abc import Iterable

from msgspec import Struct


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


def counted(number: int, noun: str) -> str:
    """A number with a regular noun: "1 row", "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
