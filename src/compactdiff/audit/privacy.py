"""Keep a session's secrets out of whatever is shown of it."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from compactdiff.context.masking import SECRET, Hidden, find_hidden, hide, joined
from compactdiff.context.masking import Masking as Masking
from compactdiff.context.masking.scanner import Span, as_shown, find_as_shown
from compactdiff.context.message import Message
from compactdiff.context.text import well_formed

_Value = TypeVar("_Value")

_SHORTEST_LEARNED = 6  # A shorter password is as likely an ordinary word elsewhere.
_MOST_LEARNED = 500
_SHORTEST_PART, _LONGEST_PART = 4, 200
_TEXT_FIELDS = "text context evidence reason quote summary title path cwd limits warnings session"
_FREE_TEXT = frozenset(_TEXT_FIELDS.split())


class Mask:
    """Masks text. It learns what `messages` hide, to know it again without its label, or cut short."""

    def __init__(self, masking: Masking, messages: Iterable[Message] = ()) -> None:
        self._masking = masking
        self._clean: set[str] = set()
        self._learned = self._learn(messages) if masking != "none" else {}
        secrets = sorted((text for text, mask in self._learned.items() if mask == SECRET), key=len)
        self._secrets = re.compile("|".join(map(re.escape, reversed(secrets)))) if secrets else None

    def __call__(self, text: str) -> str:
        found = [] if text in self._clean else find_hidden(text, self._masking)
        if self._secrets:
            found += (Hidden(*span, SECRET) for span in find_as_shown(self._find_learned, text))
        if self._learned and "…" in text:
            found += self._cut_short(text)
        return well_formed(hide(text, joined(found)) if found else text)

    def values(self, value: _Value) -> _Value:
        """A copy of a report, or of a part of one, with all its free text masked."""
        masked: _Value = self._walk(value, "")
        return masked

    def _walk(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            return self(value) if field in _FREE_TEXT else well_formed(value)
        if isinstance(value, tuple):
            return tuple([self._walk(item, field) for item in value])
        if not isinstance(value, Struct):
            return value
        changed = {
            name: self._walk(item, name)
            for name, item in zip(value.__struct_fields__, astuple(value), strict=True)
            if (item and isinstance(item, tuple))
            or (isinstance(item, str) and (name in _FREE_TEXT or not item.isascii()))
        }
        return replace(value, **changed) if changed else value

    def _learn(self, messages: Iterable[Message]) -> dict[str, str]:
        """Each hidden text with its mask, as it was written, as it is shown, and as JSON would write it."""
        learned: dict[str, str] = {}
        counts: Counter[str] = Counter()  # By mask, so that a list of addresses leaves room for secrets.
        for message in messages:
            text = message.full_text
            if not (hidden := find_hidden(text, self._masking)) and text is message.text:
                self._clean.add(text)  # The search is most of what masking costs.
            for start, end, mask in hidden:
                shown = as_shown(text[start:end])
                # What a program printed after "password:" is often a plain word; what the user typed is not.
                is_telling = len(shown) >= _SHORTEST_LEARNED and (message.user_words or not shown.isalpha())
                if is_telling and shown != SECRET and counts[mask] < _MOST_LEARNED:
                    counts[mask] += shown not in learned
                    escaped = json.dumps(shown, ensure_ascii=False)[1:-1]
                    learned |= dict.fromkeys((text[start:end], shown, escaped), mask)
        return learned

    def _find_learned(self, text: str) -> Iterator[Span]:
        return (match.span() for match in self._secrets.finditer(text)) if self._secrets else iter(())

    def _cut_short(self, text: str) -> Iterator[Hidden]:
        """The start of something learned before an ellipsis, and the end of one after it."""
        for cut in re.finditer("…", text):
            at, past = cut.span()
            ending, opening = text[max(at - _SHORTEST_PART, 0) : at], text[past : past + _SHORTEST_PART]
            for whole, mask in self._learned.items():
                for length in _lengths(whole, ending):
                    if text.endswith(whole[:length], 0, at):
                        yield Hidden(at - length, at, mask)
                for length in _lengths(whole[::-1], opening[::-1]):
                    if text.startswith(whole[-length:], past):
                        yield Hidden(past, past + length, mask)


def _lengths(whole: str, ending: str) -> Iterator[int]:
    """Those of the starts of `whole` that end in `ending`."""
    place = -1
    while len(ending) == _SHORTEST_PART and (place := whole.find(ending, place + 1, _LONGEST_PART)) >= 0:
        yield place + len(ending)
