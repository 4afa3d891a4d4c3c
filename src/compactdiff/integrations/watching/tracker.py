"""Follow many conversations' requests, audit each compaction, and resume after a restart."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from compactdiff.audit.privacy import Masking
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction, Session
from compactdiff.integrations.watching.reading import Reading
from compactdiff.integrations.watching.recent import Recent
from compactdiff.integrations.watching.sorting import Strands
from compactdiff.integrations.watching.strand import Lineage, Strand
from compactdiff.monitor.faults import Faults
from compactdiff.store import Store
from compactdiff.store.encoding import iso_time

FORMAT = "watched"


class _Saved(msgspec.Struct, kw_only=True):
    """Where a conversation stood after its last compaction. This is a stored format."""

    version: Literal[1] = 1
    system: Sequence[Message]
    messages: list[Message]
    lineage: Lineage


class Tracker:
    """`state` names its place among a conversation's states in the store."""

    def __init__(self, settings: Settings, store: Store, state: str, masking: Masking) -> None:
        self.faults = Faults()
        self.store = store
        self._settings = settings
        self._state = state
        self._masking = masking
        self._strands: Recent[str | None, Strands] = Recent()

    @contextmanager
    def strands(self, key: str | None) -> Iterator[Strands]:
        """The strands under a key, for this thread alone."""
        strands = self._strands.get(key, lambda: Strands(key, self._resume(key) if key else None))
        with strands.lock:
            yield strands

    def audit(self, strand: Strand, compaction: Compaction, model: str | None = None) -> Report:
        timed = replace(compaction, time=iso_time(time.time()))
        session = Session(id=strand.name, format=FORMAT, model=model, compactions=(timed,))
        return audit_session(session, self._settings, self._masking, trail=strand.lineage)

    def save(self, strand: Strand) -> None:
        request = strand.request
        saved = _Saved(system=_bare(request.system), messages=_bare(request.messages), lineage=strand.lineage)
        with self.faults.contained("saving a conversation's state"):
            self.store.put_state(strand.name, self._state, saved)

    def _resume(self, key: str) -> Strand | None:
        with self.faults.contained("resuming a conversation"):
            state: Any = self.store.get_state(key, self._state)
            if state is not None:
                saved = msgspec.convert(state, _Saved)
                return Strand(key, Reading(saved.system, saved.messages), lineage=saved.lineage)
        return None


def _bare(messages: Sequence[Message]) -> list[Message]:
    return [replace(message, raw=None) for message in messages]
