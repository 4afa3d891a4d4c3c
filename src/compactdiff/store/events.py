"""The record of each compaction, and a conversation's records joined into one Report."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from compactdiff.context.report import CompactionReport, JudgedFact, Report
from compactdiff.context.session import iso_time
from compactdiff.store.database import Reading
from compactdiff.store.encoding import decode


class Record(Struct, frozen=True, kw_only=True):
    """One compaction, as told by `source`: the engine, a watcher or a hook. This is a stored format."""

    source: str
    duration: float | None = None
    """In seconds."""
    overflow_retries: int = 0
    report: Report


class Event(Record, frozen=True, kw_only=True):
    """A stored record. Events become visible in the order of their ids, which are never used again."""

    id: int
    conversation: str
    time: str


def read_events(reading: Reading, scope: str, after: int) -> list[Event]:
    rows = reading.run(
        "SELECT e.key, name, e.time, event FROM events e JOIN conversations c ON c.key = e.conversation "
        f"WHERE e.key > ? AND {scope} ORDER BY e.key",
        after,
    )
    return [
        Event(id=key, conversation=name, time=iso_time(time), **asdict(decode(data, Record)))
        for key, name, time, data in rows
    ]


def joined_report(events: Sequence[Event]) -> Report:
    """Each event's compaction, numbered in order, under the latest that is known of the session."""
    compactions, count = [], 0
    for event in events:
        for compaction in event.report.compactions:
            count += compaction.index is not None
            compactions.append(replace(_numbered(compaction, count), time=compaction.time or event.time))
    reports = [event.report for event in events]
    return replace(
        reports[-1],
        session=events[-1].conversation,
        title=next((report.title for report in reversed(reports) if report.title), None),
        model=next((report.model for report in reversed(reports) if report.model), None),
        compactions=tuple(compactions),
        limits=_once(report.limits for report in reports),
        warnings=_once(report.warnings for report in reports),
    )


def _numbered(compaction: CompactionReport, index: int) -> CompactionReport:
    """A writer counts from its own start, so the numbers inside its facts move with the compaction's."""
    if compaction.index in (None, index):
        return compaction
    shift = index - (compaction.index or 0)

    def moved(number: int | None) -> int | None:
        return number + shift if number is not None and number + shift > 0 else None

    def renumbered(fact: JudgedFact) -> JudgedFact:
        origin = replace(fact.origin, compaction=moved(fact.origin.compaction))
        lineage = tuple(replace(step, compaction=moved(step.compaction)) for step in fact.lineage)
        return replace(fact, origin=origin, lineage=lineage)

    return replace(compaction, index=index, facts=tuple(map(renumbered, compaction.facts)))


def _once(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for group in groups for text in group))
