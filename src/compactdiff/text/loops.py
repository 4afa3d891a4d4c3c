"""Tell when a model has fallen into repeating itself."""

import re
from collections import Counter

from compactdiff.context.text import deferred

_WORD = deferred(r"[a-z]+|[^\W\d_]", re.IGNORECASE)
_RUN = 6
_TIMES = 8
_SHARE = 0.4


def is_looping(text: str) -> bool:
    """Whether much of it is runs of words that come again and again. Numbers between them do not count."""
    words = _WORD.findall(text)
    runs = Counter(zip(*(words[start:] for start in range(_RUN)), strict=False))
    return sum(count for count in runs.values() if count >= _TIMES) > _SHARE * max(runs.total(), 1)
