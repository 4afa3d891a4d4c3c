"""`compactdiff.conversation`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from compactdiff.context.errors import InputError

_key: ContextVar[str | None] = ContextVar("compactdiff_conversation", default=None)


@contextmanager
def conversation(key: str) -> Iterator[None]:
    """Name the conversation of each request made in this block, and in the tasks that it starts.

    One client, agent or watcher can so serve many users. The key comes before any other that it was given.
    """
    if not (isinstance(key, str) and key):
        raise InputError(f"the conversation's key is {key!r}; give a string, such as the id of a ticket")
    token = _key.set(key)
    try:
        yield
    finally:
        _key.reset(token)


def current_key() -> str | None:
    return _key.get()


class Keyed:
    """An adapter whose conversation is that of the block, or else the one that it was made with."""

    _given_key: str | None = None

    @property
    def _conversation(self) -> str | None:
        return _key.get() or self._given_key
