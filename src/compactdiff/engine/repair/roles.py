"""Keep the roles in turn where messages were taken out, as strict providers and chat templates demand."""

from collections.abc import Sequence
from itertools import pairwise

from compactdiff.context.message import Message, Voice
from compactdiff.engine.cutting.plan import head_size, is_instruction
from compactdiff.engine.handoff.labels import CHINESE, ENGLISH, labels
from compactdiff.engine.handoff.parsing import is_handoff
from compactdiff.engine.job import Job

_BRIDGES = (ENGLISH.bridge, CHINESE.bridge)
_OMISSIONS = (ENGLISH.omitted, CHINESE.omitted)


def is_filler(message: Message) -> bool:
    """A turn of ours that only keeps the roles apart."""
    return message.voice != "own" and message.text in _BRIDGES + _OMISSIONS


def filler_voice(messages: Sequence[Message], index: int) -> Voice | None:
    """The voice of a filler that came back in a provider's format, which has no place for one."""
    message = messages[index]
    if message.role == "user":
        return "summary" if message.text in _OMISSIONS else None
    is_bridge = message.role == "assistant" and not message.calls and message.text in _BRIDGES
    is_at_a_gap = (
        is_bridge and index and (is_handoff(messages[index - 1]) or messages[index - 1].role == "system")
    )
    return "injected" if is_at_a_gap else None


def with_alternating_roles(job: Job, body: Sequence[Message]) -> list[Message]:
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
