"""Small operations on English and Chinese text."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
"""The ranges of Chinese characters, for use inside a character class."""

_MOST_REMEMBERED, _LONGEST_REMEMBERED = 1024, 16_000
_Read = TypeVar("_Read", bound=Callable[..., Any])


class _Deferred:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        return vars(self).setdefault(name, getattr(re.compile(self.pattern, self._flags), name))


def deferred(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """A pattern that is compiled when a method of it is first called for, which in many runs is never."""
    return cast(re.Pattern[str], _Deferred(pattern, flags))


_HAN_CHARACTER = deferred(f"[{HAN}]")
_SURROGATE = deferred("[\ud800-\udfff]")


def by_script(pattern: str) -> Callable[[str], re.Pattern[str]]:
    """Gives the pattern for a text: without `HAN` if it has no Chinese, as each use is slow to compile."""
    whole, quick = deferred(pattern), deferred(pattern.replace(HAN, HAN[0]))
    return lambda text: whole if has_chinese(text) else quick


def remembered(read: _Read) -> _Read:
    """For a function of a text, as a live conversation brings the same ones back at every call.

    Callers share its results, so they must not change them. A long text is not held on to.
    """
    cached = lru_cache(_MOST_REMEMBERED)(read)

    @wraps(read)
    def call(text: str, *rest: Any) -> Any:
        return (cached if len(text) <= _LONGEST_REMEMBERED else read)(text, *rest)

    return cast(_Read, call)


def has_chinese(text: str) -> bool:
    return not text.isascii() and _HAN_CHARACTER.search(text) is not None


def is_mostly_chinese(texts: Iterable[str]) -> bool:
    return sum(1 if has_chinese(text) else -1 for text in texts) > 0


def well_formed(text: str) -> str:
    """Replace lone surrogates, which logs hold after a cut through an emoji and UTF-8 cannot encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def lowered(text: str) -> str:
    """Lower case with every character in its place: "İ" is the one that grows when lowered."""
    return text.replace("İ", "I").lower()


def one_line(text: str) -> str:
    return " ".join(text.split())


def fenced(text: str) -> str:
    """Text in a Markdown fence that nothing inside it can close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}\n{text}\n{fence}"


def shorten(text: str, limit: int) -> str:
    """The start of `text` on one line, in at most `limit` characters."""
    line = one_line(text[: limit * 8])
    if len(line) <= limit and len(text) <= limit * 8:
        return line
    return line[: limit - 1].rstrip() + "…"
