"""What is installed and found, and a change to a file, for the terminal."""

import difflib
from pathlib import Path
from typing import Literal

from msgspec import Struct

from compactdiff.context.masking import mask_secrets
from compactdiff.render.terminal import Screen, Sheet, Span, Style, display_width, pad

_DIFF_STYLES: dict[str, Style] = {"+": "good", "-": "bad", "@": "faint"}


class Check(Struct, frozen=True):
    """One thing that was looked at. `remedy` is the next step, if there is one."""

    subject: str
    text: str
    is_problem: bool = False
    remedy: str | None = None


class Checkup(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    checks: tuple[Check, ...]


def render_checks(checkup: Checkup, screen: Screen) -> str:
    """Lines are never wrapped, since their paths and commands are what the user copies next."""
    width = max(display_width(check.subject) for check in checkup.checks) + 2
    sheet, previous = Sheet(screen), None
    for check in checkup.checks:
        label = pad("" if check.subject == previous else check.subject, width)
        text: Span = ("bad", f"! {check.text}") if check.is_problem else ("plain", check.text)
        sheet.line(("strong", label), text, ("faint", f"; {check.remedy}" if check.remedy else ""))
        previous = check.subject
    return str(sheet)


def render_change(path: Path, old: str | None, new: str | None, screen: Screen) -> str:
    """A unified diff, with the keys that settings often hold masked."""
    sides = [mask_secrets(text or "").splitlines() for text in (old, new)]
    names = ["/dev/null" if text is None else str(path) for text in (old, new)]
    lines = difflib.unified_diff(sides[0], sides[1], names[0], names[1], lineterm="")
    return "".join(screen.paint(_DIFF_STYLES.get(line[:1], "plain"), line) + "\n" for line in lines)
