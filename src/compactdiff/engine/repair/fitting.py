"""Check what a strategy returned, and mend it: protected text present, valid, within the budget."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from compactdiff.context.errors import BudgetError
from compactdiff.context.message import Message
from compactdiff.context.text import well_formed
from compactdiff.context.validity import groups
from compactdiff.engine.cutting.plan import (
    Plan,
    current_request,
    head_size,
    instructions,
    lasting,
    newest_step,
    pinned_indices,
)
from compactdiff.engine.cutting.prune import with_fewer_images
from compactdiff.engine.cutting.shorten import shorten_to_fit
from compactdiff.engine.handoff.constraints import protected_notes
from compactdiff.engine.handoff.labels import labels
from compactdiff.engine.handoff.notes import Handoff, Note
from compactdiff.engine.handoff.parsing import is_handoff, read_handoff
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.record import opening_line
from compactdiff.engine.handoff.writing import write_handoff
from compactdiff.engine.job import Job
from compactdiff.engine.repair.mending import encodable, with_whole_steps
from compactdiff.engine.repair.roles import is_filler, with_alternating_roles

_ROUNDS = 3


class _Concession(NamedTuple):
    """What is given up to fit, beyond older steps and the length of the newest."""

    summaries: bool = False
    """With them go the program's instructions in mid-conversation."""
    request: bool = False
    newest_step: bool = False


_CONCESSIONS = (
    _Concession(),
    _Concession(summaries=True),
    _Concession(summaries=True, newest_step=True),
    _Concession(request=True),
    _Concession(summaries=True, request=True),
    _Concession(summaries=True, request=True, newest_step=True),
)


def repair(job: Job, proposed: Sequence[Message]) -> list[Message]:
    context = _Repair(job)
    body = with_whole_steps(job, proposed)
    for concession in context.concessions():
        if (result := context.fitted(body, concession)) is not None:
            return result
    raise context.too_large()


class _Repair:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._head = job.messages[: head_size(job.messages)]
        self._past = job.messages[len(self._head) :]
        self._room = job.budget - job.meter.total(self._head)
        self._request = next((job.messages[index] for index in current_request(job.messages)), None)
        self._lasting = self._sources(lasting(job.messages))
        self._pinned = self._sources(pinned_indices(job.messages))
        self._instructions = self._sources(instructions(job)) - self._pinned
        everything = Past(job, Plan(self._head, self._past, (), (), 0))
        self._protected = [note for note in protected_notes(everything) if note.kind == "protected"]

    def concessions(self) -> Iterator[_Concession]:
        """The request is cut only if it cannot stay whole, and a call that is still running always stays."""
        job = self._job
        newest = [self._past[index] for index in newest_step(self._past)]
        is_running = sum(len(m.calls) for m in newest) > sum(m.role == "tool" for m in newest)
        can_go = self._request is not None and not is_running
        can_stay = self._request is None or job.meter.message(self._request) <= self._room
        return (c for c in _CONCESSIONS if (can_stay or c.request) and (can_go or not c.newest_step))

    def fitted(self, body: list[Message], concession: _Concession) -> list[Message] | None:
        job, source = self._job, self._job.lineage.source
        if self._request and not concession.request:
            body = [self._request if self._is_request(message) else message for message in body]
        if concession.summaries:
            body = [message for message in body if message.voice != "summary" and not is_filler(message)]
            body = [message for message in body if source(message) not in self._instructions]
        if concession.newest_step:
            body = [
                message for message in body if self._is_request(message) or source(message) in self._lasting
            ]
        body = with_fewer_images(job, body)
        for _ in range(
            _ROUNDS
        ):  # Cutting to fit can itself remove something protected, which then takes room.
            body = self._within_budget(self._with_protected(body), concession)
            if not self._missing(body):
                result = [encodable(job, message) for message in (*self._head, *body)]
                return result if job.meter.total(result) <= job.budget else None
        return None

    def _sources(self, indices: Iterable[int]) -> set[Message | None]:
        return {self._job.lineage.source(self._job.messages[index]) for index in indices}

    def _is_request(self, message: Message) -> bool:
        source = self._job.lineage.source
        return self._request is not None and source(message) is source(self._request)

    def _missing(self, body: Sequence[Message]) -> list[Note]:
        text = "\n".join(message.full_text for message in (*self._head, *body)) if self._protected else ""
        return [n for n in self._protected if n.text not in text and well_formed(n.text) not in text]

    def _with_protected(self, body: list[Message]) -> list[Message]:
        """Put back what is missing, in the one handoff: a later compaction would not read a second."""
        if not (missing := self._missing(body)):
            return body
        if handoff := next(filter(is_handoff, body), None):
            return [self._extended(handoff, missing) if message is handoff else message for message in body]
        body = [message for message in body if not is_filler(message)]
        present = set(body)
        kept = tuple(message for message in self._past if message in present)
        dropped = tuple(message for message in self._past if message not in present)
        extent = Past(self._job, Plan(self._head, dropped, (), kept, 0)).extent
        return [Message("user", self._written(extent, missing, is_terse=True), voice="summary"), *body]

    def _extended(self, message: Message, missing: Sequence[Note]) -> Message:
        is_terse = labels(self._job.is_chinese).advice not in message.text
        text = self._written(read_handoff(message.text), missing, is_terse=is_terse)
        return self._job.lineage.changed(message, text=text)

    def _written(self, handoff: Handoff, missing: Sequence[Note], *, is_terse: bool) -> str:
        added = (replace(note, order=(place, 0)) for place, note in enumerate(missing, len(handoff.notes)))
        opening = opening_line(self._job, handoff, is_terse=is_terse)
        whole = replace(handoff, notes=(*handoff.notes, *added))
        return well_formed(write_handoff(whole, labels(self._job.is_chinese), opening))

    def _within_budget(self, body: list[Message], concession: _Concession) -> list[Message]:
        """Drop the oldest steps, then shorten what is left."""
        job = self._job
        body = with_alternating_roles(job, body)
        for _ in range(_ROUNDS):  # A gap may need a filler, which takes room again.
            if (excess := job.meter.total(body) - self._room) <= 0:
                return body
            body = with_alternating_roles(job, self._without_oldest(body, excess))
        whole = {m for m in body if is_handoff(m) or (self._is_request(m) and not concession.request)}
        others = [message for message in body if message not in whole]
        shortened = iter(shorten_to_fit(job, others, self._room - job.meter.total(whole)))
        return [message if message in whole else next(shortened) for message in body]

    def _without_oldest(self, body: list[Message], excess: int) -> list[Message]:
        body = [message for message in body if not is_filler(message)]
        leaving: set[int] = set()
        staying = self._pinned | self._instructions
        for group in groups(body):
            members = [body[index] for index in group]
            is_free = members[0].voice != "summary" and staying.isdisjoint(
                map(self._job.lineage.source, members)
            )
            if excess > 0 and is_free:
                excess -= self._job.meter.total(members)
                leaving.update(group)
        return [message for index, message in enumerate(body) if index not in leaving]

    def too_large(self) -> BudgetError:
        job = self._job
        parts = {
            "the system prompt": job.meter.total(self._head),
            "tool definitions": job.tool_tokens,
            "changes of tools and running calls": job.meter.total(
                message for message in self._past if job.lineage.source(message) in self._lasting
            ),
            "the server's own summary": job.sealed_tokens,
            "protected text": sum(job.meter.text(note.text) for note in self._protected),
        }
        taken = ", ".join(f"{name} ({size:,})" for name, size in parts.items() if size)
        cause = f"no room is left for the current turn after {taken}; raise the budget or shorten those"
        budget = job.budget + job.tool_tokens + job.sealed_tokens
        plain = "even the shortened turn is larger; raise the budget"
        return BudgetError(f"cannot fit {budget:,} tokens: {cause if taken else plain}")
