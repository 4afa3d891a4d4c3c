"""Every session that the server has found, kept up to date by threads of its own."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from compactdiff.audit.dismissals import last_dismissal
from compactdiff.audit.log_index import LogIndex
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.config.settings import Settings
from compactdiff.store import Store
from compactdiff.web.entries import Address, Entry, Shown, bare_entry
from compactdiff.web.listing import Listing
from compactdiff.web.logs import Logs, Stamp, stamp_of
from compactdiff.web.stored import Stored

_PAUSE = 1.0
_REST = 10  # Listing a large folder takes a tenth of the time at most.
_LONGEST_INDEX_REST = 10.0
_REPORTS_HELD = 3

_log = logging.getLogger("compactdiff")


class Catalog:
    def __init__(self, places: Sequence[Path], store: Store, settings: Settings, masking: Masking) -> None:
        """No places means the agents' own."""
        self.store, self.masking = store, masking
        self.places = [Mask(masking)(str(place)) for place in places]
        self.listing = Listing((), (), None)
        self.scanned = threading.Event()
        self.index = LogIndex(masking)
        self.unindexed: int | None = None
        """The logs that the index has yet to read for the first time; None before it has begun."""
        # Another judge would send every log on the machine to a model, unasked.
        self._logs = Logs(places, replace(settings, judge="cached"), masking)
        self._stored = Stored(store, masking)
        self._stopping, self._index_is_stale = threading.Event(), threading.Event()
        self._unlisted: dict[str, Entry] = {}
        self._held_report = lru_cache(_REPORTS_HELD)(self._report)

    def start(self) -> None:
        for work in (self.refresh, self.refresh_index):
            threading.Thread(
                target=self._follow, args=(work,), name="compactdiff-catalog", daemon=True
            ).start()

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
        return self._held_report(path, session, stamp_of(path), last_dismissal())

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
        self.listing = Listing(
            self._logs.entries() + self._stored.entries(),
            self._stored.warnings(),
            0 if self.scanned.is_set() else unread,
        )

    def _report(self, path: Path, session: str, _stamp: Stamp, _dismissal: float) -> Shown:
        return self._logs.report(path, session)
