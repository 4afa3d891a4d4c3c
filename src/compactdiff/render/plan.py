"""A dry run for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import get_args

from compactdiff.engine.preview import Fate, Preview
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, Sheet, Style, clip

_HEADER = f"{'':<13}{'Messages':>8}{'Tokens':>11}{'After':>10}  Which"
_STYLES: dict[Fate, Style] = {"kept": "good", "shortened": "doubt", "dropped": "bad", "added": "accent"}
_MOST_RANGES = 40


def render_plan(plan: Preview, strategy: str, screen: Screen) -> str:
    sizes = f"{plan.tokens_before:,} → {plan.tokens_after:,} tokens"
    sheet = Sheet(screen)
    sheet.heading("Plan", wording.joined(f"strategy {strategy}", sizes, f"budget {plan.budget:,}"))
    sheet.line()
    sheet.line(("faint", _HEADER))
    added = "the handoff" if plan.has_handoff else "markers for what left"
    for part in sorted(plan.parts, key=lambda part: get_args(Fate).index(part.fate)):
        which = added if part.fate == "added" else ", ".join(islice(_ranges(part.indices), _MOST_RANGES))
        figures = f"{part.count:>8,}{part.tokens_before:>11,}{part.tokens_after:>10,}  "
        figures += clip(which, max(screen.width - len(_HEADER) + 5, 10))
        sheet.line((_STYLES[part.fate], f"  {part.fate:<11}"), ("plain", figures))
    if tokens := plan.tool_tokens:
        sheet.line(("plain", f"  {'tools':<19}{tokens:>11,}{tokens:>10,}  their definitions"))
    sheet.line()
    sheet.line(("faint", "No model was called and nothing was written."))
    return str(sheet)


def _ranges(indices: Sequence[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(indices), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (index for _, index in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)
