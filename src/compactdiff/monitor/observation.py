"""One compaction as figures, with nothing of what was said in it. What cannot be known is None."""

from collections.abc import Iterable
from datetime import UTC, datetime
from statistics import fmean
from typing import Self, get_args

from msgspec import Struct

from compactdiff.audit.measures import loss_terms, was_at_stake
from compactdiff.context.fact import FactKind
from compactdiff.context.findings import FindingCode
from compactdiff.context.report import CompactionReport, JudgedFact
from compactdiff.context.session import CompactionKind

_SOURCES = ("engine", "watcher", "proxy", "hook", "log")
_TRIGGERS = ("auto", "curate", "early", "manual", "overflow", "unknown")
_ENTITIES: frozenset[FactKind] = frozenset({"entity", "name", "file", "value"})
_INSTRUCTIONS: frozenset[FactKind] = frozenset({"rule", "decision", "protected"})
_WORK: frozenset[FactKind] = frozenset({"request", "todo", "error"})
_UNUSABLE: frozenset[FindingCode] = frozenset({"empty-summary", "placeholder-summary", "refused-summary"})
_UNTRUE: frozenset[FindingCode] = frozenset({"invented", "summary-clash", "finished-as-open"})
_COST_OF_AN_UNTRUTH = 0.2


class Observation(Struct, frozen=True, kw_only=True):
    """`source`, `kind` and `trigger` become labels, so each is one of a few fixed words."""

    source: str
    kind: str
    trigger: str
    time: float | None
    """In seconds since 1970."""
    tokens_before: int
    tokens_after: int
    ratio: float | None
    loss_rate: float | None
    retained_entity_ratio: float | None
    summary_quality_score: float | None
    facts_decided: int
    facts_lost: int
    """These two are the terms of the loss rate."""
    protected_facts_lost: int
    keywords_lost: int
    duration: float | None
    overflow_retries: int

    @classmethod
    def of(
        cls,
        compaction: CompactionReport,
        *,
        source: str,
        duration: float | None = None,
        overflow_retries: int = 0,
    ) -> Self:
        """`source` is "engine", "watcher", "proxy" or "hook" as in a stored event, or else "log"."""
        lost, decided = loss_terms(() if compaction.loss_rate is None else compaction.facts)
        return cls(
            source=_one_of(_SOURCES, source),
            kind=_one_of(get_args(CompactionKind), compaction.kind),
            trigger=_one_of(_TRIGGERS, compaction.trigger or "unknown"),
            time=_seconds(compaction.time),
            tokens_before=compaction.tokens_before,
            tokens_after=compaction.tokens_after,
            ratio=compaction.ratio,
            loss_rate=compaction.loss_rate,
            retained_entity_ratio=_retained_entity_ratio(compaction),
            summary_quality_score=_summary_quality_score(compaction),
            facts_decided=decided,
            facts_lost=lost,
            protected_facts_lost=sum(f.kind == "protected" and f.newly_lost for f in compaction.facts),
            keywords_lost=sum(finding.code == "lost-keyword" for finding in compaction.findings),
            duration=duration,
            overflow_retries=overflow_retries,
        )


def _one_of(words: tuple[str, ...], word: str) -> str:
    return word if word in words else "other"


def _seconds(time: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat(time or "")
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _retained_entity_ratio(compaction: CompactionReport) -> float | None:
    """The share of people, places, names, files and values that crossed."""
    return None if compaction.hidden_summary else _share_kept(compaction.facts, _ENTITIES)


def _summary_quality_score(compaction: CompactionReport) -> float | None:
    """How much of what left the context the summary carries, lowered for each thing that it gets wrong."""
    if compaction.hidden_summary or compaction.summary is None:
        return None
    if any(finding.code in _UNUSABLE for finding in compaction.findings):
        return 0.0
    entrusted = [fact for fact in compaction.facts if fact.method != "alignment"]
    # By group, or a hundred identifiers would outweigh the user's three rules.
    shares = (_share_kept(entrusted, kinds) for kinds in (_INSTRUCTIONS, _WORK, _ENTITIES))
    known = [share for share in shares if share is not None]
    untruths = sum(finding.code in _UNTRUE and finding.severity != "note" for finding in compaction.findings)
    return fmean(known) * (1 - _COST_OF_AN_UNTRUTH) ** untruths if known else None


def _share_kept(facts: Iterable[JudgedFact], kinds: frozenset[FactKind]) -> float | None:
    crossed = [not fact.newly_lost for fact in facts if fact.kind in kinds and was_at_stake(fact)]
    return fmean(crossed) if crossed else None
