"""One request of a wrapped client, and the layers that it goes through."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from compactdiff.formats.fields import as_dict, as_dicts, as_text

Body = dict[str, Any]
Api = Literal["chat", "responses", "compact", "anthropic", "gemini"]
Listener = Callable[[Body], object]

_PATHS: dict[str, Api] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/responses/compact": "compact",
    "/v1/messages": "anthropic",
}


def api_of(path: str) -> Api | None:
    return _PATHS.get(path.partition("?")[0])


def id_of(named: Any) -> str:
    return as_text(named) or as_text(as_dict(named).get("id"))


@dataclass(kw_only=True)
class Exchange:
    api: Api
    conversation: str | None
    extra_body: Mapping[str, Any]
    post: Callable[..., Any]
    """Sends a `body=` to the same place, past the layers."""
    owner: str = ""
    """Where one watcher serves many accounts, whose request it is."""
    listeners: list[Listener] = field(default_factory=list)
    """Each is given the response once it is complete, which for a stream is at its end."""

    def option(self, body: Body, name: str) -> Any:
        return self.extra_body.get(name) or body.get(name)

    def is_held_by_server(self, body: Body) -> bool:
        return bool(self.option(body, "thread") or self.earlier_id(body))

    def earlier_id(self, body: Body) -> str:
        """What names the history that the server holds. The request then has only what is new."""
        in_thread = as_dict(self.option(body, "thread")).get("previous_message_id")
        return id_of(
            in_thread or self.option(body, "previous_response_id") or self.option(body, "conversation")
        )

    def is_compacted_by_server(self, body: Body) -> bool:
        items = body.get("input")
        last = items[-1] if isinstance(items, list) and items else None
        management = self.option(body, "context_management")
        kinds = [str(edit.get("type")) for edit in as_dicts(as_dict(management).get("edits"))]
        only_clears_thinking = bool(kinds) and all(kind.startswith("clear_thinking") for kind in kinds)
        return (
            self.api == "compact"
            or bool(self.option(body, "compaction") or (management and not only_clears_thinking))
            or (isinstance(last, dict) and last.get("type") == "compaction_trigger")
        )

    def is_left_to_server(self, body: Body) -> bool:
        """Whether the engine must keep its hands off."""
        is_truncated = self.option(body, "truncation") == "auto"
        return is_truncated or self.is_held_by_server(body) or self.is_compacted_by_server(body)


class Layer(ABC):
    depth: ClassVar[int]
    """The deepest is nearest to the provider."""

    @abstractmethod
    def call(self, exchange: Exchange, send: Callable[[Body], Any], body: Body) -> Any: ...

    @abstractmethod
    async def acall(self, exchange: Exchange, send: Callable[[Body], Awaitable[Any]], body: Body) -> Any: ...
