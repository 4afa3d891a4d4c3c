"""The plain `openai` and `anthropic` clients. Neither package is imported here."""

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar, Unpack

from msgspec.structs import replace

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.formats.fields import as_count, as_dict, as_dicts, as_list, field_of
from compactdiff.formats.requests.exchanges import read_reply
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.integrations.adapting import (
    BaseCompactionMiddleware,
    BasePutBackMiddleware,
    BaseWatcher,
    Layer,
    extend,
    through,
)
from compactdiff.integrations.exchange import Body, Exchange, Listener, api_of, assembled, id_of
from compactdiff.integrations.keys import current_key
from compactdiff.integrations.watching import Reading, WatchOptions, read_request
from compactdiff.integrations.watching.recent import Recent
from compactdiff.monitor.faults import Faults
from compactdiff.store.recall_tool import RecallTool

__all__ = ["CompactionMiddleware", "PutBackMiddleware", "Watcher", "wrap"]

_Client = TypeVar("_Client")
_LISTS = ("messages", "input", "system", "tools")
_CLEARS_TOOLS = "clear_tool_uses"
_CLEARED = "[cleared by the server]"

_faults = Faults()


class _Layer(Layer):
    def _name(self, exchange: Exchange) -> str | None:
        return exchange.conversation or self._conversation


def wrap(client: _Client, *layers: _Layer, conversation: str | None = None) -> _Client:
    """A copy of an `openai` or `anthropic` client, sync or async, that is watched or protected.

    Args:
        client: It stays as it is, and shares its connections with the copy.
        layers: From `compactdiff.integrations.clients`, in any order: a `Watcher`, `CompactionMiddleware` or
            `PutBackMiddleware`. With none, a `Watcher` that gives notice of each compaction.
        conversation: The name in the log and the store. With none, conversations are told apart by content.
    """
    if not all(callable(getattr(client, name, None)) for name in ("post", "with_options")):
        raise InputError(f"{type(client).__name__} cannot be wrapped; give an openai or anthropic client")
    if stranger := next((type(layer) for layer in layers if not isinstance(layer, _Layer)), None):
        raise InputError(
            f"{stranger.__name__} is not for a client; take it from compactdiff.integrations.clients"
        )
    is_async = inspect.iscoroutinefunction(client.post)  # type: ignore[attr-defined]
    wrapped: Any = extend(copy(client), _AsyncClient if is_async else _SyncClient)
    wrapped.compactdiff_layers = layers or [Watcher(notice=True)]
    wrapped.compactdiff_conversation = conversation
    fresh: _Client = wrapped.with_options()  # Resources that were used already hold the old `post`.
    return fresh


class _Wrapped:
    """Every method of both SDKs, their helpers too, ends in the client's public `post`."""

    def copy(self: Any, **options: Any) -> Any:
        made = super().copy(**options)  # type: ignore[misc]
        made.compactdiff_layers = self.compactdiff_layers
        made.compactdiff_conversation = self.compactdiff_conversation
        return made

    with_options = copy


class _SyncClient(_Wrapped):
    def post(self, path: str, **named: Any) -> Any:
        result, listeners = _send(self, False, partial(super().post, path), path, named)  # type: ignore[misc]
        return _follow(result, listeners)


class _AsyncClient(_Wrapped):
    async def post(self, path: str, **named: Any) -> Any:
        result, listeners = _send(self, True, partial(super().post, path), path, named)  # type: ignore[misc]
        return _follow(await result, listeners)


def _send(
    client: Any, is_async: bool, post: Any, path: str, named: dict[str, Any]
) -> tuple[Any, Collection[Listener]]:
    """Post through the layers, if the request is a step of a conversation."""
    api, body = api_of(path), named.get("body")
    if api is None or not isinstance(body, dict):
        return post(**named), []
    options = as_dict(named.get("options"))
    exchange = Exchange(
        api=api,
        conversation=current_key() or client.compactdiff_conversation,
        extra_body=as_dict(options.get("extra_json")),
        post=partial(post, cast_to=object, options=_credentials(options)),
    )

    def send(body: Body) -> Any:
        return post(**named | {"body": body})

    body = {key: list(value) if _is_other_iterable(key, value) else value for key, value in body.items()}
    if api == "compact" or isinstance(body.get("messages", body.get("input")), list | str):
        return through(client.compactdiff_layers, exchange, is_async, send, body), exchange.listeners.values()
    return send(body), []


def _credentials(options: dict[str, Any]) -> dict[str, Any]:
    """A request's own headers and query, but for those by which the SDK tells itself what to return."""
    headers = {
        name: value
        for name, value in dict(options.get("headers") or {}).items()
        if not any(word in name.lower() for word in ("stainless", "idempotency"))
    }
    return {"headers": headers} | {name: options[name] for name in ("params", "security") if name in options}


def _is_other_iterable(key: str, value: Any) -> bool:
    """A generator can be read only once, and a retry needs it again."""
    return key in _LISTS and isinstance(value, Iterable) and not isinstance(value, str | list)


class CompactionMiddleware(BaseCompactionMiddleware, _Layer):
    """Keeps each request within the window, and retries on overflow.

    A request that asks the server to compact is left to it.

    Args:
        window: In tokens. A client does not know it, so give it; an overflow error lowers it.
        summarizer: A model's name or a `(prompt) -> str`; by default the request's model. False uses none.
        options: Those of `compactdiff.Compactor`, such as `keep`, `strategy` and `trigger_tokens`.
    """

    def recall(self, conversation: str | None = None) -> RecallTool:
        """The `recall` tool of a named conversation, for your loop to offer and run."""
        name = conversation or self._conversation
        if name is None:
            raise InputError("recall needs a named conversation; give the name that you gave to wrap()")
        return self._compactors.recall(name)

    def _around(self, exchange: Exchange, is_async: bool, send: Callable[[Body], Any], body: Body) -> Any:
        if exchange.is_left_to_server(body):
            return send(body)
        exchange.conversation = self._name(exchange) or self._compactors.name_of(body)
        model = str(exchange.option(body, "model"))
        compactor = self._compactors.get(exchange.conversation, model, exchange.asking)
        if body.get("stream"):
            exchange.listeners[self] = compactor.record_usage
        return (compactor.acall if is_async else compactor.call)(send, body)


class PutBackMiddleware(BasePutBackMiddleware, _Layer):
    """Leaves your own compaction or the server's in place, and adds one message with the words it lost.

    It takes `budget`, `keep`, `store` and `config`.
    """

    def _to_send(self, exchange: Exchange, body: Body) -> Any:
        if exchange.is_held_by_server(body) or exchange.api == "compact":
            return body
        return self._restorer.restore(body, self._name(exchange))


class Watcher(BaseWatcher, _Layer):
    """Audits every compaction in a client's conversations: `compactdiff.wrap(client, Watcher())`.

    It takes `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store` and `config`.
    """

    def __init__(self, *, conversation: str | None = None, **options: Unpack[WatchOptions]) -> None:
        super().__init__(conversation=conversation, **options)
        self._held: Recent[tuple[str, str], list[Any]] = Recent()
        """The items that the server holds, by the id of a response or of its conversation."""

    def _to_send(self, exchange: Exchange, body: Body) -> Body:
        exchange.listeners[self] = self._listener(exchange, body)
        return body

    def _listener(self, exchange: Exchange, body: Body) -> Callable[[Body], object]:
        """Where the server has a hand in the context, only the response shows what the model was sent."""
        if exchange.is_held_by_server(body) or exchange.is_compacted_by_server(body):
            items = {key: list(body[key]) for key in ("messages", "input") if isinstance(body.get(key), list)}
            return partial(self._served, exchange, body | items)  # The caller may add to its list meanwhile.
        reading = None
        if exchange.api == "responses" and body.get("store") is not False:
            with self._watch.faults.contained("watching"):
                reading = read_request(body)
        call = self._watch.sent(reading or body, self._name(exchange), model=body.get("model"))

        def replied(response: Body) -> None:
            call.replied(response)
            if reading:
                with self._watch.faults.contained("watching"):
                    self._hold(exchange, response, reading.items)

        return replied

    def _served(self, exchange: Exchange, body: Body, response: Body) -> None:
        steps: list[tuple[Any, Reading | None]] = []
        with self._watch.faults.contained("watching"):
            steps = self._steps(exchange, body, response)
        for after, before in steps:
            self._watch.sent(after, self._name(exchange), history=before, model=body.get("model"))

    def _steps(self, exchange: Exchange, body: Body, response: Body) -> list[tuple[Any, Reading | None]]:
        """Each context that the server made, with the one that it was made from."""
        is_held = exchange.api == "responses" or exchange.is_held_by_server(body)
        if exchange.api == "anthropic" and not is_held and _is_untouched(body, response):
            return [(body, None)]  # As any other request, which takes no parsing.
        messages = parse_snapshot(body).messages if body.get("messages") or body.get("input") else ()
        system = [message for message in messages if message.role == "system"]
        history = [*system, *_from_last_summary([*self._earlier(exchange, body), *messages])]
        seen = _cleared(history, exchange.option(body, "context_management"), response)
        summary = _summarised(seen, response)
        if is_held:
            self._hold(exchange, response, [] if summary else history)
        contexts = [history, seen, [*system, *summary]] if summary else [history, seen]
        return [(after, before) for before, after in pairwise(map(Reading.of, contexts))]

    def _earlier(self, exchange: Exchange, body: Body) -> list[Message]:
        key = exchange.earlier_id(body)
        return read_request(self._held.get((exchange.owner, key), list)).messages if key else []

    def _hold(self, exchange: Exchange, response: Body, context: Sequence[Any]) -> None:
        if key := id_of(response.get("conversation")) or id_of(response):
            self._held.get((exchange.owner, key), list)[:] = [*context, *read_reply(response)]


def _is_untouched(body: Body, response: Body) -> bool:
    """Whether Claude was sent the request as it stands, and made no summary of it."""
    contents = (field_of(turn, "content") for turn in (*as_list(body.get("messages")), response))
    blocks = (block for content in contents if isinstance(content, (list, tuple)) for block in content)
    is_summarised = any(field_of(block, "type") == "compaction" for block in blocks)
    return not (is_summarised or _edits(response.get("context_management"), "applied_edits"))


def _from_last_summary(messages: Sequence[Message]) -> list[Message]:
    """What a server's summary leaves of the conversation. OpenAI's may follow the user's own messages."""
    spoken = [message for message in messages if message.role != "system"]
    start = max((index for index, message in enumerate(spoken) if message.voice == "summary"), default=0)
    is_after_user = all(message.role == "user" for message in spoken[: start + 1])
    return spoken if is_after_user else spoken[start:]


def _summarised(seen: Sequence[Message], response: Body) -> list[Message]:
    """What stands for the conversation from now on; empty if the server made no summary."""
    output = read_reply(response)
    if response.get("object") == "response.compaction":
        return output
    summaries = [message for message in output if message.voice == "summary"]
    return _from_last_summary([*seen, summaries[-1]]) if summaries else []


def _cleared(messages: Sequence[Message], asked: Any, response: Body) -> list[Message]:
    """The messages as Claude saw them. The server tells only how many tool uses it cleared: the oldest."""
    left = sum(
        as_count(edit.get("cleared_tool_uses"))
        for edit in _edits(response.get("context_management"), "applied_edits")
    )
    spared = {name for edit in _edits(asked, "edits") for name in as_list(edit.get("exclude_tools"))}
    clearable = {call.id for message in messages for call in message.calls if call.name not in spared}
    seen = []
    for message in messages:
        is_cleared = left > 0 and message.role == "tool" and message.call_id in clearable
        left -= is_cleared
        seen.append(replace(message, text=_CLEARED, attachments=(), raw=None) if is_cleared else message)
    return seen


def _edits(management: Any, key: str) -> list[Body]:
    edits = as_dicts(as_dict(management).get(key))
    return [edit for edit in edits if str(edit.get("type")).startswith(_CLEARS_TOOLS)]


def _follow(result: Any, listeners: Collection[Listener]) -> Any:
    """Hand the listeners a response, or what a stream's events come to. A raw stream is not followed."""
    if not listeners:
        return result
    response: Body | None = None
    with _faults.contained("reading a response"):
        if hasattr(result, "model_dump") or isinstance(result, dict):
            response = _plain(result)
        elif hasattr(result, "__next__") or hasattr(result, "__anext__"):
            result.compactdiff_listeners, result.compactdiff_events = list(listeners), []
            extend(result, _Stream if hasattr(result, "__next__") else _AsyncStream)
        else:
            raw = result.http_response
            response = raw.json() if raw.is_closed else {}
    if response is not None:
        for listener in listeners:
            listener(response)
    return result


class _Stream:
    def __iter__(self: Any) -> Any:
        return self

    def __next__(self: Any) -> Any:
        try:
            return _noted(self, super().__next__())  # type: ignore[misc]
        except StopIteration:
            _end(self)
            raise

    def close(self: Any) -> None:
        super().close()  # type: ignore[misc]
        _end(self)


class _AsyncStream:
    def __aiter__(self: Any) -> Any:
        return self

    async def __anext__(self: Any) -> Any:
        try:
            return _noted(self, await super().__anext__())  # type: ignore[misc]
        except StopAsyncIteration:
            _end(self)
            raise

    async def close(self: Any) -> None:
        await super().close()  # type: ignore[misc]
        _end(self)


def _noted(stream: Any, event: Any) -> Any:
    with _faults.contained("reading a stream"):
        stream.compactdiff_events.append(_plain(event))  # Now, since the SDKs' helpers change events later.
    return event


def _end(stream: Any) -> None:
    listeners, stream.compactdiff_listeners, response = stream.compactdiff_listeners, [], {}
    with _faults.contained("reading a stream"):
        response, stream.compactdiff_events = assembled(stream.compactdiff_events), []
    for listener in listeners:
        listener(response)


def _plain(value: Any) -> Body:
    if isinstance(value, dict):
        return value
    return as_dict(value.model_dump(by_alias=True, exclude_none=True, warnings=False))
