"""A summariser that loses nothing, so that whatever is lost is the configuration's doing."""

_OPENING = "Summary by the stand-in, which repeats all that it was shown:"
_CLOSING = "(End of the stand-in's summary.)"

ABOUT_THE_SUMMARY = frozenset(
    {"barely-shrinks", "collapsed-summary", "cut-off-summary", "finished-as-open", "invented"}
    | {"leftover-detail", "summary-clash"}
)
"""Findings that would blame the configuration for the way in which the stand-in writes."""


def stand_in_summarizer(prompt: str) -> str:
    """Repeat the whole prompt. It takes a model's place in a test, and needs no key."""
    return f"{_OPENING}\n{prompt}\n{_CLOSING}"


def is_by_stand_in(summary: str | None) -> bool:
    """Whether this holds a summary by the stand-in that nothing cut afterwards."""
    return summary is not None and _OPENING in summary and _CLOSING in summary
