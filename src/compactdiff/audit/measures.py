"""The figures of a compaction."""

from collections import Counter
from collections.abc import Iterable, Sequence

from compactdiff.audit.crossing import Crossing
from compactdiff.context.fact import LOSS_RATE_KINDS, SURVIVED, ContentType
from compactdiff.context.report import ContentLoss, JudgedFact, MessageChange
from compactdiff.facts.content_types import content_type


def loss_rate(facts: Iterable[JudgedFact]) -> float | None:
    """The share of rules, decisions, todos and protected facts newly lost; None if none was decided."""
    lost, decided = loss_terms(facts)
    return lost / decided if decided else None


def loss_terms(facts: Iterable[JudgedFact]) -> tuple[int, int]:
    """The loss rate's numerator and denominator."""
    decided = [fact for fact in facts if fact.kind in LOSS_RATE_KINDS and was_at_stake(fact)]
    return sum(fact.newly_lost for fact in decided), len(decided)


def loss_by_content_type(
    crossing: Crossing, messages: Sequence[MessageChange], facts: Sequence[JudgedFact]
) -> tuple[ContentLoss, ...]:
    tokens: Counter[ContentType] = Counter()
    dropped: Counter[ContentType] = Counter()
    for message, change in zip(crossing.before, messages, strict=False):
        detected = content_type(message)
        tokens[detected] += change.tokens_before
        dropped[detected] += max(change.tokens_before - change.tokens_after, 0)
    decided = Counter(fact.content_type for fact in facts if was_at_stake(fact))
    lost = Counter(fact.content_type for fact in facts if fact.newly_lost and was_at_stake(fact))
    return tuple(
        ContentLoss(
            content_type=name,
            tokens=tokens[name],
            tokens_dropped=dropped[name],
            facts_decided=decided[name],
            facts_lost=lost[name],
        )
        for name in sorted({*tokens, *decided}, key=lambda name: (-tokens[name], name))
    )


def was_at_stake(fact: JudgedFact) -> bool:
    """Leaves out what is undecided, superseded or lost already, and remarks that are unlikely to stand."""
    is_a_remark = fact.is_instruction and not fact.is_clear_instruction
    return not is_a_remark and (fact.newly_lost or fact.verdict in SURVIVED)
