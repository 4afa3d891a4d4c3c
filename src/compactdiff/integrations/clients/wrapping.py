"""`compactdiff.wrap`. Every method of both SDKs, their helpers too, ends in the client's public `post`."""

import inspect
from collections.abc import Iterable
from copy import copy
from functools import partial
from typing import Any, TypeVar

from compactdiff.context.errors import InputError
from compactdiff.formats.fields import as_dict
from compactdiff.integrations.adapting.extending import extend
from compactdiff.integrations.clients.exchange import Body, Exchange, Layer, Listener, api_of
from compactdiff.integrations.clients.replies import follow
from compactdiff.integrations.clients.watcher import Watcher
from compactdiff.integrations.keys import current_key

_Client = TypeVar("_Client")
_LISTS = ("messages", "input", "system", "tools")


def wrap(client: _Client, *layers: Layer, conversation: str | None = None) -> _Client:
    """A copy of an `openai` or `anthropic` client, sync or async, that is watched or protected.

    Args:
        client: It stays as it is, and shares its connections with the copy.
        layers: From `compactdiff.integrations.clients`, in any order: a `Watcher`, `CompactionMiddleware` or
            `PutBackMiddleware`. With none, a `Watcher` that gives notice of each compaction.
        conversation: The name in the log and the store. With none, conversations are told apart by content.
    """
    if not all(callable(getattr(client, name, None)) for name in ("post", "with_options")):
        raise InputError(f"{type(client).__name__} cannot be wrapped; give an openai or anthropic client")
    if stranger := next((type(layer) for layer in layers if not isinstance(layer, Layer)), None):
        raise InputError(
            f"{stranger.__name__} is not for a client; take it from compactdiff.integrations.clients"
        )
    is_async = inspect.iscoroutinefunction(client.post)  # type: ignore[attr-defined]
    wrapped: Any = extend(copy(client), _AsyncClient if is_async else _SyncClient)
    wrapped.compactdiff_layers = sorted(layers or [Watcher(notice=True)], key=lambda layer: layer.depth)
    wrapped.compactdiff_conversation = conversation
    fresh: _Client = wrapped.with_options()  # Resources that were used already hold the old `post`.
    return fresh


class _Wrapped:
    def copy(self: Any, **options: Any) -> Any:
        made = super().copy(**options)  # type: ignore[misc]
        made.compactdiff_layers = self.compactdiff_layers
        made.compactdiff_conversation = self.compactdiff_conversation
        return made

    with_options = copy


class _SyncClient(_Wrapped):
    def post(self, path: str, **named: Any) -> Any:
        result, listeners = _send(self, "call", partial(super().post, path), path, named)  # type: ignore[misc]
        return follow(result, listeners)


class _AsyncClient(_Wrapped):
    async def post(self, path: str, **named: Any) -> Any:
        result, listeners = _send(self, "acall", partial(super().post, path), path, named)  # type: ignore[misc]
        return follow(await result, listeners)


def _send(
    client: Any, method: str, post: Any, path: str, named: dict[str, Any]
) -> tuple[Any, list[Listener]]:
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
        for layer in reversed(client.compactdiff_layers):
            send = partial(getattr(layer, method), exchange, send)
    return send(body), exchange.listeners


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
