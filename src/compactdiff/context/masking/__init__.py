"""Hide secrets and personal details in text."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from compactdiff.context.masking.scanner import START, Scanner, Shape, Span, find_as_shown
from compactdiff.context.masking.secrets import secret_spans
from compactdiff.context.text import deferred, remembered

__all__ = ["find_secrets", "mask_secrets", "redact"]

Masking = Literal["secrets", "redact", "none"]
SECRET = "[secret]"

_JSON_TOKEN = deferred(r'"(?:[^"\\]++|\\.)*+"?|[-+.\deE]++')
_MAILBOX = deferred(r"(?:\\u[0-9a-fA-F]{4}|\\[a-z])?+([\w.%+-]*)$", re.ASCII)
# An excerpt may end inside the domain.
_DOMAIN = r"@(?:(?:[A-Za-z0-9-]{1,63}+\.){1,6}[A-Za-z]{2,24}\b|(?:[A-Za-z][\w.-]{0,80}+)?(?=…))"
_DIGITS = deferred(r"[+(\d][\d ().-]{6,}+", re.ASCII)
_PHONE = deferred(
    rf"""{START}(?<![./+=\#-])(?:
        \+[1-9]\d{{0,2}}[ .-]?(?:\(\d{{1,4}}\)[ .-]?)?\d(?:[ -]?\d){{6,11}}
      | (?:\+?1[ .-])?(?:\(\d{{3}}\)\ ?\d{{3}}[ .-]|\d{{3}}-\d{{3}}-|\d{{3}}\.\d{{3}}\.)\d{{4}}
      | (?:86[ -]?)?1[3-9]\d(?:\d{{8}}|[ -]\d{{4}}[ -]\d{{4}})  # a Chinese mobile
      | 0\d{{2,3}}-\d{{7,8}}  # a Chinese landline
    )(?!\w|[.-]\d)""",
    re.VERBOSE | re.ASCII,
)
_PHONE_LABEL = deferred(r"(?i)(?:phone|mobile|\btel|电话|手机)(?:[ _]?number|号码?)?(?: is|是|为)?\W{0,5}$")
_LABELLED_PHONE = deferred(r"\d(?:[ -]?\d){6,14}(?![\w.-]?\d|\w)", re.ASCII)
_ACCOUNT = r"(?!(?:Shared|Public|Default)\b)[\w-]++(?:\.[\w-]++)*+"
_HOME = deferred(
    rf"""{START}(?<![.~])(?:
        [A-Za-z]:(?:\\+|/)[Uu]sers(?:\\+|/)(?:\w+\ \w+(?=[\\/])|{_ACCOUNT})
      | (?:/mnt/[a-z]|/[a-z]|/var)?/(?:Users|home)/{_ACCOUNT}
      | /root(?=/)
      | (?<!-)(?:[A-Z]-|-)?-(?:Users|home)-[A-Za-z0-9_.]++(?:(?=-)|(?<!-dir))  # a project folder's name
    )""",
    re.VERBOSE,
)


class Hidden(NamedTuple):
    start: int
    end: int
    mask: str


def find_secrets(text: str) -> list[Span]:
    """The start and end of each secret value, without its label: in order, and never overlapping."""
    return list(_secrets(text))


@remembered
def _secrets(text: str) -> list[Span]:
    return find_as_shown(secret_spans, text)


def mask_secrets(text: str) -> str:
    """Replace each key, token and password by `[secret]`."""
    return hide(text, [Hidden(*span, SECRET) for span in found]) if (found := _secrets(text)) else text


def redact(text: str) -> str:
    """Mask secrets, e-mail addresses, phone numbers and home folders, for sharing."""
    return hide(text, find_hidden(text, "redact"))


def find_hidden(text: str, masking: Masking) -> list[Hidden]:
    """All that a masking hides: in order, and never overlapping."""
    found = [Hidden(*span, SECRET) for span in _secrets(text)] if masking != "none" else []
    for mask, find in _PERSONAL.items() if masking == "redact" else ():
        # Blanked, or the end of "ann:password@db.example.com" would pass for an address.
        rest = _replace(text, ((start, end, "*" * (end - start)) for start, end, _ in found))
        found = joined(found + [Hidden(*span, mask) for span in find_as_shown(find, rest)])
    return found


def joined(hidden: Iterable[Hidden]) -> list[Hidden]:
    """In order. Those that overlap become one, under the first one's mask."""
    result: list[Hidden] = []
    for each in sorted(hidden):
        if result and each.start < result[-1].end:
            result[-1] = result[-1]._replace(end=max(each.end, result[-1].end))
        else:
            result.append(each)
    return result


def hide(text: str, hidden: list[Hidden]) -> str:
    if not hidden:
        return text
    numbers = _json_numbers(text) if any(text[end - 1].isdigit() for _, end, _ in hidden) else set()
    return _replace(
        text, ((start, end, f'"{mask}"' if (start, end) in numbers else mask) for start, end, mask in hidden)
    )


def _replace(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, new in changes:
        pieces += text[position:start], new
        position = end
    return "".join(pieces) + text[position:]


def _json_numbers(text: str) -> set[Span]:
    """Where JSON text has a number, whose mask needs quotes if the text is to stay valid."""
    if not re.match(r'\s*(?:\{\s*"|\[\s*(?:[\[{"]|[-\d.]+\s*[,\]]))', text):
        return set()
    return {token.span() for token in _JSON_TOKEN.finditer(text) if text[token.start()] != '"'}


def _address(match: re.Match[str]) -> Span | None:
    at = match.start()
    before = match.string[max(0, at - 80) : at]
    mailbox = _MAILBOX.search(before)[1]  # type: ignore[index]
    # "git@host:repo", "//user@host" and "icon@2x.png" only look like addresses.
    if mailbox in ("", "git") or before.endswith("//" + mailbox) or re.match(r"@\dx\.", match[0]):
        return None
    return at - len(mailbox), match.end()


def _phone_spans(text: str) -> Iterator[Span]:
    for run in _DIGITS.finditer(text):
        start, end = run.span()
        yield from (phone.span() for phone in _PHONE.finditer(text, start, end + 1))
        if _PHONE_LABEL.search(text, max(0, start - 24), start) and (
            phone := _LABELLED_PHONE.match(text, start)
        ):
            yield phone.span()


def _home_spans(text: str) -> Iterator[Span]:
    if "sers" in text or "home" in text or "/root/" in text:
        yield from (home.span() for home in _HOME.finditer(text))


_PERSONAL = {
    "[email]": Scanner(Shape("@", _DOMAIN, _address)).spans,
    "[phone]": _phone_spans,
    "~": _home_spans,
}
