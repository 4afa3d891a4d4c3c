"""The sessions in agents' logs, read again only when a file changes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from compactdiff.audit.dismissals import last_dismissal
from compactdiff.audit.history import History
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.reader.cache import last_change, last_in_force
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.session import Session, iso_time
from compactdiff.evaluate.scan import title_from
from compactdiff.formats.discovery import default_logs, files_below
from compactdiff.formats.logs import read_log, read_sessions
from compactdiff.formats.source import Source
from compactdiff.monitor.observation import Observation
from compactdiff.render.prompt import render_prompt
from compactdiff.web.entries import Address, Entry, Shown, bare_entry, rounded_times, with_report
from compactdiff.web.originals import whole

Stamp = tuple[tuple[int, int], ...]
_REST = 4  # A log that an agent is writing rests for this many times as long as it took to read.


@dataclass(frozen=True)
class _Reading:
    stamp: Stamp = ()
    rests_until: float = 0
    entries: dict[str, tuple[object, Entry]] = field(default_factory=dict)
    """By session id, each with what the session looked like when it was audited."""
    last_model_reading: float = 0


class Logs:
    """One thread refreshes it while others read."""

    def __init__(self, places: Sequence[Path], settings: Settings, masking: Masking) -> None:
        """No places means the agents' own."""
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
        stamps = {path: stamp_of(path) for path in (*self._files(), *self._readings)}
        paths = sorted(stamps, key=lambda path: max(stamps[path], default=(0, 0)), reverse=True)
        self.files, due = [path for path in paths if stamps[path]], []
        latest = _last_change()
        for path in paths:
            reading = self._readings.get(path, _Reading())
            is_stale = stamps[path] != reading.stamp or (
                reading.entries and reading.last_model_reading != latest
            )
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
            entries = {session.id: self._audit(path, session, entries) for session in _sessions(path)}
        except UnrecognisedInputError as error:
            warning = str(error) if entries else None
        except InputError as error:
            warning = str(error)
        except Exception as error:  # One log, or one plug-in, must not stop the server.
            warning = f"{path} could not be read ({error!r}); see why with: compactdiff diff {path}"
        if warning:
            warned = (Mask(self._masking)(warning),)
            known = entries or {"": (None, self._entry(path, ""))}
            entries = {name: (None, replace(entry, warnings=warned)) for name, (_, entry) in known.items()}
        ended = time.monotonic()
        self._readings[path] = _Reading(stamp, ended + _REST * (ended - started), entries, latest)

    def _entry(self, path: Path, session_id: str) -> Entry:
        written, _ = max(stamp_of(path), default=(0, 0))
        return bare_entry(Address(path, session_id), Mask(self._masking), iso_time(written / 1e9))

    def _audit(
        self, path: Path, session: Session, known: dict[str, tuple[object, Entry]]
    ) -> tuple[object, Entry]:
        """A database changes with any of its sessions, and the others need no second audit."""
        look = (
            session.updated,
            session.title,
            len(session.compactions),
            len(session.messages),
            session.warnings,
            last_in_force(session),
            last_dismissal(),
        )
        if session.id in known and known[session.id][0] == look:
            return known[session.id]
        report = audit_session(session, self._settings, self._masking)
        observations = [Observation.of(compaction, source="log") for compaction in report.compactions]
        messages = dict.fromkeys(chain(*(each.before for each in session.compactions), session.messages))
        mask, entry = Mask(self._masking, () if report.title else messages), self._entry(path, session.id)
        entry = replace(
            entry,
            name=report.title
            or title_from(mask(m.user_words) for m in messages if m.user_words)
            or entry.name,
            updated=session.updated or entry.updated,
            project=session.cwd and mask(session.cwd),
            cwd=session.cwd,
            times=rounded_times({session.updated or entry.updated, *(message.time for message in messages)}),
        )
        return look, with_report(entry, report, observations)

    def _files(self) -> Iterator[Path]:
        for place in self._places:
            yield from files_below(place) if place.is_dir() else [place]
        if not self._places:
            yield from default_logs()


def stamp_of(path: Path) -> Stamp:
    """Empty if the file is gone. A running agent writes to its database's write-ahead log."""
    stamps = []
    with suppress(OSError):
        for file in (path, path.with_name(f"{path.name}-wal")):
            status = file.stat()
            if status.st_size:  # Opening a database can leave an empty one, which is no change.
                stamps.append((status.st_mtime_ns, status.st_size))
    return tuple(stamps)


def _sessions(path: Path) -> Iterator[Session]:
    """Side work logged inside its parent's file is listed only if it was compacted."""
    source = Source.open(path)
    for number, session in enumerate(read_sessions(source)):
        if session.compactions or source.is_database or not (number and session.parent):
            yield session


def _last_change() -> float:
    """Of what a report rests on beside its log."""
    return max(last_change(), last_dismissal())
