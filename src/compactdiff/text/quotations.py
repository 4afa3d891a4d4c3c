"""Find a model's quotation in the text that it claims to quote."""

import re

from compactdiff.text.sentences import sentence_spans

_MARKS = "*`\"'“”‘’「」\\"
_BETWEEN = rf"[\s{re.escape(_MARKS)}]*+"
_LONGEST = 2000
_SHORT = 8
"""Bytes. So few letters stand in many texts by chance."""


def find_quotation(text: str, quotation: str) -> tuple[int, int] | None:
    """Its span, whatever became of spaces, emphasis and quotation marks. A very short one must open it."""
    quotation = quotation.strip().strip(f"…{_MARKS} ")[:_LONGEST]
    if not quotation or (
        len(quotation.encode("utf-8", "replace")) < _SHORT and not text.lstrip().startswith(quotation)
    ):
        return None
    if (start := text.find(quotation)) >= 0:
        return start, start + len(quotation)
    parts = [part for part in re.split(rf"[\s{re.escape(_MARKS)}]+", quotation) if part]
    if not all(part in text for part in parts):
        return None
    found = re.search(_BETWEEN.join(map(re.escape, parts)), text)
    return found.span() if found else None


def whole_sentences(text: str, start: int, end: int) -> str:
    """A part may say the opposite of the whole, as "push to main" does of "Never push to main"."""
    spans = [(start, end), *((a, b) for a, b in sentence_spans(text) if a < end and b > start)]
    return text[min(a for a, _ in spans) : max(b for _, b in spans)]
