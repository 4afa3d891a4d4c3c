"""Write the next compaction's summary before it is due, so that no call has to wait for the model."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from compactdiff.context.message import Message
from compactdiff.engine.api import shrink
from compactdiff.engine.bridge import Bridge, in_the_background
from compactdiff.engine.handoff.format import is_handoff, read_handoff
from compactdiff.engine.job import Job
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.loop.views import Checkpoint, Reading
from compactdiff.engine.repair import is_filler
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.formats.providers.edits import fit_to_edit, is_sealed
from compactdiff.store import StoreError
from compactdiff.store.store import swap_states

_STATE = "compactor draft"
_Plan = Callable[[], tuple[Reading, Job | None]]

_log = logging.getLogger("compactdiff")


class Draft(msgspec.Struct, frozen=True):
    """A stored format. With no checkpoint it says that a worker has taken the task on."""

    version: Literal[1]
    revision: str | None
    """That of the view which it compacts."""
    checkpoint: Checkpoint | None = None
    cited: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()


class Drafted(BaseCompactor):
    """A draft, and all that has been said since, as a strategy, to be checked and repaired like any."""

    def __init__(self, draft: Draft, checkpoint: Checkpoint, reading: Reading) -> None:
        self.messages = checkpoint.apply(reading.whole, reading.lineage)
        self._cited = [reading.body[index] for index in draft.cited]
        self._warnings = draft.warnings

    def shrink(self, job: Job) -> Sequence[Message]:
        job.cited.update(self._cited)
        job.warnings.extend(self._warnings)
        in_view = {job.lineage.source(message): message for message in job.messages}
        messages = [in_view.get(message, message) for message in self.messages if not is_sealed(message)]
        return list(fit_to_edit(messages, job.parameters, job.lineage.changed))


class Ahead:
    """One worker writes the draft, and any may use it. Until then it changes nothing that is sent."""

    def __init__(self, journal: Journal, strategy: BaseCompactor) -> None:
        self._journal, self._strategy = journal, strategy
        self._work: tuple[threading.Thread, object] | None = None

    def start(self, revision: str | None, plan: _Plan, bridge: Bridge) -> None:
        if not self._at_work(bridge):
            self._work = in_the_background(lambda: self._write(revision, plan)), bridge.loop

    def wait(self, bridge: Bridge) -> None:
        """A summary that is under way is done sooner than a new one."""
        if thread := self._at_work(bridge):
            thread.join()

    def draft(self, revision: str | None) -> Draft | None:
        try:
            draft = msgspec.convert(self._journal.state(_STATE), Draft)
        except (StoreError, msgspec.ValidationError):
            return None
        return draft if draft.revision == revision else None

    def _at_work(self, bridge: Bridge) -> threading.Thread | None:
        """One that depends on another event loop than the caller's may never finish."""
        thread, loop = self._work or (None, None)
        return thread if thread and thread.is_alive() and loop in (None, bridge.loop) else None

    def _write(self, revision: str | None, plan: _Plan) -> None:
        claim = {"version": 1, "revision": revision}
        try:
            old = self._journal.state(_STATE)
            if old and old.get("revision") == revision:
                return
            reading, job = plan()
            if job is None or not self._swap(old, claim):
                return
            after = shrink(job, self._strategy)
            if any(map(_is_by_a_model, set(after).difference(job.messages))):
                cited = tuple(index for index, message in enumerate(reading.body) if message in job.cited)
                self._swap(claim, Draft(1, revision, reading.checkpoint(after), cited, tuple(job.warnings)))
        except Exception as error:  # If it lasts, the compaction itself will meet it and say so.
            _log.debug("no summary was written ahead: %s", type(error).__name__)

    def _swap(self, old: object, new: object) -> bool:
        journal = self._journal
        return swap_states(journal.store, journal.conversation, {_STATE: new}, expected={_STATE: old})


def _is_by_a_model(message: Message) -> bool:
    """Anything else is quick to make when it is due, and then knows more."""
    if is_handoff(message):
        return bool(read_handoff(message.text).narrative)
    return message.voice == "summary" and not is_filler(message)
