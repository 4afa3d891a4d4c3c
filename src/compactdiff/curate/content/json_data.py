"""JSON and JSON Lines: the shape of the data, and its records by row.

No value changes on its way through: 1.10 and a 30-digit id come out as they went in.
"""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.masking.scanner import as_shown
from compactdiff.curate.content.base import Piece, Span
from compactdiff.curate.content.columns import describe, labels_secrets, masked_cell
from compactdiff.curate.content.text import LARGEST_PARSED, TextReader
from compactdiff.curate.cuts import preview
from compactdiff.curate.result import counted

_DEEPEST = 100
_BROKEN = "invalid JSON"
"""The field that holds the text of a broken line."""
_MOST_BROKEN = 20
_SPACE = re.compile(r"\s*")
_KEYS_SHOWN, _LEVELS_SHOWN, _ITEMS_SAMPLED = 30, 4, 200


class Written(str):
    """JSON that is already text, such as a number as its source wrote it."""


class TooDeepError(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is JSON nested over {_DEEPEST} levels deep; flatten it, or read it as text")


_DECODER = json.JSONDecoder(parse_float=Written, parse_int=Written, parse_constant=Written)


def parse(text: str, name: str) -> Any:
    """One value, or a list of those that follow one another, as in JSON Lines. Raises JSONDecodeError."""
    values: list[Any] = []
    position, broken = _skip_space(text, 0), 0
    try:
        while position < len(text) or not values:
            try:
                value, end = _DECODER.raw_decode(text, position)
            except json.JSONDecodeError:
                # A crash or a cut breaks a line of JSON Lines now and then. Many mean that it is not JSON.
                broken += 1
                if broken > min(len(values) / 2, _MOST_BROKEN):
                    raise
                end = text.find("\n", position) + 1 or len(text)
                value = {_BROKEN: text[position:end].rstrip()}
            values.append(value)
            position = _skip_space(text, end)
    except RecursionError:
        raise TooDeepError(name) from None
    level = values
    for _ in range(_DEEPEST):
        level = [child for value in level for child in children(value) if isinstance(child, dict | list)]
        if not level:
            return values if len(values) > 1 else values[0]
    raise TooDeepError(name)


def children(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def write(value: Any) -> str:
    """With no spaces, and with Chinese as characters, which cost a fraction of their escapes."""
    if isinstance(value, Written):
        return value
    if isinstance(value, dict):
        return "{" + ",".join(f"{write(key)}:{write(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(write, value)) + "]"
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    return json.dumps(value)


def cell(value: Any) -> str:
    """As a table shows it."""
    return "" if value is None else value if isinstance(value, str) else write(value)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


class JsonReader(TextReader):
    options = ("lines", "rows", "region", "keyword", "summary")

    @cached_property
    def is_by_line(self) -> bool:
        """Whether it is JSON Lines."""
        return len(list(islice(self._line_records(), 2))) == 2

    def structure(self) -> list[str]:
        if self.is_by_line:
            rows = list(islice(self._line_records(), _ITEMS_SAMPLED))
            lines = [f"a record to a line: {preview(_shape(rows), 900)}"]
        else:
            try:
                path, rows = _longest_array(self._value)
            except _NotParsedError as error:
                return [f"read as text: it {error.reason}", *super().structure()]
            lines = [f"shape: {preview(_shape([self._value]), 900)}"]
            lines += [f"{counted(len(rows), 'row')} in {path or 'the array'}"] if rows else []
        return lines + [f"row 1: {preview(write(row), 240)}" for row in rows[:1]]

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        """JSON may have a keyword's Chinese or accents as escapes."""
        is_found = False
        for piece in super().pieces(span, keyword):
            is_found = True
            yield piece
        if keyword and not is_found and not keyword.isascii():
            yield from super().pieces(span, json.dumps(keyword)[1:-1])

    def rows(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        """The records of JSON Lines, or the items of the longest array."""
        lines = filter(None, map(str.strip, self.file.lines()))
        records = lines if self.is_by_line else map(write, _longest_array(self._value)[1])
        number, wanted = 0, (keyword or "").lower()
        for number, record in enumerate(islice(records, span.last), 1):
            if number >= span.first and (wanted in record.lower() or wanted in as_shown(record).lower()):
                yield Piece(f"{number}\t{record}", f"rows={number}-")
        if span.first > number:
            total = counted(number, "row")
            raise InputError(f"{self.file.name} has {total}; give rows within them, or lines")

    def summary(self, budget: int | None) -> str:
        try:
            rows = list(self._line_records()) if self.is_by_line else _longest_array(self._value)[1]
        except _NotParsedError:
            return "\n".join(self.structure())
        records = [row for row in rows if isinstance(row, dict)]
        names = islice(dict.fromkeys(name for record in records for name in record), 200)
        columns = [f"{name}: {describe(self._cells(name, records))}" for name in names]
        scope = "first " * (self.is_by_line and self.file.text(LARGEST_PARSED // 2) is None)
        heading = [f"in the {scope}{counted(len(records), 'row')}:"] if columns else []
        return "\n".join([*self.structure(), *heading, *columns])

    def _cells(self, name: str, records: list[dict[str, Any]]) -> list[str]:
        is_secret = self.masking != "none" and labels_secrets(name)
        cells = [cell(record.get(name)) for record in records]
        return [masked_cell(name, text) for text in cells] if is_secret else cells

    @cached_property
    def _value(self) -> Any:
        if self.whole is None:
            raise _NotParsedError(self.file.name, "is too large to parse")
        try:
            return parse(self.whole, self.file.name)
        except json.JSONDecodeError as error:
            raise _NotParsedError(self.file.name, f"is not valid JSON at line {error.lineno:,}") from None

    def _line_records(self) -> Iterator[Any]:
        """Those in the first part of the file. None if its first line is not a whole record."""
        read = 0
        for line in filter(str.strip, self.file.lines()):
            try:
                yield parse(line, self.file.name)
            except json.JSONDecodeError:
                if not read:
                    return
                yield {_BROKEN: line.strip()}
            read += len(line)
            if read > LARGEST_PARSED // 2:
                return


class _NotParsedError(InputError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}; give lines, a region or a keyword")
        self.reason = reason


def _longest_array(value: Any, path: str = "") -> tuple[str, list[Any]]:
    if not isinstance(value, dict):
        return path, value if isinstance(value, list) else []
    inner = (_longest_array(item, f"{path}.{key}".removeprefix(".")) for key, item in value.items())
    return max(inner, key=lambda found: len(found[1]), default=(path, []))


def _shape(values: list[Any], level: int = 0) -> str:
    """What values that stand in the same place have in common."""
    values = [value for value in values if value is not None][:_ITEMS_SAMPLED]
    if records := [value for value in values if isinstance(value, dict)]:
        keys = list(dict.fromkeys(key for record in records for key in record))
        shown = keys[:_KEYS_SHOWN] if level < _LEVELS_SHOWN else []
        fields = [f"{key}: {_shape([record.get(key) for record in records], level + 1)}" for key in shown]
        return "{" + ", ".join(fields + [f"…{len(keys) - len(shown)} more"] * (len(keys) > len(shown))) + "}"
    if arrays := [value for value in values if isinstance(value, list)]:
        items = [item for array in arrays for item in array[:_ITEMS_SAMPLED]]
        size = f"{len(arrays[0]):,} × " * (len(arrays) == 1)
        return f"[{size}{_shape(items, level + 1)}]" if items else "[]"
    names = {Written: "number", str: "string", bool: "boolean"}
    return "|".join(sorted({names[type(value)] for value in values})) or "null"
