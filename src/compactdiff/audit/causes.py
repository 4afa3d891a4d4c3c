"""Why a fact was lost, where the input shows it."""

import re
from functools import lru_cache

from compactdiff.audit.crossing import Crossing
from compactdiff.context.fact import Fact
from compactdiff.context.report import Cause
from compactdiff.context.text import deferred

_POINTS_TO_A_COPY = deferred(
    r"\b(?:saved|stored|written|offloaded|archived|available)\b[^\n]{0,80}?[\w.~-]*/[\w.-]"
    r"|\brecall\b[^\n]{0,20}\bid\b|(?:保存|存储|转存)[到在至于][^\n]{0,20}/",
    re.IGNORECASE,
)
_OPENING, _ENDING = 500, 80
_FRAMING = deferred(r"\\[nrt]|&#?\w{2,5};|[\W_]")


def cause_of_loss(fact: Fact, holders: tuple[int, ...], crossing: Crossing) -> Cause | None:
    """`holders` are the indices of the messages before that said it."""
    remains = [crossing.after[crossing.successors[i]].text for i in holders if i in crossing.successors]
    if any(_points_to_a_copy(text[:_OPENING]) for text in [*remains, crossing.summary or ""]):
        return "offloaded"
    if crossing.kind != "summary":
        return "cleared-unread" if holders and _is_unread(holders[0], crossing) else "cut"
    return _summariser_cause(fact, holders, crossing)


@lru_cache(maxsize=16)  # Every fact that a summary lost asks about the same text.
def _points_to_a_copy(text: str) -> bool:
    return _POINTS_TO_A_COPY.search(text) is not None


def _is_unread(index: int, crossing: Crossing) -> bool:
    """The model has read a result only once it has answered after it."""
    before = crossing.before
    return before[index].role == "tool" and all(
        before[i].role != "assistant" for i in range(index, len(before))
    )


def _summariser_cause(fact: Fact, holders: tuple[int, ...], crossing: Crossing) -> Cause | None:
    compaction = crossing.compaction
    if compaction.summarizer_input is not None:
        # A carried fact reaches the summariser, if at all, inside the previous summary.
        carriers = (
            [fact.text] if holders else [m.text[-_ENDING:] for m in crossing.before if m.voice == "summary"]
        )
        if any(_bare(text) in _bare_input(compaction.summarizer_input) for text in carriers):
            return "dropped-by-summariser"
        return "never-shown" if carriers or not compaction.summarizer_input else None
    limit = compaction.summarizer_result_limit
    messages = [crossing.before[index] for index in holders]
    if limit and messages and all(m.role == "tool" and fact.text not in m.text[:limit] for m in messages):
        return "never-shown"
    # Agents show their summariser all that they drop. Of two bare snapshots that cannot be known.
    return "dropped-by-summariser" if compaction.kind else None


def _bare(text: str) -> str:
    """Only letters and digits, because frameworks escape the messages that they show a summariser."""
    return _FRAMING.sub("", text)


_bare_input = lru_cache(maxsize=1)(_bare)
