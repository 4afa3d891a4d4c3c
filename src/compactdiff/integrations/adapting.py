"""What the adapters of several frameworks share: their base classes, and ways to get round a call."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, TypeVar, Unpack

from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.formats.providers.base import Meaning, Piece, Provider
from compactdiff.integrations.keys import Keyed
from compactdiff.integrations.protecting import (
    CompactorOptions,
    Compactors,
    Restorer,
    RestorerOptions,
    with_reminder,
)
from compactdiff.integrations.watching import Watch, WatchOptions

_Value = TypeVar("_Value")


class Seen(NamedTuple):
    """A request as `Watch.sent` takes it."""

    request: Any
    history: Any
    conversation: str | None
    model: str | None = None


class Layer(Keyed):
    """Stands round each call of a model. A `step` is whatever else the framework tells of that call."""

    _depth: ClassVar[int]
    """The deepest is nearest to the model."""

    def _around(self, step: Any, is_async: bool, send: Callable[[Any], Any], request: Any) -> Any:
        """The reply, which is awaitable if the call is async."""

        async def later() -> Any:
            return await send(await asyncio.to_thread(self._to_send, step, request))

        return later() if is_async else send(self._to_send(step, request))

    def _to_send(self, step: Any, request: Any) -> Any:
        return request

    def _read(self, step: Any, request: Any) -> Seen:
        """All that a framework must give for watching and for putting back."""
        raise NotImplementedError


def through(layers: Iterable[Layer], step: Any, is_async: bool, send: Any, request: Any) -> Any:
    for layer in sorted(layers, key=lambda layer: layer._depth)[::-1]:
        send = partial(layer._around, step, is_async, send)
    return send(request)


class BaseWatcher(Layer):
    _depth = 2

    def __init__(self, *, conversation: str | None = None, **options: Unpack[WatchOptions]) -> None:
        self._given_key = conversation
        self._watch = Watch(**options)

    @property
    def conversations(self) -> list[str]:
        """The conversations and subagents that were seen to compact."""
        return self._watch.conversations

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default of the named one, or the one that compacted last."""
        return self._watch.report(conversation or self._conversation)

    def _to_send(self, step: Any, request: Any) -> Any:
        seen = None
        with self._watch.faults.contained("watching"):
            seen = self._read(step, request)
        if seen:  # Not contained, since a loss may be meant to raise.
            self._watch.sent(seen.request, seen.conversation, history=seen.history, model=seen.model)
        return request


class BasePutBackMiddleware(Layer):
    _depth = 1

    def __init__(self, *, conversation: str | None = None, **options: Unpack[RestorerOptions]) -> None:
        self._given_key = conversation
        self._restorer = Restorer(**options)

    def _to_send(self, step: Any, request: Any) -> Any:
        with self._restorer.faults.contained("putting back what was lost"):
            seen = self._read(step, request)
            if reminder := self._restorer.reminder(seen.request, seen.conversation, history=seen.history):
                return self._with_reminder(request, reminder)
        return request

    def _with_reminder(self, view: Any, reminder: str) -> Any:
        return with_reminder(view, reminder)


class BaseCompactionMiddleware(Layer):
    _depth = 0

    def __init__(
        self,
        window: int | None = None,
        *,
        summarizer: Any = None,
        conversation: str | None = None,
        **options: Unpack[CompactorOptions],
    ) -> None:
        self._compactors = Compactors(window, summarizer, **options)
        self._given_key = conversation

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default of the named one, or the one that ran last."""
        return self._compactors.report(conversation or self._conversation)


class ObjectProvider(Provider):
    """Messages whose content is a framework's own objects, and not JSON. Text is a bare string among them."""

    @abstractmethod
    def meaning(self, block: Any) -> Meaning: ...

    def pieces(self, content: Any) -> list[Piece]:
        blocks = [content] if isinstance(content, str) else content
        return [(block, self.meaning(block)) for block in blocks]

    def text_block(self, text: str, old: Any) -> Any:
        return text

    def with_reminder(self, items: Sequence[Any], text: str) -> list[Any]:
        return self.write(with_reminder(self.read_all(items), text) if items else [Message("user", text)], ())


def extend(instance: _Value, mixin: type) -> _Value:
    """Override the public methods of an object that someone else made, as subclassing would have.

    Unlike a proxy, it still passes `isinstance`, and its own methods call the overrides.
    """
    if not isinstance(instance, mixin):
        kind: Any = type(instance)
        object.__setattr__(instance, "__class__", _subclass(kind, mixin))
    return instance


@cache
def _subclass(kind: type, mixin: type) -> type:
    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        """Pickle looks a class up by its name, which leads to `kind`. So that is made, and extended again."""
        make, arguments, *state = kind.__reduce_ex__(self, protocol)  # type: ignore[call-arg, str-unpack]
        return _remade, (make, [kind if each is type(self) else each for each in arguments], mixin), *state

    # An object can change only to a class whose first base has its own layout.
    layout = type(kind.__name__, (kind,), {})
    members = {"__module__": kind.__module__, "__reduce_ex__": reduce}
    return type(kind.__name__, (layout, *mixin.__mro__[:-1], kind), members)


def _remade(make: Callable[..., _Value], arguments: list[Any], mixin: type) -> _Value:
    return extend(make(*arguments), mixin)


async def started(
    stream: AsyncIterator[_Value], is_preamble: Callable[[_Value], bool] = lambda _: False
) -> AsyncIterator[_Value]:
    """The same events, begun up to the first of the answer: an overflow shows while a retry is possible."""
    arrived = []
    async for event in stream:
        arrived.append(event)
        if not is_preamble(event):
            break
    return _resumed(arrived, stream)


async def _resumed(arrived: list[_Value], stream: AsyncIterator[_Value]) -> AsyncIterator[_Value]:
    try:
        for event in arrived:
            yield event
        async for event in stream:
            yield event
    finally:
        if close := getattr(stream, "aclose", None):
            await close()
