"""The caller's request and its items, each read and counted once however often it is passed again."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message, ToolCall, original_id
from compactdiff.context.tokens import TokenCounter
from compactdiff.engine.job import Meter, count_images
from compactdiff.formats.providers.envelope import find_envelope, with_value
from compactdiff.formats.snapshots import Snapshot, item_messages, parse_snapshot

Admit = Callable[[Message, ToolCall | None], Message]


class Entry(NamedTuple):
    item: Any
    key: str
    """The same for items that say the same, whatever their cache markers and ids."""
    shape: str
    """The same for items that may take each other's place: their roles, and the ids of their calls."""
    tokens: int
    attached_tokens: int
    images: int
    is_system: bool


class History:
    """`admit` is shown each message that is new, with the call that it answers, and may change it."""

    def __init__(self, count: TokenCounter, admit: Admit) -> None:
        self._count = count
        self._admit = admit
        self._copies: list[Any] = []
        self._calls: dict[str | None, ToolCall] = {}
        self._changed: set[int] = set()
        self.entries: list[Entry] = []
        self.unedited = 0
        """The first index at which an item has changed since this was set, the system prompt aside."""

    def update(self, items: Sequence[Any]) -> None:
        """Comparing with copies, not with the items of last time, also notices an edit in place."""
        copies, entries = self._copies, self.entries
        del copies[len(items) :], entries[len(items) :]
        self.unedited = min(self.unedited, len(items))
        for index, (item, copy, entry) in enumerate(zip(items, copies, entries, strict=False)):
            if _fields(item) != copy:
                entries[index], copies[index] = self._enter(index, item), plain_copy(_fields(item))
                if not entry.is_system or index >= head_of(entries):
                    self.unedited = min(self.unedited, index)
            elif item is not entry.item and index not in self._changed:
                entries[index] = Entry(item, *entry[1:])
        for index in range(len(copies), len(items)):
            entries.append(self._enter(index, items[index]))
            copies.append(plain_copy(_fields(items[index])))

    def measure(self, item: Any) -> Entry:
        """The entry of an item that the engine wrote."""
        return self._entry(item, item_messages(item))

    def _enter(self, index: int, item: Any) -> Entry:
        messages = item_messages(item)
        self._calls.update((call.id, call) for message in messages for call in message.calls)
        admitted = tuple(self._admit(message, self._calls.pop(message.call_id, None)) for message in messages)
        self._changed.discard(index)
        if admitted != messages:
            self._changed.add(index)
            item = parse_snapshot([item]).write(admitted)[0]
        return self._entry(item, admitted)

    def _entry(self, item: Any, messages: Sequence[Message]) -> Entry:
        meter = Meter(self._count)
        return Entry(
            item,
            " ".join(map(original_id, messages)),
            repr([(m.role, m.call_id, *(call.id for call in m.calls)) for m in messages]),
            meter.total(messages),
            sum(map(meter.attached, messages)),
            count_images(messages),
            all(message.role == "system" for message in messages),
        )


def head_of(entries: Sequence[Entry]) -> int:
    """How many items the system prompt takes."""
    return next((index for index, entry in enumerate(entries) if not entry.is_system), len(entries))


def digest(entries: Sequence[Entry], loose: Iterable[int]) -> str:
    """Of what the items say; for those at the `loose` indices, only of their shape."""
    keys = [entry.key for entry in entries]
    for index in loose:
        keys[index] = entries[index].shape
    return blake2b("\n".join(keys).encode(), digest_size=16).hexdigest()


def plain_copy(value: Any) -> Any:
    """Copy dicts and lists, and share all else. Shared strings make comparing with the copy nearly free."""
    if isinstance(value, dict):
        return {key: plain_copy(inner) for key, inner in value.items()}
    return [plain_copy(inner) for inner in value] if isinstance(value, list) else value


def _fields(item: Any) -> Any:
    if isinstance(item, Message):
        return astuple(replace(item, raw=None))
    return item if isinstance(item, dict) else getattr(item, "__dict__", item)


# What the caller is about to send, opened just far enough to reach its items.


class Request:
    """A list of messages, or a body that holds one. The other arguments are sent apart from it."""

    def __init__(
        self, value: Any, tools: Sequence[Any] | None = None, system: Any = None, model: str | None = None
    ) -> None:
        envelope = find_envelope(list(value) if isinstance(value, tuple) else value)
        if envelope is None:
            raise InputError("the input holds no messages; give a list of messages or a request body")
        self._value, self._path = value, envelope.path
        self._held = envelope.get(envelope.path) if envelope.path else value
        self.items: Sequence[Any] = [self._held] if isinstance(self._held, str) else self._held
        frame = self.parse([])
        self.frame = frame.messages
        """The system prompt, where the body has it outside the list."""
        self.tools = (*frame.tools, *(tools or ()))
        self.system = _system_messages(system)
        self.parameters = envelope.body | ({"model": model} if model else {})

    def holding(self, items: Sequence[Any]) -> Any:
        """The input with these items in place of its own."""
        if isinstance(self._held, str) and items == self.items:
            return with_value(self._value, self._path, self._held)
        return with_value(self._value, self._path, tuple(items) if isinstance(self._held, tuple) else items)

    def parse(self, items: Sequence[Any]) -> Snapshot:
        return parse_snapshot(self.holding(list(items)))

    def written(self, snapshot: Snapshot, messages: Sequence[Message]) -> Sequence[Any]:
        """The items for these messages."""
        return Request(snapshot.write(messages)).items


def _system_messages(system: Any) -> tuple[Message, ...]:
    """From text, a provider's blocks or a framework's message."""
    if not system:
        return ()
    prompt = getattr(system, "content", system)
    return parse_snapshot({"system": prompt, "messages": []}).messages
