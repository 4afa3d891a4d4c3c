"""What makes a list of messages a request that providers accept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compactdiff.context.message import Message


class BrokenPair(NamedTuple):
    """A result that answers no call, or a call that has no result."""

    message: int
    call_id: str | None
    is_result: bool


def steps(messages: Sequence[Message]) -> Iterator[range]:
    """The runs that must stay together: a message and the results of its calls.

    Some agents log each of several parallel calls as a message of its own, ahead of all the results. What the
    agent program sends in the user's role, be it a command's output or a reminder, goes with the step before.
    """
    start = 0
    for index in range(1, len(messages)):
        previous, message = messages[index - 1], messages[index]
        if message.role == "tool":
            goes_on = previous.role != "user"
        elif message.role == "user":
            goes_on = (
                message.voice == "injected" and previous.role in ("assistant", "tool") and not previous.calls
            )
        else:
            goes_on = bool(previous.calls and message.calls)
        if not goes_on:
            yield range(start, index)
            start = index
    if messages:
        yield range(start, len(messages))


def broken_pairs(messages: Sequence[Message]) -> Iterator[BrokenPair]:
    """Calls of the last step are left alone, since they may still be running."""
    for step in steps(messages):
        unanswered = Counter(call.id for index in step for call in messages[index].calls)
        for index in step:
            if messages[index].role == "tool":
                call_id = messages[index].call_id
                if call_id is not None and unanswered[call_id] > 0:
                    unanswered[call_id] -= 1
                else:
                    yield BrokenPair(index, call_id, is_result=True)
        if step.stop < len(messages):
            calls = ((index, call.id) for index in step for call in messages[index].calls)
            yield from (BrokenPair(index, name, is_result=False) for index, name in calls if unanswered[name])
