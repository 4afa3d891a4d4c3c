"""What the server remembers of a session: enough to list it, count it and find it again."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.audit.measures import was_at_stake
from compactdiff.audit.privacy import Mask
from compactdiff.context.report import MessageText, Report
from compactdiff.evaluate.results import PlacedFinding
from compactdiff.evaluate.tally import Tally, Tried, marks_of
from compactdiff.monitor.observation import Observation
from compactdiff.render import wording
from compactdiff.render.html.story import session_digest


class Address(Struct, frozen=True):
    """A session in a log, or with no `path` a conversation in the store. It is not masked, or ever shown."""

    path: Path | None
    session: str

    @property
    def key(self) -> str:
        """Names it in a URL, and stays the same when the server starts again."""
        identity = f"{self.path}\0{self.session}".encode(errors="surrogatepass")
        return blake2b(identity, digest_size=10).hexdigest()


class Entry(Struct, frozen=True, kw_only=True):
    """Its text is masked, but for `cwd`. `tone` is the headline's, and None if nothing was compacted."""

    address: Address
    name: str
    place: str
    """Its log, or its place in the store."""
    updated: str
    project: str | None = None
    cwd: str | None = None
    times: frozenset[str] = frozenset()
    """When it was active, to ten minutes: which days those are depends on the reader's zone."""
    about: str = ""
    tone: str | None = None
    headline: str | None = None
    lost: int = 0
    has_lost_turns: bool = False
    worst_loss: str | None = None
    warnings: tuple[str, ...] = ()
    version: str = ""
    """Changes when the session gains a compaction, a finding or a warning."""
    tally: Tally | None = None
    observations: tuple[Observation, ...] = ()


class Shown(NamedTuple):
    """What a session's page is made from. `rest` holds the messages that are in no context."""

    report: Report
    rest: list[MessageText]
    originals: dict[str, MessageText]
    """Those in the store, by id."""
    prompt: str | None = None


def bare_entry(address: Address, mask: Mask, updated: str = "") -> Entry:
    """What can be said of a session without reading it."""
    path = address.path
    return Entry(
        address=address,
        name=mask(address.session or (path.name if path else "")),
        place=mask(str(path)) if path else "in the store",
        updated=updated,
        times=rounded_times([updated]),
    )


def with_report(entry: Entry, report: Report, observations: Sequence[Observation]) -> Entry:
    losses = session_digest(report)
    lost = [fact for fact in losses.instructions if fact.is_gone] if losses else []
    findings = sum(len(compaction.findings) for compaction in report.compactions)
    return replace(
        entry,
        about=wording.overview(report),
        tone=losses.tone if losses else None,
        headline=losses.headline if losses else None,
        lost=len(lost),
        has_lost_turns=any(compaction.lost_turns for compaction in report.compactions[-1:]),
        worst_loss=lost[0].text + wording.about(lost[0]) if lost else None,
        warnings=report.warnings,
        version=f"{entry.version}.{len(report.compactions)}.{findings}.{len(report.warnings)}",
        tally=_tally(entry, report) if losses else None,
        observations=tuple(observations),
    )


def rounded_times(times: Iterable[str | None]) -> frozenset[str]:
    return frozenset(f"{time[:15]}0Z" for time in times if time)


def _tally(entry: Entry, report: Report) -> Tally:
    """Only what `find_habits` reads, as thousands of these are held. Its `path` is the session's key."""
    numbered = [compaction for compaction in report.compactions if compaction.index]
    facts = [
        Tried(f.kind, f.text, True, True, f.id)
        if f.stands and f.newly_lost
        else Tried(f.kind, "", False, f.newly_lost, "")
        for compaction in numbered
        for f in compaction.facts
        if was_at_stake(f)
    ]
    errors = [
        PlacedFinding(code=found.code, severity=found.severity, text="", quote=found.quote, remedy="")
        for compaction in numbered
        for found in compaction.findings
        if found.severity == "error"
    ]
    return Tally(
        title=entry.name,
        path=entry.address.key,
        cwd=entry.project,
        marks=marks_of(report),
        facts=tuple(facts),
        findings=tuple(errors),
    )
