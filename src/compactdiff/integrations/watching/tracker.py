"""Follow many conversations' requests, audit each compaction, and resume after a restart."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from compactdiff.audit.privacy import Masking
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction, Session, iso_time
from compactdiff.integrations.watching.reading import Reading
from compactdiff.integrations.watching.recent import Recent
from compactdiff.integrations.watching.sorting import Strands
from compactdiff.integrations.watching.strand import Lineage, Strand
from compactdiff.monitor.faults import Faults
from compactdiff.store import Store, StoreError
from compactdiff.store.store import swap_states

FORMAT = "watched"


class _Saved(msgspec.Struct, kw_only=True):
    """Where a conversation stood after its last compaction. This is a stored format."""

    version: Literal[1] = 1
    system: Sequence[Message]
    messages: list[Message]
    lineage: Lineage


class _Revision(msgspec.Struct, frozen=True):
    """Of the strands that processes share. This is a stored format, and is kept apart as it is read often."""

    id: str
    time: float
    version: Literal[1] = 1


class OvertakenError(Exception):
    """Another process has taken this conversation further, so what was just made of it does not count."""


class Tracker:
    """`state` names its place among a conversation's states in the store."""

    def __init__(self, settings: Settings, store: Store, state: str, masking: Masking) -> None:
        self.faults = Faults()
        self.store = store
        self._settings = settings
        self._state = state
        self._masking = masking
        self._strands: Recent[str | None, Strands] = Recent()
        self._is_shared = False
        self._clock: Callable[[], float] | None = None

    def share(self, clock: Callable[[], float] | None = None) -> None:
        """Store every request, so that any process can take a conversation's next one.

        With a `clock` that tells when the request in hand was made, one that comes too late is left out.
        """
        self._is_shared, self._clock = True, clock

    @contextmanager
    def strands(self, key: str | None) -> Iterator[Strands]:
        """The strands under a key, for this thread alone."""
        strands = self._strands.get(key, lambda: Strands(key, self._resume(key) if key else None))
        with strands.lock:
            if not (key and self._is_shared):
                yield strands
                return
            is_current, moves = self._catch_up(key, strands), strands.moves
            yield strands
            if is_current and strands.moves > moves:
                self._hand_on(key, strands)

    def audit(self, strand: Strand, compaction: Compaction, model: str | None = None) -> Report:
        timed = replace(compaction, time=iso_time(time.time()))
        session = Session(id=strand.name, format=FORMAT, model=model, compactions=(timed,))
        return audit_session(session, self._settings, self._masking, trail=strand.lineage)

    def states(self, strand: Strand) -> dict[str, Any]:
        """What to store after a compaction, for a restart to go on from. Shared strands need nothing."""
        return {} if self._is_shared else {self._state: _saved(strand)}

    def save(self, name: str, states: dict[str, Any]) -> None:
        if states:
            with self.faults.contained("saving a conversation's state"):
                swap_states(self.store, name, states, expected={})

    def _resume(self, key: str) -> Strand | None:
        with self.faults.contained("resuming a conversation"):
            state: Any = self.store.get_state(key, self._state)
            if state is not None:
                return _strand(key, msgspec.convert(state, _Saved))
        return None

    def _catch_up(self, key: str, strands: Strands) -> bool:
        """False if the store is down: this process then goes on from what it knows."""
        try:
            revision = self.store.get_state(key, f"{self._state} revision")
            if revision is not None and revision != strands.revision:
                saved = msgspec.convert(self.store.get_state(key, f"{self._state} strands"), list[_Saved])
                strands.replace([_strand(key, one) for one in saved])
        except StoreError as error:
            self.faults.tell("sharing a conversation", error)
            return False
        strands.revision = revision
        if revision and self._clock and self._clock() < msgspec.convert(revision, _Revision).time:
            raise OvertakenError
        return True

    def _hand_on(self, key: str, strands: Strands) -> None:
        name, known = f"{self._state} revision", strands.revision
        revision = msgspec.to_builtins(_Revision(uuid.uuid4().hex, (self._clock or time.time)()))
        states = {name: revision, f"{self._state} strands": [_saved(strand) for strand in strands]}
        try:
            if not swap_states(self.store, key, states, expected={name: known}):
                raise OvertakenError
            strands.revision = revision
        except StoreError as error:
            self.faults.tell("sharing a conversation", error)


def _saved(strand: Strand) -> _Saved:
    request = strand.request
    lineage = replace(strand.lineage)  # Another thread may move it on before this is written.
    return _Saved(system=_bare(request.system), messages=_bare(request.messages), lineage=lineage)


def _strand(key: str, saved: _Saved) -> Strand:
    return Strand(key, Reading(saved.system, saved.messages), lineage=saved.lineage)


def _bare(messages: Sequence[Message]) -> list[Message]:
    return [replace(message, raw=None) for message in messages]
