"""What the caller is about to send, opened just far enough to reach its items."""

from collections.abc import Sequence
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.formats.providers.envelope import find_envelope, with_value
from compactdiff.formats.snapshots import Snapshot, parse_snapshot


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
