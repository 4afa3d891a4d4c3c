"""Every session that the server has found, kept up to date by threads of its own."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from msgspec.structs import replace

from compactdiff.audit.dismissals import last_dismissal
from compactdiff.audit.history import History
from compactdiff.audit.log_index import LogIndex, stamp_of
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.reader.cache import last_change, last_in_force
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.errors import UnrecognisedInputError
from compactdiff.context.session import Session, iso_time
from compactdiff.evaluate.scan import existing, files_in, listed_sessions, title_from, why_unread
from compactdiff.formats.logs import read_log
from compactdiff.formats.source import Source
from compactdiff.monitor.observation import Observation
from compactdiff.render.prompt import render_prompt
from compactdiff.store import Store
from compactdiff.web.listing import Address, Entry, Listing, Shown, bare_entry, rounded_times, with_report
from compactdiff.web.stored import Stored, whole

_PAUSE = 1.0
_REST = 10  # Listing a large folder takes a tenth of the time at most.
_LONGEST_INDEX_REST = 10.0
_LOG_REST = 4  # A log that an agent is writing rests for this many times as long as it took to read.
_REPORTS_HELD = 3
_Audited = tuple[object, Entry]
"""An entry, after what its session looked like when it was audited."""

_log = logging.getLogger("compactdiff")


class Catalog:
    def __init__(self, places: Sequence[Path], store: Store, settings: Settings, masking: Masking) -> None:
        """No places means the agents' own."""
        self.store, self.masking = store, masking
        places = [place.resolve() for place in existing(places)]
        self.places = [Mask(masking)(str(place)) for place in places]
        self.listing = Listing((), (), None)
        self.scanned = Event()
        self.index = LogIndex(masking)
        self.unindexed: int | None = None
        """The logs that the index has yet to read for the first time; None before it has begun."""
        # Another judge would send every log on the machine to a model, unasked.
        self._logs = _Logs(places, replace(settings, judge="cached"), masking)
        self._stored = Stored(store, masking)
        self._stopping, self._index_is_stale = Event(), Event()
        self._unlisted: dict[str, Entry] = {}
        self._held_report = lru_cache(_REPORTS_HELD)(lambda path, name, _: self._logs.report(path, name))

    def start(self) -> None:
        for work in (self.refresh, self.refresh_index):
            Thread(target=self._follow, args=[work], name="compactdiff-catalog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    @property
    def progress(self) -> str:
        """Changes until all that was there at the start has been listed and indexed."""
        return f"{self.listing.unread}.{self.unindexed}"

    def entry(self, key: str) -> Entry | None:
        return self.listing.entries.get(key) or self._unlisted.get(key)

    def entry_at(self, address: Address) -> Entry:
        """A search also finds sessions that the list has yet to read, or leaves out."""
        key = address.key
        return self.entry(key) or self._unlisted.setdefault(key, bare_entry(address, Mask(self.masking)))

    def report(self, entry: Entry) -> Shown:
        """As the session stands now. A stored one is never held, as it may have been deleted since."""
        path, session = entry.address.path, entry.address.session
        if not path:
            return self._stored.report(session)
        return self._held_report(path, session, (stamp_of(path), last_dismissal()))

    def refresh(self) -> float:
        """Read what has changed. Gives the seconds to rest."""
        started = time.monotonic()
        changed = self._logs.changed()
        seconds = time.monotonic() - started
        if changed or not self.scanned.is_set():
            self._index_is_stale.set()
        if self._stored.refresh() or not self.scanned.is_set():
            self._publish(len(changed))
        published = time.monotonic()
        for done, path in enumerate(changed, 1):
            if self._stopping.is_set():
                break
            self._logs.read(path)
            if done == len(changed) or time.monotonic() - published > _PAUSE / 2:
                self._publish(len(changed) - done)
                published = time.monotonic()
        self.scanned.set()
        return _REST * seconds

    def refresh_index(self) -> float:
        """Its warnings are those that the list shows too."""
        if not self._index_is_stale.wait(_PAUSE):
            return 0
        self._index_is_stale.clear()
        started = time.monotonic()
        try:
            self.index.update(self._logs.files, self._indexed)
        except Exception:
            self._index_is_stale.set()
            raise
        self.unindexed = 0
        return min(_REST * (time.monotonic() - started), _LONGEST_INDEX_REST)

    def _indexed(self, done: int, total: int) -> None:
        if self.unindexed != 0:
            self.unindexed = total - done

    def _follow(self, work: Callable[[], float]) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = max(_PAUSE, work())
            except Exception as error:  # Such as a folder that vanishes while it is being listed.
                _log.warning("the sessions could not be refreshed, and will be tried again: %r", error)
                pause = _REST * _PAUSE

    def _publish(self, unread: int) -> None:
        entries = [*self._logs.entries(), *self._stored.entries.values()]
        self.listing = Listing(entries, self._stored.warnings, 0 if self.scanned.is_set() else unread)


# The sessions in agents' logs, read again only when a file changes.


class _Reading(NamedTuple):
    stamp: tuple[int, ...] = ()
    rests_until: float = 0
    entries: Mapping[str, _Audited] = {}
    """By session id."""
    last_change: float = 0


class _Logs:
    """One thread refreshes it while others read."""

    def __init__(self, places: Sequence[Path], settings: Settings, masking: Masking) -> None:
        self._places, self._settings, self._masking = places, settings, masking
        self._readings: dict[Path, _Reading] = {}
        self.files: list[Path] = []
        """All that were there at the last look, logs or not, the last written first."""

    def entries(self) -> list[Entry]:
        return [entry for reading in self._readings.copy().values() for _, entry in reading.entries.values()]

    def report(self, path: Path, session_id: str) -> Shown:
        session = read_log(path, session_id)
        report = audit_session(session, self._settings, self._masking, with_contexts=True)
        history = History([], () if session.compactions else session.messages)
        mask = Mask(self._masking, history.messages)
        messages = enumerate(history.messages)
        rest = [replace(whole(m, mask), turn=history.place(at).turn) for at, m in messages]
        return Shown(report, rest, {}, render_prompt(session, self._settings, self._masking))

    def changed(self) -> list[Path]:
        """The files to be read, the last written first, and those that have gone."""
        stamps = {path: stamp_of(path) for path in (*files_in(self._places), *self._readings)}
        paths = sorted(stamps, key=stamps.__getitem__, reverse=True)
        self.files, due = [path for path in paths if stamps[path]], []
        latest = _last_change()
        for path in paths:
            reading = self._readings.get(path, _Reading())
            is_stale = stamps[path] != reading.stamp or (reading.entries and reading.last_change != latest)
            if is_stale and time.monotonic() >= reading.rests_until:
                due.append(path)
        return due

    def read(self, path: Path) -> None:
        stamp, started, latest = stamp_of(path), time.monotonic(), _last_change()
        if not stamp:
            self._readings.pop(path, None)
            return
        # What was known stays listed if the file cannot be read now, as in the middle of a write.
        entries, warning = self._readings.get(path, _Reading()).entries, None
        try:
            sessions = listed_sessions(Source.open(path))
            entries = {session.id: self._audit(path, session, entries) for session in sessions}
        except UnrecognisedInputError as error:
            warning = str(error) if entries else None
        except Exception as error:  # One log, or one plug-in, must not stop the server.
            warning = why_unread(path, error)
        if warning:
            warned = (Mask(self._masking)(warning),)
            known = entries or {"": (None, self._entry(path, ""))}
            entries = {name: (None, replace(entry, warnings=warned)) for name, (_, entry) in known.items()}
        ended = time.monotonic()
        self._readings[path] = _Reading(stamp, ended + _LOG_REST * (ended - started), entries, latest)

    def _entry(self, path: Path, session_id: str) -> Entry:
        written, *_ = stamp_of(path) or (0,)
        return bare_entry(Address(path, session_id), Mask(self._masking), iso_time(written / 1e9))

    def _audit(self, path: Path, session: Session, known: Mapping[str, _Audited]) -> _Audited:
        """A database changes with any of its sessions, and the others need no second audit."""
        outline = session.updated, session.title, len(session.compactions), len(session.messages)
        look = outline, session.warnings, last_in_force(session), last_dismissal()
        if session.id in known and known[session.id][0] == look:
            return known[session.id]
        report = audit_session(session, self._settings, self._masking)
        observations = [Observation.of(compaction, source="log") for compaction in report.compactions]
        messages = dict.fromkeys(chain(*(each.before for each in session.compactions), session.messages))
        mask, entry = Mask(self._masking, () if report.title else messages), self._entry(path, session.id)
        title = report.title or title_from(mask(m.user_words) for m in messages if m.user_words)
        entry = replace(
            entry,
            name=title or entry.name,
            updated=session.updated or entry.updated,
            project=session.cwd and mask(session.cwd),
            cwd=session.cwd,
            times=rounded_times({session.updated or entry.updated, *(message.time for message in messages)}),
        )
        return look, with_report(entry, report, observations)


def _last_change() -> float:
    """Of what a report rests on beside its log."""
    return max(last_change(), last_dismissal())
