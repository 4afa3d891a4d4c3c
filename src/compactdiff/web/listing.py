"""The sessions that were known at one moment, and the reader's choice among them."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from compactdiff.evaluate.tally import without_copies
from compactdiff.monitor.observation import Observation
from compactdiff.web.entries import Entry

PAGE_SIZE = 25
_LONGEST = 500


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
