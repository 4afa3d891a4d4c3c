"""Take fields from other programs' JSON, where any of them may be absent or of another type."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from compactdiff.context.message import ToolCall

Json = dict[str, Any]

# The standard library is slower, but takes the lone surrogates and NaN that real logs hold.
decode_prefix = json.JSONDecoder(strict=False).raw_decode
_MILLISECONDS_FROM = 1e11  # As seconds this is the year 5138; as milliseconds, 1973.


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_dicts(value: Any) -> list[dict[str, Any]]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    """A whole number of at least 0, which a data frame may have saved as 12.0; 0 for anything else."""
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return int(value) if is_whole and value > 0 else 0


def as_total(usage: Any, *names: str) -> int:
    return sum(as_count(as_dict(usage).get(name)) for name in names)


def as_lines(values: Iterable[Any]) -> str:
    """The texts among them that are not empty, one below the other."""
    return "\n".join(value for value in values if value and isinstance(value, str))


def as_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    return ToolCall(as_text(call_id), as_text(name), as_json(arguments))


def as_json(value: Any) -> str:
    """Tool arguments or results as text: a string as it is, anything else as compact JSON."""
    if isinstance(value, str):
        return value
    try:
        return msgspec.json.encode(value).decode()
    except (UnicodeEncodeError, TypeError):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def as_time(value: Any) -> str | None:
    """ISO 8601 in UTC, from ISO 8601 or from seconds or milliseconds since 1970."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            if value.endswith("Z"):
                return value
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        elif type(value) in (int, float):
            moment = datetime.fromtimestamp(value / 1000 if value > _MILLISECONDS_FROM else value, UTC)
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_json(value: Any) -> Any:
    """The JSON that a column or a field holds as text; None if it holds none."""
    for decode in (msgspec.json.decode, json.loads) if isinstance(value, str | bytes) else ():
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return decode(value)
    return None


def leading_object(text: str) -> tuple[dict[str, Any], str]:
    """The JSON object that a tool's result opens with, if any, and the rest of the text."""
    try:
        value, end = decode_prefix(text) if text.startswith("{") else ({}, 0)
    except (ValueError, RecursionError):
        return {}, text
    return value, text[end:]


_HOLDERS = ("usage_metadata", "usageMetadata", "usage", "models_usage", "response", "message", "metadata")
_PROMPT_SIZES = (
    ("prompt_tokens",),
    ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    ("promptTokenCount",),
    ("prompt_token_count",),
    ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    ("prompt_eval_count",),
)
"""For each provider, the figures that add up to the whole prompt."""


def prompt_tokens(usage: Any, depth: int = 3) -> int | None:
    """The size of the whole prompt, from any provider or framework.

    `usage` is the number itself, a usage object or dict, or a response or stream event that holds one.
    """
    if usage is None or isinstance(usage, int):
        return as_count(usage) or None
    # After work on Anthropic's server the totals cover several passes; the last reply's is the context.
    replies = [one for one in as_list(field_of(usage, "iterations")) if field_of(one, "type") == "message"]
    usage = replies[-1] if replies else usage
    sizes = (sum(as_count(field_of(usage, name)) for name in names) for names in _PROMPT_SIZES)
    held = (prompt_tokens(field_of(usage, name), depth - 1) for name in _HOLDERS if depth)
    return next(filter(None, sizes), None) or next(filter(None, held), None)


def field_of(holder: Any, name: str) -> Any:
    """Of JSON, or of an SDK's object."""
    return holder.get(name) if isinstance(holder, (dict, Mapping)) else getattr(holder, name, None)
