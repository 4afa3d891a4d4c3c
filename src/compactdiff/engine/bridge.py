"""The one bridge between the engine, which blocks, and async code. It imports asyncio late: that is slow."""

import inspect
import threading
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_Result = TypeVar("_Result")
_LOOK_AGAIN = 0.5


class Bridge:
    """Calls functions that may be async: on `loop`, which another thread runs, or else on a loop of its own.

    That one serves all its calls, as an async client is bound to the loop that first used it. It has its
    own thread, since a notebook or an async test is already running a loop on the caller's.
    """

    def __init__(self, loop: "AbstractEventLoop | None" = None) -> None:
        self.loop = loop
        self._own: tuple[threading.Thread, AbstractEventLoop] | None = None
        self._lock = threading.Lock()

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        value = function(*arguments)
        if not inspect.isawaitable(value):
            return value
        import asyncio
        from concurrent.futures import Future, wait

        loop, waiting = self.loop or self._own_loop(), _awaited(value)
        future: Future[Any] = Future()
        with suppress(RuntimeError):
            future = asyncio.run_coroutine_threadsafe(waiting, loop)
        while not (loop.is_closed() or wait([future], _LOOK_AGAIN).done):
            pass
        if future.done() and not future.cancelled():
            return future.result()
        for never_run in filter(inspect.iscoroutine, (waiting, value)):
            never_run.close()
        raise RuntimeError("the event loop closed before the call was done")

    def _own_loop(self) -> "AbstractEventLoop":
        import asyncio

        with self._lock:
            if self._own is None or not self._own[0].is_alive():  # No thread outlives a fork.
                loop = asyncio.new_event_loop()
                self._own = in_the_background(lambda: _serve(loop)), loop
                weakref.finalize(self, _stop, loop)
            return self._own[1]


async def in_a_thread(work: Callable[[Bridge], _Result]) -> _Result:
    """Do blocking work, with a bridge back to the running loop.

    Not in the loop's own pool: an async summariser may need that, while its threads all wait for one.
    """
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    pool, bridge = ThreadPoolExecutor(1, "compactdiff"), Bridge(asyncio.get_running_loop())
    try:
        return await asyncio.wrap_future(pool.submit(copy_context().run, work, bridge))
    finally:
        pool.shutdown(wait=False)


def in_the_background(work: Callable[[], object]) -> threading.Thread:
    """A daemon thread, as the interpreter waits at exit for those of an executor."""
    thread = threading.Thread(target=copy_context().run, args=(work,), name="compactdiff", daemon=True)
    thread.start()
    return thread


async def _awaited(value: Awaitable[_Result]) -> _Result:
    return await value


def _serve(loop: "AbstractEventLoop") -> None:
    import asyncio

    with asyncio.Runner(loop_factory=lambda: loop):
        loop.run_forever()


def _stop(loop: "AbstractEventLoop") -> None:
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(loop.stop)
