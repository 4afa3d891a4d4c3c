"""Users' regular expressions, in RE2's syntax. None can run for ever.

RE2 takes time in step with the text, but lacks wheels for some systems. Where it is not installed,
`regex` runs the same patterns under a time limit.
"""

import re
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.text import well_formed

_SECONDS, _CHARACTERS_A_SECOND = 1.0, 200_000
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<set>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\])"
    r"|(?P<foreign>\(\?(?:<?[=!]|[>(|&R\d]|P[=>])|\\(?:[1-9](?![0-7])|[gKGZ])|[*+?]\+)"
    r"|\\[xpP]\{[^}]*+\}|\\.|\{\d++,?\d*+\}|.",
    re.DOTALL,
)
_KNOWS_ONLY_ASCII = re.compile(r"\\[wWdDsSbB]|\[:\^?\w+:\]")
_MOST_REPEATS = 1000


def matches(pattern: str, text: str) -> list[str]:
    """The text of each match that is not empty."""
    compiled, text = compile_pattern(pattern), well_formed(text)
    seconds = _SECONDS + len(text) / _CHARACTERS_A_SECOND
    limit = {} if type(compiled).__module__ == "re2" else {"timeout": seconds}
    try:
        return [found for match in compiled.finditer(text, **limit) if (found := match[0])]
    except (TimeoutError, MemoryError):
        raise InputError(
            f"the pattern {pattern!r} was stopped after {seconds:.0f} s on one text; simplify its repeats, "
            "or install the re2 extra, which runs any pattern quickly: pip install '.[re2]'"
        ) from None


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> Any:
    try:
        return _with_re2(pattern) if find_spec("re2") else _with_regex(pattern)
    except ValueError as error:
        raise InputError(
            f"the pattern {pattern!r} is invalid ({error}); use RE2 syntax, without look-around"
        ) from None


def _with_re2(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0]
        raise ValueError(cause.decode(errors="replace") if isinstance(cause, bytes) else cause) from None


def _with_regex(pattern: str) -> Any:
    """It is held to RE2's syntax and meanings, so that a team can share its settings."""
    import regex

    ends = {r"\z": r"\Z", "$": "$" if re.search(r"\(\?[a-zA-Z]*m", pattern) else r"\Z"}

    def translated(token: re.Match[str]) -> str:
        if token["foreign"]:
            raise ValueError(f"RE2 has no {token[0]}")
        if token["quoted"] is not None:
            return re.escape(token["quoted"])
        if token[0][0] == "{" and any(int(n) > _MOST_REPEATS for n in re.findall(r"\d+", token[0])):
            raise ValueError(f"invalid repetition size: {token[0]}")
        text = re.sub(r"\\x\{([\da-fA-F]{1,8})\}", lambda code: rf"\U{code[1]:0>8}", token[0])
        is_ascii = _KNOWS_ONLY_ASCII.search(text) and r"\p" not in text.lower()
        return f"(?a:{text})" if is_ascii else ends.get(text, text)

    try:
        return regex.compile(_TOKEN.sub(translated, pattern))
    except (regex.error, RecursionError) as error:
        raise ValueError(getattr(error, "msg", error)) from None
