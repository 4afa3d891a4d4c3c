"""Data as lines that can be left out one by one. Each closes its brackets, so no cut joins two records."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from compactdiff.context.text import shorten

GAP = "…"

_WHOLE = 420
"""Characters. A record up to this long is one line."""
_LONGEST_READ = 2_000_000
_DEEPEST = 8
_SHORTEST_FIELD = 24


class Line(NamedTuple):
    text: str
    under: int | None = None
    """The place of the line that says whose part it is."""


def parsed(text: str) -> dict[str, Any] | list[Any] | None:
    """The value of a text that is a JSON object or list, or Python's way of printing one."""
    text = text.strip()
    if not text.startswith(("{", "[")) or not text.endswith(("}", "]")) or len(text) > _LONGEST_READ:
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = _python_literal(text)
    return value if isinstance(value, dict | list) else None


def record_lines(value: Any) -> list[Line]:
    """A line for each record. A large one gives a line of its small fields, and then its large ones."""
    lines: list[Line] = []

    def add(value: Any, key: str, under: int | None, depth: int) -> None:
        text = _dumped(value)
        is_table = isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict | list)
        if depth == _DEEPEST or (len(text) <= _WHOLE and not (is_table and depth == 0)):
            lines.append(Line(key + abridged(value, _WHOLE), under))
        elif isinstance(value, dict):
            large = {name: item for name, item in value.items() if len(_dumped(item)) > _WHOLE // 2}
            if small := [_field(name, item) for name, item in value.items() if name not in large]:
                first, *others = _packed(small)
                is_whole = not (large or others)
                lines.append(Line(f"{key}{{{first}{'' if is_whole else f', {GAP}'}}}", under))
                under = len(lines) - 1
                lines.extend(Line(f"{'  ' * (depth + 1)}{{{GAP}, {part}}}", under) for part in others)
            for name, item in large.items():
                add(item, f"{'  ' * (depth + 1)}{name}: " if small else f"{key}{name}: ", under, depth + 1)
        elif isinstance(value, list) and isinstance(value[0], dict | list):
            for item in value:
                add(item, key, under, depth + 1)
        elif isinstance(value, list):
            lines.extend(Line(f"{key}[{part}]", under) for part in _packed(list(map(_dumped, value))))
        else:
            lines.append(Line(key + abridged(value, 2 * _WHOLE), under))

    add(value, "", None, 0)
    return lines


def abridged(value: Any, limit: int) -> str:
    """A value as JSON in about `limit` characters. Nested parts give way first, and then the last fields."""
    text = _dumped(value)
    if len(text) <= limit:
        return text
    if not isinstance(value, dict | list):
        return _dumped(shorten(str(value), max(limit, _SHORTEST_FIELD)))
    if isinstance(value, list):
        whole = next(_packed(list(map(_dumped, value)), limit))
        return (
            f"[{whole if len(whole) <= limit else abridged(value[0], limit)}{f', {GAP}' * (len(value) > 1)}]"
        )
    fields: dict[str, str] = {}
    left = limit
    for place, name in enumerate(sorted(value, key=lambda name: isinstance(value[name], dict | list))):
        if left >= _SHORTEST_FIELD or not fields:
            share = max(left // (len(value) - place), min(left, 3 * _SHORTEST_FIELD))
            fields[name] = f"{_dumped(str(name))}: {abridged(value[name], share)}"
            left -= len(fields[name])
    shown = [fields[name] for name in value if name in fields] + [GAP] * (len(fields) < len(value))
    return f"{{{', '.join(shown)}}}"


def _python_literal(text: str) -> Any:
    if "'" not in text[:80] or len(text) > _LONGEST_READ // 20:
        return None
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
        json.dumps(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value


def _dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _field(name: str, value: Any) -> str:
    return f"{_dumped(str(name))}: {_dumped(value)}"


def _packed(parts: list[str], limit: int = _WHOLE) -> Iterator[str]:
    line = ""
    for part in parts:
        if line and len(line) + len(part) > limit:
            yield line
            line = ""
        line = f"{line}, {part}" if line else part
    yield line
