"""What makes a list of messages a request that providers accept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from compactdiff.context.message import Message


class BrokenPair(NamedTuple):
    """A result that answers no call, or a call that has no result."""

    message: int
    call_id: str | None
    is_result: bool


class LateResults(NamedTuple):
    answered: dict[int, int]
    """For each result of a call that was left running, the message that left it so."""
    awaited: set[int]
    """The messages whose calls are running still."""


def steps(messages: Sequence[Message]) -> Iterator[range]:
    """The runs that must stay together: a message and the results of its calls.

    Some agents log each of several parallel calls as a message of its own, ahead of all the results. What the
    agent program sends in the user's role, be it a command's output or a reminder, goes with the step before,
    and so does an item that we cannot read.
    """
    start = 0
    for index, (previous, message) in enumerate(pairwise(messages), 1):
        if message.role == "user":
            goes_on = message.voice == "injected" and not previous.calls
        elif message.role == "assistant":
            goes_on = bool(previous.calls and message.calls) or message.is_opaque
        else:
            goes_on = message.role == "tool"
        if not (goes_on and previous.role in ("assistant", "tool")):
            yield range(start, index)
            start = index
    if messages:
        yield range(start, len(messages))


def groups(messages: Sequence[Message]) -> list[list[int]]:
    """The indices that stay or go together: each step, with those that a tie or a late result joins to it."""
    group_of = {index: group for group in map(list, steps(messages)) for index in group}
    first: dict[str, int] = {}
    tied = [(index, first.setdefault(tie, index)) for index, m in enumerate(messages) for tie in m.ties]
    for later, earlier in (*tied, *late_results(messages).answered.items()):
        if (joined := group_of[earlier]) is not (joining := group_of[later]):
            joined += joining
            group_of.update(dict.fromkeys(joining, joined))
    return [sorted(group) for group in {id(group): group for group in group_of.values()}.values()]


def late_results(messages: Sequence[Message]) -> LateResults:
    answered: dict[int, int] = {}
    running: dict[str | None, int] = {}
    for index, message in enumerate(messages):
        if running and message.role == "tool" and message.call_id in running:
            answered[index] = running.pop(message.call_id)
        for call_id in message.running:
            running[call_id] = index
    return LateResults(answered, set(running.values()))


def broken_pairs(messages: Sequence[Message]) -> Iterator[BrokenPair]:
    """Calls of the last step are left alone, since they may still be running."""
    late = late_results(messages).answered
    for step in steps(messages):
        calls = [(at, c.id) for at in step for c in messages[at].calls if c.id not in messages[at].running]
        unanswered = Counter(call_id for _, call_id in calls)
        for index in step:
            if messages[index].role == "tool" and index not in late:
                call_id = messages[index].call_id
                if call_id is not None and unanswered[call_id] > 0:
                    unanswered[call_id] -= 1
                else:
                    yield BrokenPair(index, call_id, is_result=True)
        if step.stop < len(messages):
            yield from (BrokenPair(index, name, is_result=False) for index, name in calls if unanswered[name])
