"""One compaction as figures, with nothing of what was said in it."""

from datetime import UTC, datetime
from typing import Self, get_args

from msgspec import Struct

from compactdiff.audit.measures import loss_terms
from compactdiff.context.report import CompactionReport
from compactdiff.context.session import CompactionKind
from compactdiff.monitor.scores import retained_entity_ratio, summary_quality_score

_SOURCES = ("engine", "watcher", "proxy", "hook", "log")
_TRIGGERS = ("auto", "curate", "early", "manual", "overflow", "unknown")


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
            retained_entity_ratio=retained_entity_ratio(compaction),
            summary_quality_score=summary_quality_score(compaction),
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
