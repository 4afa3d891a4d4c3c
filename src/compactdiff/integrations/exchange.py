"""One request to a provider's API, and its response, whole or streamed."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from compactdiff.engine.loop.compactor import Summarizer
from compactdiff.formats.fields import as_dict, as_dicts, as_text
from compactdiff.formats.providers.base import as_object
from compactdiff.formats.requests.exchanges import read_reply

Body = dict[str, Any]
Api = Literal["chat", "responses", "compact", "anthropic", "gemini"]
Listener = Callable[[Body], object]

_ENDINGS: dict[str, Api] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/responses/compact": "compact",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}
_SUMMARY_TOKENS = 4_096
BEFORE_OUTPUT = ("response.created", "response.queued", "response.in_progress")
FAILURES = ("error", "response.failed")
"""Events of the Responses API, which tells of an overflow only after its stream has begun."""


def api_of(path: str) -> Api | None:
    bare = path.partition("?")[0].rstrip("/")
    return next((api for ending, api in _ENDINGS.items() if bare.endswith(ending)), None)


def id_of(named: Any) -> str:
    return as_text(named) or as_text(as_dict(named).get("id"))


@dataclass(kw_only=True)
class Exchange:
    api: Api
    conversation: str | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    post: Callable[..., Any]
    """Sends a `body=` to the same place, past the layers."""
    owner: str = ""
    """Where one watcher serves many accounts, whose request it is."""
    listeners: dict[object, Listener] = field(default_factory=dict)
    """One for each layer, from its last try. It is given the whole response, for a stream at its end."""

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

    def asking(self, model: str) -> Summarizer:
        """A summariser that goes where the request goes, with its key."""
        post, api = self.post, self.api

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


def assembled(events: list[Body]) -> Body:
    """The response that a stream's events stand for."""
    first = events[0] if events else {}
    if "candidates" in as_dict(first.get("response")):  # As Gemini CLI's own service wraps them.
        return _gemini([as_dict(event.get("response")) for event in events])
    ways = {"choices": _chat, "message": _anthropic, "candidates": _gemini}
    return next((way for key, way in ways.items() if first.get(key) is not None), _responses)(events)


def _responses(events: list[Body]) -> Body:
    """Some servers leave the output out of the last event."""
    response: Body = next((event["response"] for event in reversed(events) if "response" in event), {})
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return {**response, "output": response.get("output") or items}


def _gemini(chunks: list[Body]) -> Body:
    contents = (as_dict(one.get("content")) for c in chunks for one in as_dicts(c.get("candidates"))[:1])
    parts = [
        part for content in contents for part in as_dicts(content.get("parts")) if not part.get("thought")
    ]
    text = _joined(parts, "text")
    whole = [{"text": text}] * bool(text) + [part for part in parts if "text" not in part]
    return chunks[-1] | {"candidates": [{"content": {"role": "model", "parts": whole}}]}


def _chat(chunks: list[Body]) -> Body:
    choices = (
        choice for chunk in chunks for choice in as_dicts(chunk.get("choices")) if not choice.get("index")
    )
    deltas = [as_dict(choice.get("delta")) for choice in choices]
    calls: dict[Any, list[Body]] = {}
    for delta in deltas:
        for call in as_dicts(delta.get("tool_calls")):
            calls.setdefault(call.get("index"), []).append(
                {"id": call.get("id"), **as_dict(call.get("function"))}
            )
    made = [
        {"id": _joined(parts, "id"), "function": {key: _joined(parts, key) for key in ("name", "arguments")}}
        for parts in calls.values()
    ]
    message = {"role": "assistant", "content": _joined(deltas, "content"), "tool_calls": made}
    return {"choices": [{"message": message}], "usage": chunks[-1].get("usage")}


def _anthropic(events: list[Body]) -> Body:
    message = dict(events[0]["message"])
    blocks: dict[int, tuple[Body, list[Body]]] = {}
    for event in events:
        if event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"], []
        elif event["type"] == "content_block_delta":
            blocks[event["index"]][1].append(event["delta"])
        elif event["type"] == "message_delta":
            usage = as_dict(message.get("usage")) | as_dict(event.get("usage"))
            message |= {"usage": usage, "context_management": event.get("context_management")}
    return message | {"content": [_block(*parts) for parts in blocks.values()]}


def _block(start: Body, deltas: list[Body]) -> Body:
    grown = {key: text for key in ("text", "content") if (text := _joined(deltas, key))}
    arguments = _joined(deltas, "partial_json")
    return start | grown | ({"input": as_object(arguments, "input")} if arguments else {})


def _joined(parts: list[Body], key: str) -> str:
    return "".join(as_text(part.get(key)) for part in parts)
