"""Each record of a request log as an Exchange: what was sent and, if it was logged, what came back."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.formats.fields import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_text,
    as_time,
    parse_json,
    prompt_tokens,
)
from compactdiff.formats.providers.envelope import Envelope, find_envelope, is_message
from compactdiff.formats.providers.openai import OPENAI_CHAT, OPENAI_RESPONSES, encrypted_summary
from compactdiff.formats.providers.turns import ANTHROPIC, BEDROCK, GEMINI
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.formats.source import Source

_BODY_KEYS = ("request", "request_body", "response", "response_body", "body")
_TIME_KEYS = ("timestamp", "time", "ts", "created_at", "start_time", "startTime", "created")
_THREAD_KEYS = ("session_id", "sessionId", "conversation_id", "thread_id")
_THINKING = re.compile(r"\s*<(think|thinking)>.*?</\1>\s*", re.DOTALL)


class MessageTable(dict[int, Message]):
    """Every distinct message once, so that requests compare as numbers and repeat no text in memory."""

    def keys_of(
        self, messages: Iterable[Message], line: int | None = None, time: str | None = None
    ) -> tuple[int, ...]:
        keys = []
        for message in messages:
            if (key := key_of(message)) is not None:
                if key not in self:
                    self[key] = replace(message, line=line, time=time) if line else message
                keys.append(key)
        return tuple(keys)


def key_of(message: Message) -> int | None:
    """Cache markers, signatures and reasoning come and go between requests, so they do not count."""
    attachments = message.attachments and tuple(a for a in message.attachments if a.kind != "reasoning")
    thinking = _THINKING.match(message.text) if message.role == "assistant" else None
    text = encrypted_summary(message) or (message.text[thinking.end() :] if thinking else message.text)
    if text or message.calls or attachments or message.role == "tool":
        return hash((message.role, text, message.calls, message.call_id, attachments))
    return None


class Exchange(Struct, eq=False, kw_only=True, dict=True):
    system: tuple[Message, ...]
    keys: tuple[int, ...]
    """The messages after the system prompt, as numbers in a MessageTable."""
    table: MessageTable
    reply: tuple[int, ...] = ()
    position: int = 0
    line: int = 0
    thread: str = ""
    """The conversation's id, if the log gives one."""
    time: str | None = None
    model: str | None = None
    prompt_tokens: int | None = None
    state: Any = None
    continued_at: int = -1
    """The position of the last request that extends this one."""
    next_step: tuple[Message, ...] = ()
    """The first message that it adds, which is the reply where none was logged."""

    @property
    def is_continued(self) -> bool:
        return self.continued_at > self.position

    @property
    def system_text(self) -> str:
        return "\n".join(message.text for message in self.system)

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def exchange(self) -> Self:
        return self

    @cached_property
    def said(self) -> frozenset[int]:
        """All but the model's own messages: it says "OK" to everyone."""
        return frozenset(key for key in self.keys if self.table[key].role != "assistant")

    def since(self, start: int) -> list[Message]:
        return [self.table[key] for key in self.keys[start:]]

    def opening(self, size: int) -> list[Message]:
        return [self.table[key] for key in self.keys[:size]]

    def mark(self, index: int) -> int:
        return self.keys[index]

    def continues(self, earlier: "Exchange") -> bool:
        return self.keys[: earlier.size] == earlier.keys

    def answered(self, reply: Sequence[Message]) -> "Exchange":
        return replace(self, reply=self.table.keys_of(reply))


def top_level_items(source: Source) -> Iterator[tuple[int, Any]]:
    """The records of JSON Lines or of one array. A bare list of messages on each line is a record too."""
    for line, value in source.values():
        if isinstance(value, list) and not (value and is_message(value[0])):
            yield from ((line, item) for item in value)
        else:
            yield line, value


def holds_request(record: Any) -> bool:
    envelope = None if is_message(record) else find_envelope(_with_bodies_parsed(record))
    if envelope is None:
        return False
    items = envelope.get(envelope.path)
    return isinstance(items, str) or any(map(is_message, items))


def read_exchanges(source: Source) -> list[Exchange]:
    table = MessageTable()
    exchanges: list[Exchange] = []
    for line, item in top_level_items(source):
        record = _with_bodies_parsed(item)
        envelope = find_envelope(record)
        if envelope is None or (envelope.key == "output" and exchanges):
            if not (exchanges and _add_response(exchanges[-1], as_dict(record))):
                source.skip(line, "is not a request")
        elif envelope.body.get("previous_response_id"):
            source.skip(line, "continues a history that only the server holds")
        else:
            try:
                exchanges.append(_exchange(envelope, table, len(exchanges), line))
            except InputError:
                source.skip(line, "holds something other than messages")
    return [exchange for exchange in exchanges if exchange.keys]


def _exchange(envelope: Envelope, table: MessageTable, position: int, line: int) -> Exchange:
    record, body = as_dict(envelope.value), envelope.body
    snapshot = parse_snapshot(body or envelope.value)
    holders = (record, as_dict(record.get("request")), as_dict(body.get("metadata")), _response(record))
    time = as_time(_first(holders, _TIME_KEYS))
    context = snapshot.context
    start = next((n for n, message in enumerate(context) if message.role != "system"), len(context))
    exchange = Exchange(
        position=position,
        line=line,
        system=tuple(table[key] for key in table.keys_of(context[:start], line, time)),
        keys=table.keys_of(context[start:], line, time),
        table=table,
        thread=as_text(_first(holders[:-1], _THREAD_KEYS)),
        time=time,
        model=as_text(_first((body, record), ("model", "modelId"))) or None,
        state=body.get("state", record.get("state")),
    )
    _add_response(exchange, record)
    return exchange


def _add_response(exchange: Exchange, record: Json) -> bool:
    """Take the reply and usage from a request's own record or the one after it, if there are any."""
    response = _response(record)
    usage = as_dict(_first((response, record), ("usage", "usageMetadata", "usage_metadata")))
    reply = read_reply(response)
    # A reply that compacts on the server starts the next context rather than ending this one.
    if reply and all(message.voice != "summary" for message in reply):
        exchange.reply = exchange.table.keys_of(reply, exchange.line, exchange.time)
    if usage:
        # After work on Anthropic's server the totals cover several passes; the first saw what was sent.
        exchange.prompt_tokens = prompt_tokens((as_list(usage.get("iterations")) or [usage])[0])
    return bool(reply or usage)


def _response(record: Json) -> Json:
    """The body of the response, which proxies wrap once or twice, or log as a record of its own."""
    response = as_dict(record.get("response") or record.get("response_body")) or record
    return as_dict(response.get("body") or response.get("response")) or response


def read_reply(response: Json) -> list[Message]:
    if choices := as_dicts(response.get("choices")):
        return OPENAI_CHAT.read(choices[0].get("message"))
    if candidates := as_dicts(response.get("candidates")):
        return GEMINI.read(candidates[0].get("content"))
    if response.get("role") == "assistant":
        return (OPENAI_CHAT if "tool_calls" in response else ANTHROPIC).read(response)
    output = response.get("output")
    return BEDROCK.read(as_dict(output).get("message")) or OPENAI_RESPONSES.read_all(as_dicts(output))


def _first(holders: Iterable[Json], keys: Iterable[str]) -> Any:
    return next((holder[key] for holder in holders for key in keys if holder.get(key)), None)


def _with_bodies_parsed(record: Any, depth: int = 2) -> Any:
    """Proxies often log a body as a string of JSON."""
    if not isinstance(record, dict) or not depth:
        return record
    bodies = {key: parse_json(record[key]) or record[key] for key in _BODY_KEYS if key in record}
    return record | {key: _with_bodies_parsed(body, depth - 1) for key, body in bodies.items()}
