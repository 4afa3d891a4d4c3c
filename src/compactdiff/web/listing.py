"""What the server remembers of each session, and the reader's choice among them."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.context.report import MessageText, Report
from compactdiff.evaluate.tally import Tally, tally_of, without_copies
from compactdiff.monitor.observation import Observation
from compactdiff.render import wording
from compactdiff.render.html.story import session_digest

PAGE_SIZE = 25
_LONGEST = 500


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
    """Only what `find_habits` reads, as thousands of these are held. Its `path` is the session's key."""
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
    name, place = mask(address.session or (path.name if path else "")), mask(str(path or "in the store"))
    return Entry(address=address, name=name, place=place, updated=updated, times=rounded_times([updated]))


def with_report(entry: Entry, report: Report, observations: Sequence[Observation]) -> Entry:
    losses = session_digest(report)
    lost = [fact for fact in losses.instructions if fact.is_gone] if losses else []
    counted = tally_of(report, [each for each in report.compactions if each.index], entry.project)
    errors = tuple(found for found in counted.findings if found.severity == "error" and found.compaction)
    return replace(
        entry,
        about=wording.overview(report),
        tone=losses.tone if losses else None,
        headline=losses.headline if losses else None,
        lost=len(lost),
        has_lost_turns=any(compaction.lost_turns for compaction in report.compactions[-1:]),
        worst_loss=lost[0].text + wording.about(lost[0]) if lost else None,
        warnings=report.warnings,
        version=f"{entry.version}.{len(report.compactions)}.{len(counted.findings)}.{len(report.warnings)}",
        tally=replace(counted, title=entry.name, path=entry.address.key, findings=errors) if losses else None,
        observations=tuple(observations),
    )


def rounded_times(times: Iterable[str | None]) -> frozenset[str]:
    return frozenset(f"{time[:15]}0Z" for time in times if time)


@dataclass(frozen=True)
class Choice:
    """The query of an address. `zone` is the reader's, in which `day` is meant."""

    q: str = ""
    project: str = ""
    day: str = ""
    zone: str = ""
    order: str = ""
    all: str = ""
    start: int = 0

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "Choice":
        given = {field.name: query.get(field.name, "")[:_LONGEST].strip() for field in fields(cls)}
        start = given.pop("start")
        return cls(**given, start=int(start[:9]) if start.isascii() and start.isdigit() else 0)

    @property
    def query(self) -> str:
        return urlencode({name: value for name, value in asdict(self).items() if value})

    @cached_property
    def period(self) -> tuple[datetime, datetime] | None:
        """From the day's first moment to the next day's. An unknown zone is taken for this machine's."""
        zone = None
        with suppress(KeyError, ValueError, OSError):
            zone = ZoneInfo(self.zone)
        with suppress(ValueError, OverflowError, OSError):
            start = datetime.combine(date.fromisoformat(self.day), datetime.min.time(), zone)
            return start.astimezone(UTC), (start + timedelta(days=1)).astimezone(UTC)
        return None

    def allows(self, entry: Entry) -> bool:
        if self.project and entry.project != self.project:
            return False
        if not self.period:
            return True
        start, end = (moment.isoformat()[:16] for moment in self.period)
        return any(start <= time[:16] < end for time in entry.times)


class Listing:
    """It never changes, so a request may take its time over it."""

    def __init__(self, found: Sequence[Entry], warnings: Sequence[str], unread: int | None) -> None:
        """`unread` counts the files that the first scan has yet to read; None before it has listed them."""
        self.entries = {entry.address.key: entry for entry in found}
        self.warnings, self.unread = warnings, unread
        self.version = str(time.time_ns())

    @cached_property
    def listed(self) -> list[Entry]:
        """The newest first. A hook stores what its agent also logs, and the log shows more."""
        found = self.entries.values()
        logged = {entry.address.session for entry in found if entry.address.path}
        listed = (entry for entry in found if entry.address.path or entry.address.session not in logged)
        return sorted(listed, key=lambda entry: (entry.updated, entry.place), reverse=True)

    @cached_property
    def copies(self) -> set[str | None]:
        """The keys of the logs whose compactions another log holds too."""
        tallies = [e.tally for e in sorted(self.listed, key=lambda e: (len(e.warnings), e.place)) if e.tally]
        return {counted.path for counted in tallies} - {counted.path for counted in without_copies(tallies)}

    @property
    def observations(self) -> list[Observation]:
        return [observation for entry in self.entries.values() for observation in entry.observations]

    def chosen(self, choice: Choice) -> list[Entry]:
        entries = list(filter(choice.allows, self.listed))
        if choice.order == "loss":
            entries.sort(key=lambda entry: (-entry.lost, entry.tone != "doubt", not entry.tone))
        return entries
