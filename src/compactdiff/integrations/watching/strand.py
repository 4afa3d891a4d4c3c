"""A run of requests that each go on from the last, and the compaction that may lie between two."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from compactdiff.audit.alignment import content_key
from compactdiff.audit.crossing import cross_all
from compactdiff.audit.trail import Trail
from compactdiff.context.message import Message, Voice
from compactdiff.context.session import Compaction
from compactdiff.formats.providers.turns import from_last_compaction
from compactdiff.formats.requests.changes import announces_summary
from compactdiff.formats.snapshots import hidden_summary
from compactdiff.integrations.watching.reading import REMINDER_OPENING as REMINDER_OPENING
from compactdiff.integrations.watching.reading import Reading
from compactdiff.integrations.watching.reading import is_reminder as is_reminder

_TAIL = 3


class _Missing(msgspec.Struct, frozen=True):
    text: str


class Lineage(Trail):
    """A conversation's trail, or else what a restorer puts back from. This is a stored format."""

    originals: list[Message] = msgspec.field(default_factory=list)
    """Up to the last compaction. A handoff may stand in for the earliest."""
    context: list[str] = msgspec.field(default_factory=list)
    """A digest of each message that the last compaction left, to tell new ones from those."""
    reminder: str = ""
    missing: list[_Missing] = msgspec.field(default_factory=list)
    """The user's lost words, which the first release stored in place of the originals."""


@dataclass(eq=False)
class Strand:
    name: str
    request: Reading
    history: Reading | None = None
    reply: Sequence[Message] = ()
    prompt_tokens: int | None = None
    lineage: Lineage = field(default_factory=Lineage)

    def keeps_step(self, request: Reading, history: Reading) -> bool:
        """Whether a request that extends the last one has all that is new in the history."""
        return history.items == request.items or (
            self.history is not None
            and history.extends(self.history)
            and history.items[self.history.size :] == request.items[self.request.size :]
        )

    def continued_by(self, history: Reading) -> list[Message] | None:
        """The context that the history gives without a new compaction; None if it is not this strand's."""
        if self.history and history.extends(self.history):
            return self._lasting() + history.since(len(self.history.items))
        for earlier in filter(None, (self.history, self.request)):
            if (new := _after(earlier.since(len(earlier.items) - _TAIL), history.messages)) is not None:
                return (self._lasting() if earlier is self.history else self.request.messages) + new
        return None

    def compaction(self, context: Sequence[Message], request: Reading) -> Compaction | None:
        """What lies between this context and the request; None if nothing was dropped or shortened."""
        prompt, known = self.request.system, len(self.request.messages)
        # A summary that the server wrote hides what stands ahead of it, from the first request that has it.
        old = (*from_last_compaction([*prompt, *context[:known]]), *context[known:])
        new = from_last_compaction([*request.system, *request.messages])
        spoken = Counter(content_key(m) for m in old[len(prompt) :] if not is_reminder(m))
        if not spoken - Counter(map(content_key, new)):
            return None
        voice: Voice = "reloaded" if any(map(is_reminder, new)) else "injected"
        before, after = (
            self.lineage.voiced([replace(m, voice=voice) if is_reminder(m) else m for m in side])
            for side in (old, new)
        )
        compaction = Compaction(
            before=before,
            after=after,
            hidden_summary=hidden_summary(before, after),
            provider_tokens_before=self.prompt_tokens,
        )
        [crossing] = cross_all([compaction])
        statuses = (
            crossing.statuses[i] for i in range(len(prompt), len(before)) if not is_reminder(before[i])
        )
        return None if {"dropped", "shortened"}.isdisjoint(statuses) else compaction

    def _lasting(self) -> list[Message]:
        """The last request without what was added to its end for that call alone."""
        messages = list(self.lineage.voiced(self.request.messages))
        stored = self.history.since(len(self.history.items) - _TAIL) if self.history else messages
        keys = set(map(content_key, stored))
        while len(messages) > 1 and _is_prompt(messages[-1]) and content_key(messages[-1]) not in keys:
            messages.pop()
        return messages


def first_strand(name: str, request: Reading, history: Reading) -> Strand:
    """A strand that stands where the history does, with the system prompt that a history often lacks."""
    stored = {message.text for message in history.system}
    prompt = [m for m in request.system if m.text not in stored and not announces_summary(m)]
    return Strand(name, Reading([*prompt, *history.system], []))


def _is_prompt(message: Message) -> bool:
    return message.role in ("user", "system") and message.voice != "summary"


def _after(tail: Sequence[Message], messages: Sequence[Message]) -> list[Message] | None:
    """What follows the last place at which `messages` have this tail."""
    wanted, keys = list(map(content_key, tail)), list(map(content_key, messages))
    ends = range(len(keys), len(wanted) - 1, -1) if wanted else ()
    return next((list(messages[end:]) for end in ends if keys[end - len(wanted) : end] == wanted), None)
