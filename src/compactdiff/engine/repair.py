"""Make whatever a strategy returned valid, within the budget, and complete in what is protected."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from compactdiff.config.settings import ToolSettings
from compactdiff.context.errors import BudgetError
from compactdiff.context.message import Message, Voice
from compactdiff.context.text import well_formed
from compactdiff.context.validity import broken_pairs, groups, steps
from compactdiff.engine.cutting import shorten_to_fit, with_fewer_images
from compactdiff.engine.handoff.format import (
    BRIDGES,
    OMISSIONS,
    is_bridge,
    is_handoff,
    labels,
    read_handoff,
    write_handoff,
)
from compactdiff.engine.handoff.notes import Handoff, Note
from compactdiff.engine.handoff.past import Past, protected_notes
from compactdiff.engine.handoff.record import opening_line
from compactdiff.engine.job import Job, Lineage, count_images
from compactdiff.engine.plan import (
    Plan,
    current_request,
    head_size,
    instructions,
    is_instruction,
    lasting,
    newest_step,
    pinned_indices,
)
from compactdiff.facts.speakers import voices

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
    body = _with_whole_steps(job, proposed)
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
            body = [m for m in body if self._is_request(m) or source(m) in self._lasting]
        if count_images(body) > job.image_limit:
            body = with_fewer_images(job, body)
        for _ in range(_ROUNDS):  # Cutting to fit can remove something protected, which then takes room.
            body = self._within_budget(self._with_protected(body), concession)
            if not self._missing(body):
                result = [_encodable(job, message) for message in (*self._head, *body)]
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
            is_terse = labels(self._job.is_chinese).advice not in handoff.text
            text = self._written(read_handoff(handoff.text), missing, is_terse=is_terse)
            return [self._job.lineage.changed(m, text=text) if m is handoff else m for m in body]
        body = [message for message in body if not is_filler(message)]
        present = set(body)
        kept = tuple(message for message in self._past if message in present)
        dropped = tuple(message for message in self._past if message not in present)
        extent = Past(self._job, Plan(self._head, dropped, (), kept, 0)).extent
        return [Message("user", self._written(extent, missing, is_terse=True), voice="summary"), *body]

    def _written(self, handoff: Handoff, missing: Sequence[Note], *, is_terse: bool) -> str:
        added = (replace(note, order=(place, 0)) for place, note in enumerate(missing, len(handoff.notes)))
        opening = opening_line(self._job, handoff, is_terse=is_terse)
        whole = replace(handoff, notes=(*handoff.notes, *added))
        return well_formed(write_handoff(whole, labels(self._job.is_chinese), opening))

    def _within_budget(self, body: list[Message], concession: _Concession) -> list[Message]:
        """Drop the oldest steps, then shorten what is left."""
        job = self._job
        body = _with_alternating_roles(job, body)
        for _ in range(_ROUNDS):  # A gap may need a filler, which takes room again.
            if (excess := job.meter.total(body) - self._room) <= 0:
                return body
            body = _with_alternating_roles(job, self._without_oldest(body, excess))
        whole = {m for m in body if is_handoff(m) or (self._is_request(m) and not concession.request)}
        others = [message for message in body if message not in whole]
        shortened = iter(shorten_to_fit(job, others, self._room - job.meter.total(whole)))
        return [message if message in whole else next(shortened) for message in body]

    def _without_oldest(self, body: list[Message], excess: int) -> list[Message]:
        body = [message for message in body if not is_filler(message)]
        leaving: set[int] = set()
        staying, source = self._pinned | self._instructions, self._job.lineage.source
        for group in groups(body):
            members = [body[index] for index in group]
            if excess > 0 and members[0].voice != "summary" and staying.isdisjoint(map(source, members)):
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


# Mend what would make a provider reject the messages that a strategy returned.

_GAP = Message("user")


def _with_whole_steps(job: Job, proposed: Sequence[Message]) -> list[Message]:
    """What follows the system prompt: with all that is pinned, and no half pairs."""
    source, start = job.lineage.source, head_size(job.messages)
    head = set(map(source, job.messages[:start]))
    body = [
        # Most providers allow a system message nowhere but at the start.
        replace(message, role="user", voice="summary")
        if message.role == "system" and not source(message)
        else message
        for message in proposed
        if source(message) not in head and (source(message) or not _is_blank(message))
    ]
    return _without_broken_pairs(job, _with_whole_groups(job, _with_pinned(job, body)))


def _with_pinned(job: Job, body: list[Message]) -> list[Message]:
    source, start = job.lineage.source, head_size(job.messages)
    places = {source(message): index for index, message in enumerate(job.messages)}
    present = set(map(source, body))
    for index in sorted({*pinned_indices(job.messages), *instructions(job)}):
        if index >= start and source(job.messages[index]) not in present:
            later = (at for at, message in enumerate(body) if places.get(source(message), -1) > index)
            body.insert(next(later, len(body)), job.messages[index])
    return body


def _with_whole_groups(job: Job, body: list[Message]) -> list[Message]:
    """Blocks that we do not read cannot be mended one by one, so their steps stay whole or go."""
    source, messages = job.lineage.source, job.messages
    bound = {at for at, m in enumerate(messages) if m.ties or m.running or m.is_opaque}
    present, going = set(map(source, body)), set()
    for group in groups(messages) if bound else ():
        members = {source(messages[index]) for index in group}
        if not (bound.isdisjoint(group) or members <= present):
            going |= members
    return [message for message in body if source(message) not in going]


def _without_broken_pairs(job: Job, messages: list[Message]) -> list[Message]:
    """Results without a call go, and so do calls without a result, and messages that this leaves empty."""
    messages = list(_with_steps_apart(job, messages))
    mended: list[Message | None] = [None if message is _GAP else message for message in messages]
    for pair in broken_pairs(messages):
        message = mended[pair.message]
        if pair.is_result or message is None:
            mended[pair.message] = None
        else:
            calls = tuple(call for call in message.calls if call.id != pair.call_id)
            message = job.lineage.changed(message, calls=calls)
            mended[pair.message] = message if calls or message.text.strip() or message.ties else None
    return [message for message in mended if message is not None]


def _with_steps_apart(job: Job, messages: Sequence[Message]) -> Iterator[Message]:
    """The halves of two steps must not pass for one, as they could where call ids recur."""
    source = job.lineage.source
    step_of = {source(job.messages[index]): step for step in steps(job.messages) for index in step}
    previous = None
    for message in messages:
        step = step_of.get(source(message))
        if step and previous and step != previous:
            yield _GAP
        yield message
        previous = step


def _encodable(job: Job, message: Message) -> Message:
    """Half an emoji makes the request invalid JSON for good."""
    text = well_formed(message.text)
    calls = tuple(replace(call, arguments=well_formed(call.arguments)) for call in message.calls)
    is_same = (text, calls) == (message.text, message.calls)
    return message if is_same else job.lineage.changed(message, text=text, calls=calls)


def _is_blank(message: Message) -> bool:
    return message.role != "tool" and not (message.text.strip() or message.calls or message.attachments)


# Keep the roles in turn where messages were taken out, as strict providers and chat templates demand, and
# know our own turns again when they come back.


def is_filler(message: Message) -> bool:
    """A turn of ours that only keeps the roles apart."""
    return message.voice != "own" and message.text in BRIDGES + OMISSIONS


def with_voices(
    messages: Sequence[Message], tools: ToolSettings | None = None, lineage: Lineage | None = None
) -> tuple[Message, ...]:
    """Mark summaries, notices and tool output, so that they never pass for the user's words."""
    changed, marked = (lineage or Lineage()).changed, list(messages)
    found = voices(messages, tools or ToolSettings())
    for index, message in enumerate(messages[:-1]):
        voice = "summary" if is_handoff(message) else _filler_voice(messages, index)
        if voice and message.voice == "own":
            found.setdefault(index, voice)
    for index, voice in found.items():
        marked[index] = changed(messages[index], voice=voice)
    return tuple(marked)


def _filler_voice(messages: Sequence[Message], index: int) -> Voice | None:
    """The voice of a filler that came back in a provider's format, which has no place for one."""
    message = messages[index]
    if message.role == "user":
        return "summary" if message.text in OMISSIONS else None
    if not (index and is_bridge(message)):
        return None
    return "injected" if is_handoff(messages[index - 1]) or messages[index - 1].role == "system" else None


def _with_alternating_roles(job: Job, body: Sequence[Message]) -> list[Message]:
    """A system message stands between the user and the model. The caller's own neighbours stay."""
    words, source = labels(job.is_chinese), job.lineage.source
    neighbours = set(pairwise([None, *map(source, job.messages[head_size(job.messages) :])]))
    result: list[Message] = []
    for message in body:
        previous = result[-1] if result else None
        role = previous.role if previous else "assistant"
        pair = (previous and (source(previous) or previous), source(message) or message)
        if pair not in neighbours:
            clashes = message.role == role == "system" and not all(map(is_instruction, (result[-1], message)))
            if clashes or (message.role == "user" and role != "assistant"):
                result.append(Message("assistant", words.bridge, voice="injected"))
            if clashes or (message.role in ("assistant", "system") and role == "assistant"):
                result.append(Message("user", words.omitted, voice="summary"))
        result.append(message)
    return result
