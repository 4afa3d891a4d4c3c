"""Reach a verdict on each fact at one compaction, asking the judges only where alignment cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.audit.judges.base import Judge, Sides
from compactdiff.context.fact import SURVIVED, Fact, Judgement
from compactdiff.context.text import shorten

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
