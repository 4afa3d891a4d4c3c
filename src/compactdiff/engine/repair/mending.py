"""Mend what would make a provider reject the messages that a strategy returned."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.text import well_formed
from compactdiff.context.validity import broken_pairs, groups, steps
from compactdiff.engine.cutting.plan import head_size, instructions, pinned_indices
from compactdiff.engine.job import Job

_GAP = Message("user")


def with_whole_steps(job: Job, proposed: Sequence[Message]) -> list[Message]:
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
    bound = {
        at for at, message in enumerate(messages) if message.ties or message.running or message.is_opaque
    }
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


def encodable(job: Job, message: Message) -> Message:
    """Half an emoji makes the request invalid JSON for good."""
    text = well_formed(message.text)
    calls = tuple(replace(call, arguments=well_formed(call.arguments)) for call in message.calls)
    is_same = (text, calls) == (message.text, message.calls)
    return message if is_same else job.lineage.changed(message, text=text, calls=calls)


def _is_blank(message: Message) -> bool:
    return message.role != "tool" and not (message.text.strip() or message.calls or message.attachments)
