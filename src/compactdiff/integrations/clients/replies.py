"""Hand a response to those who listen for it, without changing what the caller gets."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from compactdiff.formats.fields import as_dict, as_dicts, as_text
from compactdiff.formats.providers.base import as_object
from compactdiff.integrations.adapting.extending import extend
from compactdiff.integrations.clients.exchange import Body, Listener
from compactdiff.monitor.faults import Faults

_faults = Faults()


def follow(result: Any, listeners: Sequence[Listener]) -> Any:
    """`result` is a response, a stream of events, or the raw form of either. A raw stream is not followed."""
    if not listeners:
        return result
    response: Body | None = None
    with _faults.contained("reading a response"):
        if hasattr(result, "model_dump") or isinstance(result, dict):
            response = _plain(result)
        elif hasattr(result, "__next__") or hasattr(result, "__anext__"):
            result.compactdiff_events = _Events(listeners)
            extend(result, _Stream if hasattr(result, "__next__") else _AsyncStream)
        else:
            raw = result.http_response
            response = raw.json() if raw.is_closed else {}
    if response is not None:
        for listener in listeners:
            listener(response)
    return result


class _Stream:
    def __iter__(self: Any) -> Iterator[Any]:
        return self  # type: ignore[no-any-return]

    def __next__(self: Any) -> Any:
        try:
            return self.compactdiff_events.add(super().__next__())  # type: ignore[misc]
        except StopIteration:
            self.compactdiff_events.end()
            raise

    def close(self: Any) -> None:
        super().close()  # type: ignore[misc]
        self.compactdiff_events.end()


class _AsyncStream:
    def __aiter__(self: Any) -> AsyncIterator[Any]:
        return self  # type: ignore[no-any-return]

    async def __anext__(self: Any) -> Any:
        try:
            return self.compactdiff_events.add(await super().__anext__())  # type: ignore[misc]
        except StopAsyncIteration:
            self.compactdiff_events.end()
            raise

    async def close(self: Any) -> None:
        await super().close()  # type: ignore[misc]
        self.compactdiff_events.end()


class _Events:
    def __init__(self, listeners: Sequence[Listener]) -> None:
        self._listeners = list(listeners)
        self._events: list[Body] = []

    def add(self, event: Any) -> Any:
        with _faults.contained("reading a stream"):
            self._events.append(_plain(event))  # Now, since the SDKs' helpers change events later.
        return event

    def end(self) -> None:
        listeners, self._listeners, response = self._listeners, [], {}
        with _faults.contained("reading a stream"):
            response, self._events = assembled(self._events), []
        for listener in listeners:
            listener(response)


def assembled(events: list[Body]) -> Body:
    """The response that a stream's events stand for."""
    first = events[0] if events else {}
    if "candidates" in as_dict(first.get("response")):  # As Gemini CLI's own service wraps them.
        return _gemini([as_dict(event.get("response")) for event in events])
    ways = {"choices": _chat, "message": _anthropic, "candidates": _gemini}
    return next((way for key, way in ways.items() if first.get(key) is not None), _responses)(events)


def _plain(value: Any) -> Body:
    return as_dict(
        value
        if isinstance(value, dict)
        else value.model_dump(by_alias=True, exclude_none=True, warnings=False)
    )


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
