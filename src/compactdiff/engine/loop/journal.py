"""What a Compactor keeps in the store and tells the log. No failure here may break the agent."""

import logging
import threading
from collections.abc import Callable

import msgspec

from compactdiff.audit.trail import Trail
from compactdiff.context.errors import CompactdiffError
from compactdiff.context.report import Report
from compactdiff.engine.recording import record_compaction
from compactdiff.engine.result import Compacted
from compactdiff.store import Store

_TRAIL = "trail"

_log = logging.getLogger("compactdiff")


class Journal:
    def __init__(self, store: Store, conversation: str) -> None:
        self._store = store
        self._conversation = conversation
        self._said: set[str] = set()
        self._trail = Trail()
        self._following = threading.Lock()

    def tell(self, compacted: Compacted, duration: float, overflow_retries: int) -> None:
        try:
            record_compaction(
                self._store,
                self._audit(compacted),
                compacted.notice,
                conversation=self._conversation,
                source="engine",
                duration=duration,
                overflow_retries=overflow_retries,
            )
        except Exception as error:  # The audit may run the user's own judge.
            self.warn_once("event", f"a compaction was not recorded: {error}")

    def tell_curated(self, audit: Callable[[], Report]) -> None:
        try:
            report = audit()
            [prune] = report.compactions
            notice = f"Tool results curated: {prune.tokens_before:,} → {prune.tokens_after:,} tokens."
            record_compaction(self._store, report, notice, conversation=self._conversation, source="engine")
        except Exception as error:
            self.warn_once("event", f"a curated result was not recorded: {error}")

    def _audit(self, compacted: Compacted) -> Report:
        """The stored trail comes first, as another process may have compacted since."""
        with self._following:
            try:
                stored = msgspec.convert(self._store.get_state(self._conversation, _TRAIL) or {}, Trail)
                self._trail = max(stored, self._trail, key=lambda trail: trail.compactions)
            except (CompactdiffError, msgspec.ValidationError) as error:
                self.warn_once("state", f"the facts of earlier compactions cannot be read: {error}")
            report = compacted._follow(self._trail)
            try:
                self._store.put_state(self._conversation, _TRAIL, self._trail)
            except CompactdiffError as error:
                self.warn_once(
                    "state", f"the facts were not saved, so a restart will not follow them: {error}"
                )
            return report

    def warn_once(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            _log.warning("%s", text)
