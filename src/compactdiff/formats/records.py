"""Parse JSON and JSON Lines as they are found: cut off, run together, or beyond the standard."""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from compactdiff.context.errors import InputError

_decode_strictly = msgspec.json.Decoder().decode
# The standard library is slower, but takes the lone surrogates and NaN that real logs hold.
_decode_prefix = json.JSONDecoder(strict=False).raw_decode
_GAP = re.compile(r"[\s\ufeff\x00]*")
_LINE_OF_JSON_LINES = re.compile(rb'^[{\[]\s?["{].*[}\]]\r?$', re.MULTILINE)
_TWO_LINES_OF_JSON_LINES = re.compile(rb'\n\{"[^\n]*\}\r?\n\{"')  # No single document has these.

Warn = Callable[[int, str], None]


def parse_records(data: bytes, name: str, warn: Warn) -> Iterator[tuple[int, Any]]:
    """Yield each top-level JSON value with its line number, and warn of what had to be skipped."""
    try:
        yield from (_by_document if _is_indented(data) else _by_line)(data, warn)
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a log or a list of messages") from None


def leading_object(text: str) -> tuple[dict[str, Any], str]:
    """The JSON object that a tool's result opens with, if any, and the rest of the text."""
    try:
        value, end = _decode_prefix(text) if text.startswith("{") else ({}, 0)
    except (ValueError, RecursionError):
        return {}, text
    return value, text[end:]


def _is_indented(data: bytes) -> bool:
    """Whether the first value goes on past its line, as opposed to being a damaged line of JSON Lines."""
    lines = (line for line in io.BytesIO(data) if line.strip())
    first, second = next(lines, b"").strip(), next(lines, b"")
    if not second or not first.startswith((b"{", b"[")):
        return False
    if first.startswith(b"{") and len(first) > 1 and _LINE_OF_JSON_LINES.match(second):
        return first.endswith(b"[")
    try:
        _decode_prefix(first.decode("utf-8", "replace"))
    except ValueError:
        return not _TWO_LINES_OF_JSON_LINES.search(data)
    return False


def _by_line(data: bytes, warn: Warn) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            value = _decode_strictly(line)
        except (msgspec.DecodeError, UnicodeDecodeError):
            try:
                for _, value in _values(line.decode("utf-8", "replace")):
                    yield number, value
            except ValueError:
                warn(number, "is not valid JSON" if line.endswith(b"\n") else "is half-written")
        else:
            yield number, value


def _by_document(data: bytes, warn: Warn) -> Iterator[tuple[int, Any]]:
    text = data.decode("utf-8", "replace")
    line, counted = 1, 0
    try:
        for start, value in _values(text):
            line, counted = line + text.count("\n", counted, start), start
            yield line, value
    except ValueError as error:
        warn(getattr(error, "lineno", line), "is not valid JSON")


def _values(text: str) -> Iterator[tuple[int, Any]]:
    position = 0
    while (start := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        value, position = _decode_prefix(text, start)
        yield start, value
