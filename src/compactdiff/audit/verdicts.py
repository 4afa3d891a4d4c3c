"""A fact's verdict at one compaction, and its cause. Judges are asked only where alignment cannot tell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.audit.judges.base import Judge, Sides
from compactdiff.context.fact import SURVIVED, Fact, Judgement
from compactdiff.context.report import Cause
from compactdiff.context.text import deferred, shorten

_QUOTE = 200
_UNREADABLE = {"encrypted": "the summary is encrypted", "missing": "the summary is not in the file"}
_NEVER_SAID = Judgement("unknown", "alignment", reason="not found before this compaction either")


@dataclass(frozen=True)
class Candidate:
    """A fact that faces a compaction."""

    fact: Fact
    holders: tuple[int, ...]
    """The indices of the messages before that say it."""
    is_known: bool
    """Whether it is certain that the context held it at some time."""


def decide(
    candidates: Sequence[Candidate], crossing: Crossing, history: History, sides: Sides, judge: Judge
) -> list[Judgement]:
    settled = [_settle(candidate, crossing, history) for candidate in candidates]
    undecided = [candidate for candidate, judgement in zip(candidates, settled, strict=True) if not judgement]
    judged = iter(_ask(undecided, crossing, sides, judge))
    return [judgement or next(judged) for judgement in settled]


def _settle(candidate: Candidate, crossing: Crossing, history: History) -> Judgement | None:
    fact = candidate.fact
    if fact.superseded_at is not None and fact.superseded_at < history.horizon(crossing):
        ending = history.messages[fact.superseded_at]
        evidence = shorten(ending.text if ending.role == "assistant" else ending.user_words, _QUOTE)
        return Judgement("superseded", "conversation", evidence or None)
    intact = [crossing.before[index] for index in candidate.holders if crossing.statuses[index] == "kept"]
    if not intact:
        return None
    if fact.role == "user" and not any(fact.text.casefold() in message.text.casefold() for message in intact):
        return Judgement("reworded", "alignment", shorten(intact[-1].user_words or intact[-1].text, _QUOTE))
    return Judgement("kept", "alignment", fact.text)


def _ask(candidates: Sequence[Candidate], crossing: Crossing, sides: Sides, judge: Judge) -> list[Judgement]:
    if not candidates:
        return []
    judgements = judge.judge([candidate.fact for candidate in candidates], sides)
    judged = list(zip(candidates, judgements, strict=True))
    unproven = [c.fact for c, judgement in judged if not c.is_known and judgement.verdict not in SURVIVED]
    earlier = judge.judge(unproven, Sides(crossing.before, crossing.before, sides.history))
    never_said = {fact for fact, was in zip(unproven, earlier, strict=True) if was.verdict not in SURVIVED}
    return [
        _NEVER_SAID if c.fact in never_said else qualified(judgement, crossing) for c, judgement in judged
    ]


def qualified(judgement: Judgement, crossing: Crossing) -> Judgement:
    """Take back what the input cannot prove."""
    if judgement.verdict in SURVIVED:
        return judgement
    hidden = crossing.compaction.hidden_summary
    if hidden and judgement.verdict != "superseded":
        return Judgement("unknown", "alignment", reason=_UNREADABLE[hidden])
    if judgement.verdict == "altered" and _stood_before(judgement.evidence or "", crossing):
        return Judgement("lost", judgement.method)
    return judgement


def _stood_before(evidence: str, crossing: Crossing) -> bool:
    """A look-alike in a kept message is another statement, not what the compaction made of this one."""
    kept = (crossing.before[index] for index in crossing.successors if crossing.statuses[index] == "kept")
    return evidence not in (crossing.summary or "") and any(evidence in m.user_words for m in kept)


# Why a fact was lost, where the input shows it.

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
