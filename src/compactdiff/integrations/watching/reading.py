"""A request, copied so that later changes do not reach it, and parsed only if that proves necessary."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.engine.loop.history import Request, plain_copy
from compactdiff.formats.fields import as_dict, as_list
from compactdiff.formats.providers.envelope import is_message, to_plain
from compactdiff.formats.providers.turns import from_last_compaction
from compactdiff.formats.requests.exchanges import Exchange, MessageTable, key_of, read_reply
from compactdiff.formats.snapshots import parse_snapshot

REMINDER_OPENING = "[compactdiff: put back]"


class _AnyId:
    """Stands for a LangChain message's id, as LangGraph issues them anew whenever a history is passed in."""

    def __eq__(self, other: object) -> bool:
        return True


_ANY_ID = _AnyId()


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

    @property
    def size(self) -> int:
        return len(self.items)

    def extends(self, earlier: "Reading") -> bool:
        """Whether it starts with all the items of `earlier`. This takes no parsing."""
        return bool(earlier.items) and self.items[: earlier.size] == earlier.items

    def continues(self, earlier: "Reading") -> bool:
        """Like `extends`, but cache markers may have moved, and no server's summary may have come."""
        if self.extends(earlier):
            self._take(earlier, 0)
        elif not self._says_the_same(earlier):
            return False
        return all(message.voice != "summary" for message in self.since(earlier.size))

    def reuse(self, earlier: "Reading") -> None:
        """Take over what is parsed of an earlier reading, if this is that one slid along."""
        if self.items and self.items[0] in earlier.items:
            start = earlier.items.index(self.items[0])
            if self.items[: earlier.size - start] == earlier.items[start:]:
                self._take(earlier, start)

    def without_newest(self, system: Sequence[Message]) -> "Reading":
        shorter = Reading(system, self.items[:-1])
        shorter._parsed = self._parsed[:-1]
        return shorter

    def mark(self, index: int) -> Hashable:
        return tuple(map(key_of, self._read(index)))

    def since(self, start: int, end: int | None = None) -> list[Message]:
        """The messages of the items from this index on."""
        indices = range(max(start, 0), self.size if end is None else end)
        return [message for index in indices for message in self._read(index)]

    @cached_property
    def messages(self) -> list[Message]:
        """All but the system prompt."""
        return self.since(0)

    @cached_property
    def exchange(self) -> Exchange:
        """What reaches the model, less what we put back."""
        table = MessageTable()
        spoken = (message for message in from_last_compaction(self.messages) if not is_reminder(message))
        return Exchange(system=self.system, keys=table.keys_of(spoken), table=table)

    def _take(self, earlier: "Reading", start: int) -> None:
        """The items too, so that successive requests hold one copy of their texts."""
        self.items[: earlier.size - start] = earlier.items[start:]
        self._parsed[: earlier.size - start] = earlier._parsed[start:]

    def _says_the_same(self, earlier: "Reading") -> bool:
        for index, (item, old) in enumerate(zip(self.items, earlier.items, strict=False)):
            if item == old:
                self.items[index], self._parsed[index] = old, self._parsed[index] or earlier._parsed[index]
            elif self.mark(index) != earlier.mark(index):
                return False
        return 0 < earlier.size <= self.size

    def _read(self, index: int) -> tuple[Message, ...]:
        messages = self._parsed[index]
        if messages is None:
            item = self.items[index]
            is_anonymous = isinstance(item, dict) and item.get("id") is _ANY_ID
            messages = self._parsed[index] = _parse(item | {"id": None} if is_anonymous else item)
        return messages


def read_request(value: Any, system: Any = None) -> Reading:
    """Copy messages, a request body or plain text as it is now. Give `system` if it is sent apart."""
    return read_after(None, value, system)


def read_after(earlier: Reading | None, value: Any, system: Any = None) -> Reading:
    """If it has only grown since an `earlier` reading, just what is new is copied."""
    if isinstance(value, Reading):
        return value
    request = Request(parse_snapshot(value).messages if isinstance(value, str) else value, system=system)
    head = list(takewhile(_is_system, map(_parse, request.items)))
    prompts = (*request.system, *request.frame, *(message for messages in head for message in messages))
    items = request.items[len(head) :]
    fields = [item if isinstance(item, dict) else getattr(item, "__dict__", item) for item in items]
    known = earlier.items if earlier and fields[: earlier.size] == earlier.items else []
    return Reading(prompts, [*known, *map(_copy, fields[len(known) :])])


def is_reminder(message: Message) -> bool:
    return message.text.startswith(REMINDER_OPENING)


def reply_messages(reply: Any) -> list[Message]:
    """From text, a message, a list of them, or a provider's whole response."""
    if isinstance(reply, str | Message):
        return [Message("assistant", reply) if isinstance(reply, str) else reply]
    if isinstance(reply, list | tuple):
        return [message for item in reply for message in _parse(item)]
    plain = to_plain(reply, {})
    return list(_parse(plain)) if is_message(plain) else read_reply(as_dict(plain))


def _copy(fields: Any) -> Any:
    """Only content in blocks is copied in depth: that is where programs clear tool results in place."""
    if not isinstance(fields, dict):
        return fields
    copy = fields.copy()
    if "additional_kwargs" in copy:
        copy["id"] = _ANY_ID
    key = "content" if "content" in copy else "parts"
    if type(copy.get(key)) is list:
        copy[key] = plain_copy(copy[key])
    return copy


def _parse(item: Any) -> tuple[Message, ...]:
    if isinstance(item, str | Message):
        return (Message("user", item) if isinstance(item, str) else item,)
    try:
        messages = parse_snapshot([item]).messages
    except InputError:  # A kind of item that is newer than we are.
        return ()
    # Where a provider wants one user turn, our reminder is the first block of another message.
    key = "parts" if "parts" in as_dict(item) else "content"
    if any(map(is_reminder, messages[:1])) and len(blocks := as_list(as_dict(item).get(key))) > 1:
        return (*_parse({**item, key: blocks[:1]}), *_parse({**item, key: blocks[1:]}))
    return messages


def _is_system(messages: Sequence[Message]) -> bool:
    return bool(messages) and all(message.role == "system" for message in messages)
