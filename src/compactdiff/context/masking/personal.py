"""E-mail addresses, phone numbers and home folders."""

import re
from collections.abc import Iterator

from compactdiff.context.masking.scanner import START, Scanner, Shape, Span
from compactdiff.context.text import deferred

_MAILBOX = deferred(r"(?:\\u[0-9a-fA-F]{4}|\\[a-z])?+([\w.%+-]*)$", re.ASCII)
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


def _address(match: re.Match[str]) -> Span | None:
    at = match.start()
    before = match.string[max(0, at - 80) : at]
    mailbox = _MAILBOX.search(before)[1]  # type: ignore[index]
    # "git@host:repo", "//user@host" and "icon@2x.png" only look like addresses.
    if mailbox in ("", "git") or before.endswith("//" + mailbox) or re.match(r"@\dx\.", match[0]):
        return None
    return at - len(mailbox), match.end()


# An excerpt may end inside the domain.
_DOMAIN = r"@(?:(?:[A-Za-z0-9-]{1,63}+\.){1,6}[A-Za-z]{2,24}\b|(?:[A-Za-z][\w.-]{0,80}+)?(?=…))"
address_spans = Scanner(Shape("@", _DOMAIN, _address)).spans


def phone_spans(text: str) -> Iterator[Span]:
    for run in _DIGITS.finditer(text):
        start, end = run.span()
        yield from (phone.span() for phone in _PHONE.finditer(text, start, end + 1))
        if _PHONE_LABEL.search(text, max(0, start - 24), start) and (
            phone := _LABELLED_PHONE.match(text, start)
        ):
            yield phone.span()


def home_spans(text: str) -> Iterator[Span]:
    if "sers" in text or "home" in text or "/root/" in text:
        yield from (home.span() for home in _HOME.finditer(text))
