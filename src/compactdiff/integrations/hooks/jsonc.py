"""Add to and remove from JSON with comments, leaving every other character as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Key = str | int

# What is never closed is matched too, and left for the decoder to refuse: no search starts again inside it.
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_OPEN_COMMENT = r"/\*(?:[^*]++|\*(?!/))*+"
_COMMENT = re.compile(rf"({_STRING}|{_OPEN_COMMENT}\Z)|//[^\r\n]*+|{_OPEN_COMMENT}\*/|\A\ufeff")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_GAP = re.compile(r"[\s,:]*+")
_INDENT = re.compile(r"[ \t]*+")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Item:
    """An element, or a member with its name."""

    key: Key
    start: int
    value_start: int
    end: int


def parse(text: str) -> Any:
    """Raises JSONDecodeError, with line numbers that are true to the text."""
    return json.loads(_plain(text))


def append(text: str, path: Sequence[Key], value: Any, name: str | None = None) -> str:
    """Add a last element to the array at `path` or, with a name, a last member to the object there."""
    plain = _plain(text)
    container = _find(plain, path)
    items = list(_items(plain, container))
    label = "" if name is None else f"{json.dumps(name)}: "
    inside = text[container.value_start : container.end - 1]
    at = container.value_start + len(inside.rstrip())
    if items and "\n" not in inside:
        added = f" {label}{json.dumps(value, ensure_ascii=False)}"
    else:
        newline, step = "\r\n" if "\r\n" in text else "\n", _indent_step(plain)
        outer = _indent(text, container.value_start)
        indent = _indent(text, items[-1].start) if items else outer + step
        lines = f"\n{label}{json.dumps(value, indent=step, ensure_ascii=False)}"
        added = lines.replace("\n", newline + indent) + ("" if "\n" in inside else newline + outer)
    if not items:
        return text[:at] + added + text[at:]
    last = items[-1].end
    if "," in _blanked(_COMMENT, text[last:at]):
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[:last]},{text[last:at]}{added}{text[at:]}"


def remove(text: str, path: Sequence[Key]) -> str:
    """Take out the element or member at `path`, with its comma."""
    plain, uncommented = _plain(text), _blanked(_COMMENT, text)
    container, item = _find(plain, path[:-1]), _find(plain, path)
    before, after = text[: item.start], text[item.end :]
    if uncommented[item.end :].lstrip().startswith(","):
        comma = uncommented.index(",", item.end) - item.end
        after = after[:comma] + after[comma + 1 :]
    elif (comma := len(uncommented[: item.start].rstrip()) - 1) > container.value_start:
        before = before[:comma] + before[comma + 1 :]
    # Were the line break before it to go too, a comment there would swallow what follows on its line.
    is_last_on_line = after.lstrip(" \t").startswith(("\r", "\n"))
    return (before.rstrip() if is_last_on_line else before.rstrip(" \t")) + after


def is_empty(text: str, path: Sequence[Key]) -> bool:
    """Whether the container at `path` holds nothing, not even a comment."""
    container = _find(_plain(text), path)
    return not text[container.value_start + 1 : container.end - 1].strip()


def _plain(text: str) -> str:
    """Strict JSON in which everything is where it was."""
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _find(plain: str, path: Sequence[Key]) -> _Item:
    start = _skip(plain, 0)
    found = _Item("", start, start, len(plain.rstrip()))
    for key in path:
        found = {item.key: item for item in _items(plain, found)}[key]
    return found


def _items(plain: str, container: _Item) -> Iterator[_Item]:
    start, index = _skip(plain, container.value_start + 1), 0
    while start < container.end - 1:
        key, value_start = index, start
        if plain[container.value_start] == "{":
            key, name_end = _DECODER.raw_decode(plain, start)
            value_start = _skip(plain, name_end)
        end = _DECODER.raw_decode(plain, value_start)[1]
        yield _Item(key, start, value_start, end)
        start, index = _skip(plain, end), index + 1


def _skip(plain: str, position: int) -> int:
    gap = _GAP.match(plain, position)
    return gap.end() if gap else position


def _indent(text: str, position: int) -> str:
    indent = _INDENT.match(text, text.rfind("\n", 0, position) + 1)
    return indent[0] if indent else ""


def _indent_step(plain: str) -> str:
    first = re.search(r'\n([ \t]++)"', plain)
    return first[1] if first else "  "
