"""A request, copied so that later changes do not reach it, and parsed only if that proves necessary."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

from compactdiff.audit.alignment import content_key
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.engine.loop.history import Request, plain_copy
from compactdiff.formats.fields import as_dict
from compactdiff.formats.providers.detection import is_message
from compactdiff.formats.providers.envelope import to_plain
from compactdiff.formats.requests.exchanges import read_reply
from compactdiff.formats.snapshots import parse_snapshot


class Reading:
    """The system prompt as messages, and copies of the items that follow it."""

    def __init__(self, system: Sequence[Message], items: list[Any]) -> None:
        self.system = tuple(system)
        self.items = items
        self._parsed: list[tuple[Message, ...] | None] = [None] * len(items)

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Reading":
        """From messages that an adapter reads anew for each call, and that only content can match."""
        system = list(takewhile(lambda message: message.role == "system", messages))
        spoken = messages[len(system) :]
        reading = cls(system, [(m.role, m.voice, m.text, m.calls, m.call_id, m.attachments) for m in spoken])
        reading._parsed = [(message,) for message in spoken]
        return reading

    def extends(self, earlier: "Reading") -> bool:
        """Whether it starts with all the items of `earlier`. This takes no parsing."""
        return bool(earlier.items) and self.items[: len(earlier.items)] == earlier.items

    def reuse(self, earlier: "Reading") -> None:
        """Take over what is parsed of an earlier reading, if this is that one grown, or slid along."""
        if not self.items or self.items[0] not in earlier.items:
            return
        start = earlier.items.index(self.items[0])
        if self.items[: len(earlier.items) - start] == earlier.items[start:]:
            self._parsed[: len(earlier.items) - start] = earlier._parsed[start:]

    def since(self, start: int) -> list[Message]:
        """The messages of the items from this index on."""
        return [message for index in range(max(start, 0), len(self.items)) for message in self._read(index)]

    @cached_property
    def messages(self) -> list[Message]:
        """All but the system prompt."""
        return self.since(0)

    @cached_property
    def said(self) -> frozenset[Hashable]:
        """The content of all but the model's own messages. Each new conversation is compared with it."""
        return frozenset(content_key(message) for message in self.messages if message.role != "assistant")

    def _read(self, index: int) -> tuple[Message, ...]:
        messages = self._parsed[index]
        if messages is None:
            messages = self._parsed[index] = _parse(self.items[index])
        return messages


def read_request(value: Any, system: Any = None) -> Reading:
    """Copy messages, a request body or plain text as it is now. Give `system` if it is sent apart."""
    if isinstance(value, Reading):
        return value
    request = Request(parse_snapshot(value).messages if isinstance(value, str) else value, system=system)
    head = list(takewhile(_is_system, map(_parse, request.items)))
    prompts = (*request.system, *request.frame, *(message for messages in head for message in messages))
    return Reading(prompts, _copies(islice(request.items, len(head), None)))


def reply_messages(reply: Any) -> list[Message]:
    """From text, a message, a list of them, or a provider's whole response."""
    if isinstance(reply, str | Message):
        return [Message("assistant", reply) if isinstance(reply, str) else reply]
    if isinstance(reply, list | tuple):
        return [message for item in reply for message in _parse(item)]
    plain = to_plain(reply, {})
    return list(_parse(plain)) if is_message(plain) else read_reply(as_dict(plain))


def _copies(items: Iterable[Any]) -> list[Any]:
    """Only content in blocks is copied in depth: that is where programs clear tool results in place."""
    copies = []
    for item in items:
        fields = item if isinstance(item, dict) else getattr(item, "__dict__", None)
        if fields is None:
            copies.append(item)
            continue
        copy = fields.copy()
        if "additional_kwargs" in copy:
            copy["id"] = None  # LangGraph issues ids anew whenever a history is passed in again.
        key = "content" if "content" in copy else "parts"
        if type(copy.get(key)) is list:
            copy[key] = plain_copy(copy[key])
        copies.append(copy)
    return copies


def _parse(item: Any) -> tuple[Message, ...]:
    if isinstance(item, str):
        return (Message("user", item),)
    try:
        return parse_snapshot([item]).messages
    except InputError:  # A kind of item that is newer than we are.
        return ()


def _is_system(messages: Sequence[Message]) -> bool:
    return bool(messages) and all(message.role == "system" for message in messages)
