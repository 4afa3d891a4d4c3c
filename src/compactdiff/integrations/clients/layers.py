"""Protect a wrapped client's requests. Those that ask the server to compact are left to it."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.engine.loop.compactor import Compactor
from compactdiff.formats.requests.exchanges import read_reply
from compactdiff.integrations.adapting.bases import BaseCompactionMiddleware, BasePutBackMiddleware
from compactdiff.integrations.clients.exchange import Body, Exchange, Layer
from compactdiff.integrations.protecting.compactors import Summarizer
from compactdiff.store.recall_tool import RecallTool

_SUMMARY_TOKENS = 4_096


class CompactionMiddleware(BaseCompactionMiddleware, Layer):
    """Keeps each request within the window, and retries on overflow.

    Args:
        window: In tokens. A client does not know it, so give it; an overflow error lowers it.
        summarizer: A model's name or a `(prompt) -> str`; by default the request's model. False uses none.
        options: Those of `compactdiff.Compactor`, such as `keep`, `strategy` and `trigger_tokens`.
    """

    depth = 0

    def recall(self, conversation: str | None = None) -> RecallTool:
        """The `recall` tool of a named conversation, for your loop to offer and run."""
        name = conversation or self._conversation
        if name is None:
            raise InputError("recall needs a named conversation; give the name that you gave to wrap()")
        return self._compactors.recall(name)

    def call(self, exchange: Exchange, send: Callable[[Body], Any], body: Body) -> Any:
        compactor = self._compactor_for(exchange, body)
        return compactor.call(send, body) if compactor else send(body)

    async def acall(self, exchange: Exchange, send: Callable[[Body], Awaitable[Any]], body: Body) -> Any:
        compactor = self._compactor_for(exchange, body)
        return await (compactor.acall(send, body) if compactor else send(body))

    def _compactor_for(self, exchange: Exchange, body: Body) -> Compactor | None:
        if exchange.is_left_to_server(body):
            return None
        exchange.conversation = exchange.conversation or self._conversation or self._compactors.name_of(body)
        model = str(exchange.option(body, "model"))
        compactor = self._compactor(exchange.conversation, None, model, lambda name: asking(exchange, name))
        if body.get("stream"):
            exchange.listeners.append(compactor.record_usage)
        return compactor


class PutBackMiddleware(BasePutBackMiddleware, Layer):
    """Leaves your own compaction or the server's in place, and adds one message with the words it lost.

    It takes `budget`, `keep`, `store` and `config`.
    """

    depth = 1

    def call(self, exchange: Exchange, send: Callable[[Body], Any], body: Body) -> Any:
        return send(self._restored(exchange, body))

    async def acall(self, exchange: Exchange, send: Callable[[Body], Awaitable[Any]], body: Body) -> Any:
        return await send(await asyncio.to_thread(self._restored, exchange, body))

    def _restored(self, exchange: Exchange, body: Body) -> Body:
        if exchange.is_held_by_server(body) or exchange.api == "compact":
            return body
        restored: Body = self._restorer.restore(body, exchange.conversation or self._conversation)
        return restored


def asking(exchange: Exchange, model: str) -> Summarizer:
    """A summariser that goes where the request goes, with its key."""
    post, api = exchange.post, exchange.api

    def send(prompt: str) -> Any:
        body: Body = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        if api == "responses":
            body = {"model": model, "input": prompt, "store": False}
        if api == "gemini":
            body = {"model": model, "contents": [{"role": "user", "parts": [{"text": prompt}]}]}
        if api == "anthropic":
            body["max_tokens"] = _SUMMARY_TOKENS
        return post(body=body)

    async def ask(prompt: str) -> str:
        return _text(await send(prompt))

    return ask if inspect.iscoroutinefunction(post) else lambda prompt: _text(send(prompt))


def _text(response: Body) -> str:
    return "".join(message.text for message in read_reply(response))
