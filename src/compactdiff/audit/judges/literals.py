"""Look for a name, file, value or keyword anywhere in a context."""

import re
from collections.abc import Sequence
from functools import cached_property

from compactdiff.context.message import Message
from compactdiff.context.text import deferred, lowered
from compactdiff.text.terms import WordByWord

_WORD = deferred(r"[a-z0-9_]+")
_words_in = WordByWord(_WORD.findall)
_GOES_ON = deferred(r"[a-z0-9_]|(?<=\d)[.,]\d|-[a-z0-9]")
_WENT_BEFORE = deferred(r"(?<=[a-z0-9_])|(?<=\d[.,])\d")
_IN_A_FOLDER = deferred(r"(?<=[a-z0-9_-])|(?<=\w[/.])")
_ESCAPED_CHARACTER = deferred(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
# Many projects have several files of these names, so the name alone does not say which is meant.
_COMMON_FILE = deferred(r"(?:index|main|mod|lib|__init__|utils?|types|config|readme|package|page|route)\.\w+")


class Literals:
    """Everything that the model is sent, with tool output and call arguments."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages

    def find(self, text: str, *, joined: re.Pattern[str] = _WENT_BEFORE) -> str | None:
        """`text` as the context spells it, if it is there in any case and not inside a longer word."""
        wanted = _folded(text.strip())
        if not wanted or not self._words.issuperset(_WORD.findall(wanted)):
            return None
        start = -1
        while (start := self._folded.find(wanted, start + 1)) >= 0:
            end = start + len(wanted)
            joined_left = _WORD.match(wanted) and joined.match(self._folded, start)
            joined_right = _WORD.match(wanted[-1]) and _GOES_ON.match(self._folded, end)
            if not joined_left and not joined_right:
                return self._text[start:end]
        return None

    def find_tail(self, path: str) -> str | None:
        """The longest end of a path that is there and still tells the file from others."""
        parts = path.replace("\\", "/").strip("/").split("/")[-8:]
        name = parts[-1].lower()
        longest = None
        for count in range(2, len(parts) + 1):
            if not (found := self.find("/".join(parts[-count:]))):
                break
            longest = found
        if longest or "." not in name or _COMMON_FILE.fullmatch(name):
            return longest
        return self.find(name, joined=_IN_A_FOLDER)  # in another folder it is another file

    @cached_property
    def _text(self) -> str:
        pieces = []
        for message in self._messages:
            pieces.append(message.text)
            pieces += (_ESCAPED_CHARACTER.sub(_unescaped, call.arguments) for call in message.calls)
        return "\n".join(pieces)

    @cached_property
    def _folded(self) -> str:
        return _folded(self._text)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(_words_in(self._folded))


def _folded(text: str) -> str:
    """Lower case with every character in its place; JSON's escaped line breaks end a word as real ones do."""
    return lowered(text).replace("\\n", "  ").replace("\\t", "  ")


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16))
