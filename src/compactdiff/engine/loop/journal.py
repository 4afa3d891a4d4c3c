"""What a Compactor keeps in the store and tells the log. No failure here may break the agent."""

import logging
from collections.abc import Callable

from compactdiff.context.report import Report
from compactdiff.engine.recording import record_compaction
from compactdiff.engine.result import Compacted
from compactdiff.store import Store

_log = logging.getLogger("compactdiff")


class Journal:
    def __init__(self, store: Store, conversation: str) -> None:
        self._store = store
        self._conversation = conversation
        self._said: set[str] = set()

    def tell(self, compacted: Compacted, duration: float, overflow_retries: int) -> None:
        try:
            record_compaction(
                self._store,
                compacted.report,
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

    def warn_once(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            _log.warning("%s", text)
