"""Findings about the keywords and patterns that the user watches."""

from collections.abc import Iterator

from compactdiff.audit.case import Case, finding
from compactdiff.config.patterns import matches
from compactdiff.context.report import Finding
from compactdiff.context.text import one_line

_MOST_FOR_A_PATTERN = 20


def check_watched(case: Case) -> Iterator[Finding]:
    watch, crossing = case.settings.watch, case.crossing
    if not (watch.keywords or watch.patterns) or crossing.compaction.hidden_summary:
        return
    left = "\n".join(message.full_text for message in crossing.changed)
    after = "\n".join(message.full_text for message in (*crossing.reloaded, *crossing.after))
    folded_left, folded_after = _folded(left), _folded(after)
    for keyword in watch.keywords:
        if _folded(keyword) in folded_left and _folded(keyword) not in folded_after:
            yield finding("lost-keyword", f"The watched keyword “{keyword}” was lost.", quote=keyword)
    for pattern in watch.patterns:
        # Matches are compared, not searched for, or INC-44 would pass for kept inside INC-4471.
        kept = set(map(_folded, matches(pattern, after)))
        lost = [text for text in dict.fromkeys(matches(pattern, left)) if _folded(text) not in kept]
        for text in lost[:_MOST_FOR_A_PATTERN]:
            among = f", one of {len(lost)}" if len(lost) > _MOST_FOR_A_PATTERN else ""
            yield finding("lost-keyword", f"“{text}” was lost{among}; it matches {pattern}", quote=text)


def _folded(text: str) -> str:
    return one_line(text).casefold()
