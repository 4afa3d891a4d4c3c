"""What a Compactor keeps in the store and tells the log. No failure here may break the agent."""

import logging
import threading
from functools import partial
from typing import Any

import msgspec

from compactdiff.audit.report import audit_session
from compactdiff.audit.trail import Trail
from compactdiff.config.settings import Settings
from compactdiff.context.errors import CompactdiffError
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction, Session
from compactdiff.engine.api import Compacted
from compactdiff.engine.recording import record_compaction
from compactdiff.store import Store

_TRAIL = "trail"

_log = logging.getLogger("compactdiff")


class Journal:
    def __init__(self, store: Store, conversation: str) -> None:
        self.store = store
        self.conversation = conversation
        self._record = partial(record_compaction, store, conversation=conversation, source="engine")
        self._said: set[str] = set()
        self._trail = Trail()
        self._following = threading.Lock()

    def state(self, key: str) -> Any:
        return self.store.get_state(self.conversation, key)

    def tell(self, compacted: Compacted, duration: float, retries: int) -> None:
        try:
            self._record(
                self._audit(compacted), compacted.notice, duration=duration, overflow_retries=retries
            )
        except Exception as error:  # The audit may run the user's own judge.
            self.warn_once("event", f"a compaction was not recorded: {error}")

    def tell_curated(self, prune: Compaction, settings: Settings) -> None:
        """Audited by the lexical judge: a model's would be called at nearly every step."""
        try:
            session = Session(id=self.conversation, format="compactdiff", compactions=(prune,))
            report = audit_session(session, msgspec.structs.replace(settings, judge="lexical"))
            [told] = report.compactions
            self._record(
                report, f"Tool results curated: {told.tokens_before:,} → {told.tokens_after:,} tokens."
            )
        except Exception as error:
            self.warn_once("event", f"a curated result was not recorded: {error}")

    def _audit(self, compacted: Compacted) -> Report:
        """The stored trail comes first, as another process may have compacted since."""
        with self._following:
            try:
                stored = msgspec.convert(self.state(_TRAIL) or {}, Trail)
                self._trail = max(stored, self._trail, key=lambda trail: trail.compactions)
            except (CompactdiffError, msgspec.ValidationError) as error:
                self.warn_once("state", f"the facts of earlier compactions cannot be read: {error}")
            report = compacted._audit(self._trail)
            try:
                self.store.put_state(self.conversation, _TRAIL, self._trail)
            except CompactdiffError as error:
                self.warn_once(
                    "state", f"the facts were not saved, so a restart will not follow them: {error}"
                )
            return report

    def warn_once(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            _log.warning("%s", text)
