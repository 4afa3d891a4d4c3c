"""A snapshot: one context, as a provider or framework holds it. Read it, compare two, write one back."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from msgspec import Struct

from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, HiddenSummary, Session
from compactdiff.formats.fields import as_dict
from compactdiff.formats.providers.base import Provider, is_unchanged
from compactdiff.formats.providers.envelope import (
    Envelope,
    detect,
    find_envelope,
    is_message,
    to_plain,
    with_value,
)
from compactdiff.formats.providers.langchain import LANGCHAIN
from compactdiff.formats.providers.openai import OPENAI_CHAT, OPENAI_RESPONSES, encrypted_summary
from compactdiff.formats.providers.plain_text import read_text, write_text
from compactdiff.formats.providers.turns import GEMINI, from_last_compaction
from compactdiff.formats.source import Source

_PROVIDER_OF_KEY = {"contents": GEMINI, "input": OPENAI_RESPONSES, "output": OPENAI_RESPONSES}
# Text may open with a bracket too: "[User]: ...", "[1] ...", "{name} said".
_OPENS_AS_JSON = re.compile(r'\s*(?:\{\s*(?:["}]|$)|\[\s*+(?:[\[{"\]]|$|[-\d.\s]+(?:,|\]\s*$)))')
_WRAPPED_JSON = re.compile(r'\s*+(?:```\w*+|//[^\n]*+)\s*+(?:\[\s*+)?\{\s*+"')
_MARKS_OF_AN_ITEM = frozenset({"type", "role", "id"})
_EXPECTED = "give a list of messages, a request body or plain text"


class Snapshot(Struct, frozen=True, eq=False, kw_only=True):
    messages: tuple[Message, ...]
    format: str
    state: Any = None
    """The agent's internal state as JSON values, if the input has it."""
    tools: tuple[Any, ...] = ()
    """The tool definitions of a request, in its provider's shape."""
    parameters: Mapping[str, Any] = {}
    """All fields of a request, of which its model is one."""
    _write: Callable[[Sequence[Message]], Any] = list

    @property
    def context(self) -> tuple[Message, ...]:
        """The messages that reach the model: all, unless a server-side compaction hides the older ones."""
        return from_last_compaction(self.messages)

    def write(self, messages: Iterable[Message]) -> Any:
        """The value that was read, with these messages in place of its own. It shares what is unchanged."""
        return self._write(list(messages))


def parse_snapshot(value: Any, name: str = "the input") -> Snapshot:
    """Read a list of messages, a request body, an agent's state or plain text. `value` is never changed."""
    if isinstance(value, Snapshot):
        return value
    if isinstance(value, str):
        return Snapshot(messages=tuple(read_text(value)), format="text", _write=write_text)
    if isinstance(value, list | tuple) and value and all(isinstance(item, Message) for item in value):
        return Snapshot(messages=tuple(value), format="compactdiff")
    originals: dict[int, Any] = {}
    plain = to_plain(value, originals)
    envelope = find_envelope([plain] if is_message(plain) else plain)
    if envelope is None:
        raise UnrecognisedInputError(f"{name} holds no messages; {_EXPECTED}")
    return _Wire(envelope, originals, name).snapshot()


def item_messages(item: Any) -> tuple[Message, ...]:
    """The messages of one item of a list. By itself, an item of a type that is new to us has no format."""
    if isinstance(item, str):
        return (Message("user", item),)
    try:
        return parse_snapshot([item]).messages
    except InputError:
        if isinstance(plain := to_plain(item, {}), dict) and not plain.keys().isdisjoint(_MARKS_OF_AN_ITEM):
            return tuple(OPENAI_RESPONSES.read(plain))
        raise InputError(f"{item!r:.60} is not a message; give it a role and content") from None


def read_snapshot(source: Source) -> Snapshot:
    """Read a JSON document, a JSONL of single messages, or plain text."""
    if source.is_database:
        raise UnrecognisedInputError(f"{source.name} is a database; name it alone to see its compactions")
    if _WRAPPED_JSON.match(source.opening) and '"role"' in source.opening:
        raise InputError(f"{source.name} has a code fence or a comment round its JSON; take those lines out")
    if not _OPENS_AS_JSON.match(source.opening):
        return parse_snapshot(source.text)
    values = [value for _, value in source.values()]
    if not values or (source.warnings and not all(map(is_message, values))):
        cause = source.warnings[-1].replace("skipped ", "", 1).replace(", which", "", 1)
        raise InputError(f"{source.name} is not valid JSON ({cause}); save the snapshot again")
    if len(values) > 1 and any(map(find_envelope, values)):
        raise InputError(f"{source.name} holds {len(values)} snapshots; name it alone to see its compactions")
    return parse_snapshot(values if len(values) > 1 or is_message(values[0]) else values[0], source.name)


def snapshot_session(before: Snapshot, after: Snapshot) -> Session:
    """Two snapshots as a session of one compaction, whose kind and summary the audit finds."""
    compaction = Compaction(
        before=before.context,
        after=after.context,
        hidden_summary=hidden_summary(before.context, after.context),
        state_before=before.state,
        state_after=after.state,
    )
    name = before.format if before.messages else after.format
    return Session(id="snapshots", format=name, compactions=(compaction,), messages=compaction.after)


def hidden_summary(before: Sequence[Message], after: Sequence[Message]) -> HiddenSummary | None:
    gained = set(map(encrypted_summary, after)) - set(map(encrypted_summary, before)) - {""}
    return "encrypted" if gained else None


class _Wire:
    """The messages of a provider in their envelope, with what it takes to put others there."""

    def __init__(self, envelope: Envelope, originals: dict[int, Any], name: str) -> None:
        self._envelope = envelope
        self._originals = originals
        items = self._items(name)
        self._provider: Provider = _PROVIDER_OF_KEY.get(envelope.key or "") or detect(items, envelope.body)
        if self._provider is LANGCHAIN:  # Its (role, text) pairs are written back as they came.
            items = [self._original(item) if isinstance(item, list) else item for item in items]
        self._system_path = envelope.system_path
        self._prompt = envelope.get(self._system_path) if self._system_path else None
        if self._provider in (OPENAI_CHAT, LANGCHAIN) and not self._prompt:
            self._system_path = None
        self._system = [self._provider.read_system(self._prompt)] if self._prompt else []
        self._listed = self._provider.read_all(items)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            messages=(*self._system, *self._listed),
            format=self._provider.name,
            state=self._envelope.state(is_graph=self._provider is LANGCHAIN),
            tools=self._envelope.tools,
            parameters=self._envelope.body,
            _write=self._write,
        )

    def _items(self, name: str) -> list[Any]:
        """Where an API takes a bare string for a user's message, it is spelled out as one."""
        held, key = self._envelope.get(self._envelope.path), self._envelope.key
        items = [held] if isinstance(held, str) else held
        if key in ("contents", "input"):
            items = [self._spelled_out(item) if isinstance(item, str) else item for item in items]
        strangers = [position for position, item in enumerate(items) if not is_message(item)]
        if len(strangers) == len(items) > 0:
            raise UnrecognisedInputError(f"{name} holds no messages; {_EXPECTED}")
        if strangers:
            known = [item for item in items if is_message(item) or "type" in as_dict(item)]
            provider = _PROVIDER_OF_KEY.get(key or "") or detect(known, {})
            if unknown := [position for position in strangers if not _takes(provider, items[position])]:
                raise InputError(f"item {unknown[0]} of {name} is not a message; give it a role and content")
        return list(items)

    def _spelled_out(self, text: str) -> dict[str, Any]:
        content = {"parts": [{"text": text}]} if self._envelope.key == "contents" else {"content": text}
        item = {"role": "user", **content}
        self._originals[id(item)] = (text, item)
        return item

    def _original(self, plain: Any) -> Any:
        return self._originals.get(id(plain), (plain,))[0]

    def _write(self, messages: Sequence[Message]) -> Any:
        value, path = self._original(self._envelope.value), self._envelope.path
        if self._system_path:
            listed = {id(message.raw) for message in self._listed}
            system = list(takewhile(lambda m: m.role == "system" and id(m.raw) not in listed, messages))
            messages = messages[len(system) :]
            if not self._is_same_prompt(system):
                prompt = self._provider.write_system(system, self._prompt) if system else None
                value = with_value(value, self._system_path, prompt)
        items = self._provider.write(messages, self._listed)
        restored = [self._original(item) for item in items]
        held = self._original(self._envelope.get(path))
        if isinstance(held, str) and restored == [held]:
            return with_value(value, path, held)
        if self._provider is OPENAI_RESPONSES:  # It takes a string for the whole input only.
            restored = [
                item if isinstance(old, str) else old for item, old in zip(items, restored, strict=True)
            ]
        return with_value(value, path, tuple(restored) if isinstance(held, tuple) else restored)

    def _is_same_prompt(self, system: list[Message]) -> bool:
        same_origins = [message.raw for message in system] == [message.raw for message in self._system]
        return same_origins and all(map(is_unchanged, system))


def _takes(provider: Provider, item: Any) -> bool:
    """What else may stand among a provider's messages: LangChain's strings, Responses' newer items."""
    keys = _MARKS_OF_AN_ITEM if provider is OPENAI_RESPONSES else {"role"}
    return isinstance(item, str) if provider is LANGCHAIN else not keys.isdisjoint(as_dict(item))
