"""Complete a compaction from the conversation that went on after it."""

from collections.abc import Sequence

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.session import Compaction

REMINDER_MARK = "[compactdiff reminder]"
"""Opens what our hooks put back. Logs hold it, so it can never change."""
_WRAPPER_LENGTH = 200  # An agent can put a few words of its own in front.


def resumed(compaction: Compaction, context: Sequence[Message]) -> Compaction:
    """Split `context`, which starts with `compaction.after`, into `after` and `following`.

    What the agent puts back before anyone speaks (files, skills, hook output) belongs to `after`.
    So does our own reminder, which some agents log only a step later.
    """
    end = len(compaction.after)
    while compaction.kind != "prune" and end < len(context) and _is_put_back(context[end]):
        end += 1
    after, following = list(context[:end]), []
    for message in context[end:]:
        if compaction.kind != "prune" and is_reminder(message):
            after.append(message)
        else:
            following.append(message)
    return replace(compaction, after=tuple(after), following=tuple(following))


def is_reminder(message: Message) -> bool:
    return message.voice == "injected" and REMINDER_MARK in message.text[:_WRAPPER_LENGTH]


def _is_put_back(message: Message) -> bool:
    return message.voice != "own" and message.role != "assistant"
