"""`compactdiff.watch`."""

import asyncio
import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, Unpack, cast, overload

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.integrations.keys import Keyed
from compactdiff.integrations.watching.reading import Reading, read_request
from compactdiff.integrations.watching.watch import Watch, WatchOptions

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Watching(Keyed):
    """A decorator for a compaction function, or a context manager round one compaction."""

    def __init__(self, messages: Any, conversation: str | None, watch: Watch) -> None:
        self.after = messages
        """Set this in the block, unless the messages are changed in place."""
        self._given_key = conversation
        self._watch = watch
        self._before: Reading | None = None

    def report(self) -> Report:
        return self._watch.report(self._conversation)

    def __enter__(self) -> Self:
        if self.after is None:
            raise InputError("there is nothing to watch; write `with compactdiff.watch(messages)`")
        self._before = read_request(self.after)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self._compare(self._before, self.after)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, *_: object) -> None:
        await asyncio.to_thread(self.__exit__, kind)

    def __call__(self, function: _Function) -> _Function:
        @wraps(function)
        def watched(*arguments: Any, **named: Any) -> Any:
            given, before = self._find_messages(*arguments, *named.values())
            result = function(*arguments, **named)
            self._compare(before, given if result is None else result)
            return result

        @wraps(function)
        async def watched_async(*arguments: Any, **named: Any) -> Any:
            given, before = self._find_messages(*arguments, *named.values())
            result = await function(*arguments, **named)
            await asyncio.to_thread(self._compare, before, given if result is None else result)
            return result

        wrapper: Any = watched_async if inspect.iscoroutinefunction(function) else watched
        wrapper.report = self.report
        return cast(_Function, wrapper)

    def _find_messages(self, *arguments: Any) -> tuple[Any, Reading | None]:
        """The first argument that holds messages; text counts only where no other does."""
        with self._watch.faults.contained("watching"):
            for argument in sorted(arguments, key=lambda argument: isinstance(argument, str)):
                try:
                    return argument, read_request(argument)
                except InputError:
                    continue
            raise InputError("no argument of the watched function holds messages")
        return None, None

    def _compare(self, before: Reading | None, after: Any) -> None:
        if before is None:
            return
        if isinstance(after, str) and not all(isinstance(item, Message) for item in before.items):
            after = [*before.system, Message("user", after, voice="summary")]
        self._watch.sent(getattr(after, "messages", after), self._conversation, history=before)


@overload
def watch(
    target: _Function, /, *, conversation: str | None = None, **options: Unpack[WatchOptions]
) -> _Function: ...
@overload
def watch(
    target: list[Any] | dict[str, Any] | tuple[Any, ...] | str | None = None,
    /,
    *,
    conversation: str | None = None,
    **options: Unpack[WatchOptions],
) -> Watching: ...
def watch(target: Any = None, /, *, conversation: str | None = None, **options: Unpack[WatchOptions]) -> Any:
    """Audit what a compaction function of your own loses, sync or async.

    As `@watch` or `@watch(...)`, it compares the function's messages with what it returns: messages, the
    text of a summary, or None after changing them in place. The function gains `.report()`.

    As `with watch(messages) as watching`, it compares them with `watching.after` at the end of the block.

    Args:
        conversation: The name in the log and the store. With none, conversations are told apart by content.
        options: `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store` and `config`.
    """
    if callable(target):
        return Watching(None, conversation, Watch(**options))(target)
    return Watching(target, conversation, Watch(**options))
