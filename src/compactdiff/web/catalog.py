"""Every session that the server has found, kept up to date by a thread of its own."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask, Masking
from compactdiff.config.settings import Settings
from compactdiff.store import Store
from compactdiff.web.entries import Entry, Shown
from compactdiff.web.listing import Listing
from compactdiff.web.logs import Logs, Stamp, stamp_of
from compactdiff.web.stored import Stored

_PAUSE = 1.0
_REST = 10  # Listing a large folder takes a tenth of the time at most.
_REPORTS_HELD = 3

_log = logging.getLogger("compactdiff")


class Catalog:
    def __init__(self, places: Sequence[Path], store: Store, settings: Settings, masking: Masking) -> None:
        """No places means the agents' own."""
        self.store, self.masking = store, masking
        self.places = [Mask(masking)(str(place)) for place in places]
        self.listing = Listing((), (), None)
        self.scanned = threading.Event()
        # Another judge would send every log on the machine to a model, unasked.
        self._logs = Logs(places, replace(settings, judge="lexical"), masking)
        self._stored = Stored(store, masking)
        self._stopping = threading.Event()
        self._held_report = lru_cache(_REPORTS_HELD)(self._report)

    def start(self) -> None:
        threading.Thread(target=self._follow, name="compactdiff-catalog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def report(self, entry: Entry) -> Shown:
        """As the session stands now. A stored one is never held, as it may have been deleted since."""
        path, session = entry.address.path, entry.address.session
        return self._held_report(path, session, stamp_of(path)) if path else self._stored.report(session)

    def refresh(self) -> float:
        """Read what has changed. Gives the seconds that it took to find out what had."""
        started = time.monotonic()
        changed = self._logs.changed()
        seconds = time.monotonic() - started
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
        return seconds

    def _follow(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = max(_PAUSE, _REST * self.refresh())
            except Exception as error:  # Such as a folder that vanishes while it is being listed.
                _log.warning("the sessions could not be refreshed, and will be tried again: %r", error)
                pause = _REST * _PAUSE

    def _publish(self, unread: int) -> None:
        self.listing = Listing(
            self._logs.entries() + self._stored.entries(),
            self._stored.warnings(),
            0 if self.scanned.is_set() else unread,
        )

    def _report(self, path: Path, session: str, _stamp: Stamp) -> Shown:
        return self._logs.report(path, session)
