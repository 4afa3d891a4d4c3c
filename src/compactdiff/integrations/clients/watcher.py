"""Watch a wrapped client: your own compaction shows in its requests, and the server's in its responses."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Unpack

from compactdiff.context.message import Message
from compactdiff.formats.requests.exchanges import read_reply
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.integrations.adapting.bases import BaseWatcher
from compactdiff.integrations.clients.exchange import Body, Exchange, Layer, id_of
from compactdiff.integrations.clients.server import cleared, from_last_summary, summarised
from compactdiff.integrations.watching import Reading, WatchOptions, read_request
from compactdiff.integrations.watching.recent import Recent


class Watcher(BaseWatcher, Layer):
    """Audits every compaction in a client's conversations: `compactdiff.wrap(client, Watcher())`.

    It takes `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store` and `config`.
    """

    depth = 2

    def __init__(self, *, conversation: str | None = None, **options: Unpack[WatchOptions]) -> None:
        super().__init__(conversation=conversation, **options)
        self._held: Recent[tuple[str, str], list[Any]] = Recent()
        """The items that the server holds, by the id of a response or of its conversation."""

    def call(self, exchange: Exchange, send: Callable[[Body], Any], body: Body) -> Any:
        listener = self._listener(exchange, body)
        result = send(body)
        exchange.listeners.append(listener)
        return result

    async def acall(self, exchange: Exchange, send: Callable[[Body], Awaitable[Any]], body: Body) -> Any:
        listener = await asyncio.to_thread(self._listener, exchange, body)
        result = await send(body)
        exchange.listeners.append(listener)
        return result

    def _listener(self, exchange: Exchange, body: Body) -> Callable[[Body], object]:
        """Where the server has a hand in the context, only the response shows what the model was sent."""
        if exchange.is_held_by_server(body) or exchange.is_compacted_by_server(body):
            messages: tuple[Message, ...] = ()
            with self._watch.faults.contained("watching"):
                has_items = body.get("messages") or body.get("input")
                messages = parse_snapshot(body).messages if has_items else ()
            return partial(self._served, exchange, body, messages)
        reading = None
        with self._watch.faults.contained("watching"):
            reading = read_request(body)
        call = self._watch.sent(reading or body, self._name(exchange), model=body.get("model"))
        if not reading or exchange.api != "responses" or body.get("store") is False:
            return call.replied

        def replied(response: Body) -> None:
            call.replied(response)
            with self._watch.faults.contained("watching"):
                self._hold(exchange, response, reading.items)

        return replied

    def _served(self, exchange: Exchange, body: Body, messages: tuple[Message, ...], response: Body) -> None:
        steps: list[tuple[list[Message], list[Message]]] = []
        with self._watch.faults.contained("watching"):
            system = [message for message in messages if message.role == "system"]
            history = [*system, *from_last_summary([*self._earlier(exchange, body), *messages])]
            seen = cleared(history, exchange.option(body, "context_management"), response)
            steps = [(seen, history)]
            if summary := summarised(seen, response):
                steps.append(([*system, *summary], seen))
            if exchange.api == "responses" or exchange.is_held_by_server(body):
                self._hold(exchange, response, [] if summary else history)
        for after, before in steps:
            self._watch.sent(
                Reading.of(after), self._name(exchange), history=Reading.of(before), model=body.get("model")
            )

    def _name(self, exchange: Exchange) -> str | None:
        return exchange.conversation or self._conversation

    def _earlier(self, exchange: Exchange, body: Body) -> list[Message]:
        key = exchange.earlier_id(body)
        return read_request(self._held.get((exchange.owner, key), list)).messages if key else []

    def _hold(self, exchange: Exchange, response: Body, context: Sequence[Any]) -> None:
        if key := id_of(response.get("conversation")) or id_of(response):
            self._held.get((exchange.owner, key), list)[:] = [*context, *read_reply(response)]
