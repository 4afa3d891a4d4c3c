"""Hide secrets and personal details in text."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from compactdiff.context.masking.credentials import CREDENTIALS
from compactdiff.context.masking.escapes import find_as_shown
from compactdiff.context.masking.labels import LABELLED
from compactdiff.context.masking.personal import address_spans, home_spans, phone_spans
from compactdiff.context.masking.scanner import Scanner, Span

__all__ = ["find_secrets", "mask_secrets", "redact"]

Masking = Literal["secrets", "redact", "none"]
SECRET = "[secret]"

_SECRETS = Scanner(*CREDENTIALS, *LABELLED)
_PERSONAL = {"[email]": address_spans, "[phone]": phone_spans, "~": home_spans}
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[-+.\deE]++')


class Hidden(NamedTuple):
    start: int
    end: int
    mask: str


def find_secrets(text: str) -> list[Span]:
    """The start and end of each secret value, without its label: in order, and never overlapping."""
    return find_as_shown(_SECRETS.spans, text)


def mask_secrets(text: str) -> str:
    """Replace each key, token and password by `[secret]`."""
    return hide(text, find_hidden(text, "secrets"))


def redact(text: str) -> str:
    """Mask secrets, e-mail addresses, phone numbers and home folders, for sharing."""
    return hide(text, find_hidden(text, "redact"))


def find_hidden(text: str, masking: Masking) -> list[Hidden]:
    """All that a masking hides: in order, and never overlapping."""
    found = [Hidden(*span, SECRET) for span in find_secrets(text)] if masking != "none" else []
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
