"""Logs: their time span, their trouble and their patterns, in one pass with bounded memory."""

from collections import Counter
from dataclasses import dataclass

from compactdiff.context.masking import Masking
from compactdiff.curate.cuts import REACH, Uncut, preview
from compactdiff.curate.files import File
from compactdiff.curate.log_lines import TIME, is_error, is_warning, pattern, visible, with_words_as_variables
from compactdiff.curate.readers.base import Span
from compactdiff.curate.readers.text import TextReader
from compactdiff.curate.result import counted

_ERROR_WORDS = (
    "FATAL",
    "CRITICAL",
    "ERROR",
    "FAIL",
    "Traceback",
    "panic:",
    "error:",
    "=error",
    '"error"',
    "错误",
)
_COUNTED_WORDS = (*_ERROR_WORDS, "WARN")
_ERRORS_SHOWN = 5
_LOOKED_AT = 20
"""How many of a block's errors are read, for each word. The others are only counted."""
_MOST_PATTERNS = 20_000
_END = 4096


@dataclass
class _Pattern:
    line: int
    example: str
    count: int = 0


class LogReader(TextReader):
    def __init__(self, file: File, masking: Masking) -> None:
        super().__init__(file, masking)
        self._counts: Counter[str] = Counter()
        self._errors: dict[str, tuple[int, str]] = {}
        self._end = ""

    def note(self, block: Uncut, lines: int) -> None:
        text = block.text
        # Searching for a fixed word is dozens of times faster than any pattern.
        counts = {word: count for word in _COUNTED_WORDS if (count := text.count(word))}
        self._counts.update(counts)
        self._end = (self._end + text[-_END - REACH :])[-_END - REACH :]
        for word in _ERROR_WORDS:
            end = 0
            for _ in range(min(counts.get(word, 0), _LOOKED_AT)):
                if len(self._errors) >= _ERRORS_SHOWN or (at := text.find(word, end)) < 0:
                    break
                start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
                stop = min(end, start + _END)
                if (shape := pattern(visible(text[start:stop]))) not in self._errors:
                    self._errors[shape] = lines - text.count("\n", at) + 1, visible(block.part(start, stop))

    def structure(self) -> list[str]:
        ending = Uncut(self._end, self.masking).part(max(len(self._end) - _END, 0))
        first, last = TIME.search(self.file.opening), TIME.findall(ending)
        counts = ", ".join(f"{word} ×{count:,}" for word, count in self._counts.most_common())
        return [
            *([f"from {first[0]} to {last[-1]}"] if first and last else []),
            *([f"words: {counts}"] if counts else []),
            f"first: {preview(visible(self.file.opening.lstrip().partition(chr(10))[0]))}",
            *(f"{number}: {preview(line)}" for number, line in sorted(self._errors.values())),
            f"last: {preview(visible(ending.rstrip().rpartition(chr(10))[2]))}",
        ]

    def summary(self, budget: int | None) -> str:
        """Each pattern with its count and its first line: errors, then warnings, then the commonest."""
        patterns: dict[str, _Pattern] = {}
        number = uncounted = 0
        for line in self.lines(Span()):
            number, shape = line.number, pattern(line.text[:300].rstrip())
            if shape not in patterns:
                if len(patterns) >= _MOST_PATTERNS * (2 if is_error(line.text) else 1):
                    uncounted += 1
                    continue
                patterns[shape] = _Pattern(number, preview(visible(line.part(0, _END)), 240))
            patterns[shape].count += 1
        routine = [shape for shape in patterns if not (is_error(shape) or is_warning(shape))]
        for shape, wider in with_words_as_variables(routine).items():
            each = patterns.pop(shape)
            patterns.setdefault(wider, _Pattern(each.line, each.example)).count += each.count
        found = sorted(
            (found for found in patterns.values() if found.example),
            key=lambda found: (not is_error(found.example), not is_warning(found.example), -found.count),
        )
        size = f"{counted(number, 'line')} in {counted(len(found), 'pattern')}"
        size += f", and {uncounted:,} lines in others" * bool(uncounted)
        return "\n".join(
            [size, *(f"×{each.count:,} from line {each.line}: {each.example}" for each in found)]
        )
