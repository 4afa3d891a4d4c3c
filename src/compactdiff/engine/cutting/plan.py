"""Decide where to cut. No I/O, so that a preview is free."""

from collections.abc import Sequence
from dataclasses import dataclass

from compactdiff.context.message import Message
from compactdiff.context.validity import steps
from compactdiff.engine.job import Job
from compactdiff.facts.reading import opens_a_turn

_TAIL_SHARE = 0.1
"""Raw steps are the dearest way to keep anything, so they get little."""
_TURNS_SHARE = 0.35
_BRIDGE_TOKENS = 8


@dataclass(frozen=True)
class Plan:
    """The messages of a job in four parts, each in its order. Only `dropped` does not stay as it is."""

    head: tuple[Message, ...]
    """The system prompt."""
    dropped: tuple[Message, ...]
    request: tuple[Message, ...]
    """The current request, where the tail does not reach back to it."""
    tail: tuple[Message, ...]
    room: int
    """The tokens left for whatever stands in for the dropped messages."""

    @property
    def kept(self) -> tuple[Message, ...]:
        return self.head + self.request + self.tail

    def around(self, *stand_ins: Message) -> list[Message]:
        """The compacted context, with these messages in place of the dropped ones."""
        return [*self.head, *stand_ins, *self.request, *self.tail]


def make_plan(job: Job, *, tail_share: float = _TAIL_SHARE, reserved: int = 0) -> Plan:
    """Keep the newest step, the latest turns if they are small, and more steps up to `tail_share`.

    The tail leaves `reserved` tokens alone, as far as it can.
    """
    messages, size = job.messages, job.meter.total
    start = head_size(messages)
    request = current_request(messages)
    available = job.budget - size(messages[:start]) - _BRIDGE_TOKENS
    starts = [start + step.start for step in steps(messages[start:])]
    pinned = size(messages[index] for index in request)

    cut, used, turns = len(messages), 0, 0
    for candidate in reversed(starts):
        used += size(messages[index] for index in range(candidate, cut) if index not in request)
        if cut < len(messages) and used > min(tail_share * available, available - pinned - reserved):
            break
        cut = candidate
    used = traffic = 0
    for index in range(len(messages) - 1, start - 1, -1):
        tokens = 0 if index in request else job.meter.message(messages[index])
        is_talk = opens_a_turn(messages[index]) or (
            messages[index].role == "assistant" and not messages[index].calls
        )
        used, traffic = used + tokens, traffic + tokens * (not is_talk)
        if (
            used > min(_TURNS_SHARE * available, available - pinned - reserved)
            or traffic > tail_share * available
        ):
            break
        if index in request or opens_a_turn(messages[index]):
            cut, turns = min(cut, index), turns + 1
            if turns >= job.settings.compact.keep_turns:
                break
    # An earlier summary is never kept beside a new one.
    cut = max(
        [cut, *(index + 1 for index in range(cut, len(messages) - 1) if messages[index].voice == "summary")]
    )
    cut = _at_a_turn(messages, cut, request)

    apart = tuple(messages[index] for index in request if index < cut)
    dropped = tuple(messages[index] for index in range(start, cut) if index not in request)
    return Plan(messages[:start], dropped, apart, messages[cut:], available - size(apart + messages[cut:]))


def head_size(messages: Sequence[Message]) -> int:
    return next((index for index, message in enumerate(messages) if message.role != "system"), len(messages))


def current_request(messages: Sequence[Message]) -> list[int]:
    """The index of the latest message that the user typed, if there is one."""
    return next(([index] for index in reversed(range(len(messages))) if opens_a_turn(messages[index])), [])


def newest_step(messages: Sequence[Message]) -> range:
    return list(steps(messages))[-1] if messages else range(0)


def pinned_indices(messages: Sequence[Message]) -> list[int]:
    """What every compaction keeps, in order: the system prompt, the current request and the newest step."""
    return sorted({*range(head_size(messages)), *current_request(messages), *newest_step(messages)})


def _at_a_turn(messages: Sequence[Message], cut: int, request: list[int]) -> int:
    """Start with the user, unless the cut is inside the current turn: an answer needs its question."""
    if not request or cut > request[0]:
        return cut
    return next(index for index in range(cut, request[0] + 1) if opens_a_turn(messages[index]))
