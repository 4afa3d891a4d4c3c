"""Cut from a chunk the run of whole lines that answers best within a token cap."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from msgspec import Struct

from compactdiff.context.tokens import count_text
from compactdiff.curate.code.ranking import Clue, Hit
from compactdiff.curate.code.terms import terms
from compactdiff.curate.result import fits

_SIGNATURE_SHARE = 0.4
"""What showing a definition's signature is worth, as a share of the whole query."""


class Snippet(Struct, frozen=True):
    """`text` is exactly these lines of the file. They count from 1, and the last is included."""

    path: str
    start_line: int
    end_line: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}:{self.start_line}-{self.end_line}"

    @property
    def lines(self) -> range:
        return range(self.start_line, self.end_line + 1)

    def without_last_line(self) -> "Snippet | None":
        lines = self.text.split("\n")[:-1]
        while lines and not lines[-1].strip():
            lines.pop()
        end_line = self.start_line + len(lines) - 1
        return Snippet(self.path, self.start_line, end_line, "\n".join(lines)) if lines else None

    def __str__(self) -> str:
        return f"{self.place}\n{self.text}"


def cut_snippet(
    hit: Hit, lines: Sequence[str], clues: Sequence[Clue], cap: int, shown: Collection[int] = ()
) -> Snippet | None:
    """None if the lines that match are too long or already `shown`. Of equal runs, the first is taken."""
    chunk = hit.chunk
    whole_query = sum(clue.weight for clue in clues)
    line_terms = cache(lambda number: terms(lines[number - 1]))

    def covered(span: range) -> float:
        held = {term for number in span if number <= chunk.last_line for term in line_terms(number)}
        return sum(clue.weight * clue.match(held) for clue in clues) / whole_query

    def worth(span: range) -> tuple[float, bool]:
        # A signature as the last line would show nothing of what follows it.
        last_needed = chunk.line if span[0] == chunk.line else min(chunk.line + 2, chunk.reach)
        has_signature = chunk.line in span and last_needed in span
        is_at_opening = span[0] in (chunk.first_line, chunk.line) or not lines[span[0] - 2].strip(" \t/*#!")
        return covered(span) + _SIGNATURE_SHARE * has_signature, is_at_opening

    # A chunk that was found by its file's path or its owner's name has no line that matches.
    has_match = covered(range(chunk.first_line, min(chunk.last_line, len(lines)) + 1)) > 0
    spans = [span for span in _spans(hit, lines, cap, shown) if not has_match or covered(span)]
    for span in sorted(spans, key=worth, reverse=True):
        # Lines may count for more together than apart.
        for last in reversed(span):
            text = "\n".join(lines[span[0] - 1 : last])
            if lines[last - 1].strip() and fits(text, cap):
                return Snippet(hit.path, span[0], last, text)
    return None


def _spans(hit: Hit, lines: Sequence[str], cap: int, shown: Collection[int]) -> Iterator[range]:
    """From each line of the chunk, the longest run that fits."""
    cost = cache(lambda number: count_text(lines[number - 1] + "\n"))
    reach = min(hit.chunk.reach, len(lines))
    end = used = 0
    for start in range(hit.chunk.first_line, min(hit.chunk.last_line, reach) + 1):
        if end <= start:
            end, used = start, 0
        while end <= reach and end not in shown and used + cost(end) <= cap:
            used += cost(end)
            end += 1
        if end > start:
            if lines[start - 1].strip():
                yield range(start, end)
            used -= cost(start)
