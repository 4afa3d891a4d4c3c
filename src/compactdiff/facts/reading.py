"""One reading of a conversation: who said what in each turn, and how the work stands at its end."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from compactdiff.config.settings import Settings
from compactdiff.context.masking import mask_secrets
from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.context.text import shorten
from compactdiff.facts.answers import answers_in, referred_to
from compactdiff.facts.speakers import outputs
from compactdiff.facts.state import Item, find_state
from compactdiff.facts.tools import Step, action_step, tool_steps, without_action
from compactdiff.text.cues import STAMP

Speech = Literal["said", "chose", "answer", "progress", "asked", "injected", "summary", "system"]
"""The user's message, or answer to a tool's question; the agent's reply, remark between calls, or question
through a tool; and what no one in the conversation said."""

_MEDIA = ("image", "document", "audio")
_CALLS_READ = 2000
_QUESTION = 240


class Said(Struct, frozen=True):
    """Words in the conversation, with a mark for each image.

    `date` is the day, where the message or its log tells it.
    """

    speech: Speech
    message: int
    turn: int
    text: str
    date: str = ""


class Reading:
    """`messages` have their true voices: see `speakers`. Turns count on from `turns_before`."""

    def __init__(
        self,
        messages: Sequence[Message],
        settings: Settings,
        *,
        turns_before: int = 0,
        mask: Callable[[str], str] = mask_secrets,
    ) -> None:
        self.messages = messages
        self.settings = settings
        self.mask = mask
        self.turns = list(accumulate(map(opens_a_turn, messages), initial=turns_before))[1:]
        self.last_turn = self.turns[-1] if messages else turns_before

    @cached_property
    def steps(self) -> list[Step]:
        """The latest tool calls, those too that were written as text and answered in the user's role."""
        written = (action_step(self.messages, index) for index in self._outputs)
        steps = [*tool_steps(self.messages), *filter(None, written)]
        return sorted(steps, key=lambda step: step.message)[-_CALLS_READ:]

    @cached_property
    def said(self) -> list[Said]:
        """All that was said, in order. Tool traffic is not."""
        asking = {step.result: step for step in self.steps}
        days = {message.time[:10] for message in self.messages if message.time}
        said, date = [], ""
        for index, message in enumerate(self.messages):
            date = message.time[:10] if message.time and len(days) > 1 else date
            for speech, text in self._speeches(index, asking.get(index)):
                if speech in ("said", "answer") and (stamp := STAMP.match(text)):
                    date, text = stamp[1], text[stamp.end() :]
                marks = [
                    f"[{item.kind}]"
                    for item in message.attachments
                    if speech == "said" and item.kind in _MEDIA
                ]
                if text := " ".join([*marks, text.strip()]).strip():
                    said.append(Said(speech, index, self.turns[index], text, date))
        return said

    @property
    def is_unfinished(self) -> bool:
        """Whether the conversation stops before the agent's reply to the last request."""
        spoken = (
            m for m in reversed(self.messages) if opens_a_turn(m) or (m.role, m.voice) == ("assistant", "own")
        )
        last = next(spoken, None)
        return last is not None and self.last_turn > 0 and (last.role == "user" or bool(last.calls))

    def answered(self, place: int) -> str:
        """The question or option to which the user's words at this place in `said` refer, if any."""
        said, before = self.said[place], self.said[place - 1]
        if not place or before.speech not in ("answer", "asked"):
            return ""
        return (
            shorten(before.text, _QUESTION)
            if before.speech == "asked"
            else referred_to(said.text, before.text)
        )

    @cached_property
    def state(self) -> list[Item]:
        quiet = self.settings.noise.tools
        steps = [step for step in self.steps if step.call.name not in quiet]
        return find_state(self.messages, steps, self.settings.tools, self.mask)

    @cached_property
    def _outputs(self) -> set[int]:
        return outputs(self.messages, self.settings.tools)

    def _speeches(self, index: int, step: Step | None) -> Iterator[tuple[Speech, str]]:
        message = self.messages[index]
        if message.role == "tool":
            for question, answer in answers_in(message, step.call if step else None):
                yield "asked", question
                yield "chose", answer
        elif message.voice == "summary":
            yield "summary", message.text
        elif opens_a_turn(message):
            yield "said", message.user_words
        elif message.role == "system" and message.voice == "own":
            yield "system", message.text
        elif message.role == "user" and message.voice == "injected" and index not in self._outputs:
            yield "injected", message.text
        elif message.role == "assistant" and message.voice == "own":
            if index + 1 in self._outputs:
                yield "progress", without_action(message.text)
            else:
                yield "progress" if message.calls else "answer", message.text


def opens_a_turn(message: Message) -> bool:
    """An image alone is something said too."""
    return message.role == "user" and (
        bool(message.user_words) or (message.voice == "own" and bool(message.attachments))
    )


def originals(session: Session) -> list[Message]:
    """Every message of a session once, as it first stood, without the summaries that later replaced some."""
    found: dict[Message, None] = {}
    rewritten: set[Message] = set()
    for compaction in session.compactions:
        found.update((message, None) for message in compaction.before if message not in rewritten)
        rewritten.update(message for message in compaction.after if message not in found)
    found.update((message, None) for message in session.messages if message not in rewritten)
    return list(found)
