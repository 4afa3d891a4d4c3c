"""Cut text without showing a part of a secret or an address, which no later masking would recognise."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from compactdiff.context.masking import Hidden, Masking, find_hidden, mask_secrets
from compactdiff.context.text import one_line, shorten

REACH = 16 * 1024
"""The characters on each side of a text in which the rest of a secret, or its label, is looked for."""
_LONGEST_ADDRESS = 160


@dataclass(frozen=True)
class Uncut:
    """A text whose secrets are found while it is whole. `before` and `after` are what stands round it."""

    text: str
    masking: Masking = "secrets"
    before: str = ""
    after: str = ""

    def part(self, start: int = 0, end: int | None = None) -> str:
        """Whatever it holds of a secret is masked. Line breaks stay, so that lines keep their numbers."""
        end = len(self.text) if end is None else min(end, len(self.text))
        pieces: list[str] = []
        while start < end and (secret := self._next_secret(start)) and secret.start < end:
            first, last = max(secret.start, start), min(secret.end, end)
            pieces += self.text[start:first], secret.mask, "\n" * self.text.count("\n", first, last)
            start = last
        return "".join(pieces) + self.text[start:end]

    def parts(self, start: int, end: int, length: int) -> Iterator[tuple[int, str]]:
        """A range in parts of about `length`, each with its start. No secret is spread over two."""
        while start < end:
            cut = start + length
            if (secret := self._next_secret(cut)) and secret.start < cut:
                cut = secret.end
            yield start, self.part(start, min(cut, end))
            start = cut

    def _next_secret(self, position: int) -> Hidden | None:
        place = bisect_right(self._secrets, position, key=itemgetter(1))
        return self._secrets[place] if place < len(self._secrets) else None

    @cached_property
    def _secrets(self) -> list[Hidden]:
        found, shift = find_hidden(self.before + self.text + self.after, self.masking), len(self.before)
        return [Hidden(start - shift, end - shift, mask) for start, end, mask in found]


def preview(text: str, length: int = 160) -> str:
    """A line for a card. Nobody asked for it, so it shows no secret, not even one that is cut short."""
    read = length * 8
    masked = mask_secrets(text) if len(text) <= read else Uncut(text[: read + REACH]).part(0, read)
    line = shorten(masked, length)
    if line.endswith("…"):
        # It ends before an address or a number, instead of inside it, so that `redact` has no half to miss.
        cut = len(line) - 1
        personal = find_hidden(one_line(masked)[: cut + _LONGEST_ADDRESS], "redact")
        line = line[: next((start for start, end, _ in personal if start < cut < end), cut)] + "…"
    return line


def shortened(text: str, length: int) -> str:
    """On one line. Its secrets are masked only if it has to be cut: whole, they are left to the caller."""
    return shorten(text, length) if len(text) <= length else preview(text, length)
