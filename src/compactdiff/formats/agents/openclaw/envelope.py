"""Separate what the user typed from what OpenClaw puts around it."""

import re
from collections.abc import Iterator

from compactdiff.formats.agents.wrappers import unwrap

_SCRIPTED = (
    "[OpenClaw ",
    "Continue the OpenClaw runtime event.",
    "A new session was started via /new or /reset",
    "Pre-compaction memory flush.",
    "Read HEARTBEAT.md",
)
_MARK = "⟦openclaw:ctx⟧"
_HEADING_ENDS = (_MARK, "(untrusted metadata):", "(untrusted, for context):")
_WRAPPER = re.compile(
    r"<<<(?:BEGIN_)?(OPENCLAW_INTERNAL_CONTEXT|EXTERNAL_UNTRUSTED_CONTENT)"
    r'|<(active_memory_plugin)>|<(file) name="'
)
_TIME = re.compile(r"\A\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,40}\] *")
_SYSTEM_EVENT = ("System: ", "System (untrusted): ")  # On each line of a command's output, too.


def typed_words(text: str) -> str:
    """Empty if OpenClaw wrote all of it."""
    lines = _outside_blocks(iter(unwrap(_TIME.sub("", text), _WRAPPER)[0].split("\n")))
    typed = _TIME.sub("", "\n".join(lines).strip())
    return "" if typed.startswith(_SCRIPTED) else typed


def _outside_blocks(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        bare = line.strip()
        if bare == f"Context: {_MARK}":  # What a channel adds runs to the end.
            return
        if bare.endswith(_HEADING_ENDS):
            if first := next(lines, "").strip():
                _skip_past("```" if first == "```json" else "", lines)
        elif not line.startswith(_SYSTEM_EVENT):
            yield line


def _skip_past(closing: str, lines: Iterator[str]) -> None:
    for line in lines:
        if line.strip() == closing:
            return
