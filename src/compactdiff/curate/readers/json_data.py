"""JSON and JSON Lines: the shape of the data, and its records by row."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from json import JSONDecodeError, dumps
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.masking.scanner import as_shown
from compactdiff.curate.columns import describe, labels_secrets, masked_cell
from compactdiff.curate.cuts import preview
from compactdiff.curate.json_values import BROKEN, Written, cell, parse, write
from compactdiff.curate.readers.base import Piece, Span
from compactdiff.curate.readers.text import LARGEST_PARSED, TextReader
from compactdiff.curate.result import counted

_KEYS_SHOWN, _LEVELS_SHOWN, _ITEMS_SAMPLED = 30, 4, 200


class JsonReader(TextReader):
    options = ("lines", "rows", "region", "keyword", "summary")

    @cached_property
    def is_by_line(self) -> bool:
        """Whether it is JSON Lines."""
        return len(list(islice(self._line_records(), 2))) == 2

    def structure(self) -> list[str]:
        if self.is_by_line:
            records = list(islice(self._line_records(), _ITEMS_SAMPLED))
            return [
                f"a record to a line: {preview(_shape(records), 900)}",
                f"row 1: {preview(write(records[0]), 240)}",
            ]
        try:
            value = self._value
        except _NotParsedError as error:
            return [f"read as text: it {error.reason}", *super().structure()]
        path, rows = _longest_array(value, "")
        lines = [f"shape: {preview(_shape([value]), 900)}"]
        if rows:
            lines += (
                f"{counted(len(rows), 'row')} in {path or 'the array'}",
                f"row 1: {preview(write(rows[0]), 240)}",
            )
        return lines

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        """JSON may have a keyword's Chinese or accents as escapes."""
        is_found = False
        for piece in super().pieces(span, keyword):
            is_found = True
            yield piece
        if keyword and not is_found and not keyword.isascii():
            yield from super().pieces(span, dumps(keyword)[1:-1])

    def rows(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        """The records of JSON Lines, or the items of the longest array."""
        records = (
            filter(None, map(str.strip, self.file.lines()))
            if self.is_by_line
            else map(write, _longest_array(self._value, "")[1])
        )
        number, wanted = 0, (keyword or "").lower()
        for number, record in enumerate(islice(records, span.last), 1):
            if number >= span.first and (wanted in record.lower() or wanted in as_shown(record).lower()):
                yield Piece(f"{number}\t{record}", f"rows={number}-")
        if span.first > number:
            raise InputError(
                f"{self.file.name} has {counted(number, 'row')}; give rows within them, or lines"
            )

    def summary(self, budget: int | None) -> str:
        try:
            rows = list(self._line_records()) if self.is_by_line else _longest_array(self._value, "")[1]
        except _NotParsedError:
            return "\n".join(self.structure())
        records = [row for row in rows if isinstance(row, dict)]
        names = islice(dict.fromkeys(name for record in records for name in record), 200)
        columns = [f"{name}: {describe(self._cells(name, records))}" for name in names]
        scope = "first " * (self.is_by_line and self.file.text(LARGEST_PARSED // 2) is None)
        return "\n".join(
            [*self.structure(), *[f"in the {scope}{counted(len(records), 'row')}:"] * bool(columns), *columns]
        )

    def _cells(self, name: str, records: list[dict[str, Any]]) -> list[str]:
        cells = [cell(record.get(name)) for record in records]
        return [masked_cell(name, text) for text in cells] if self.masks and labels_secrets(name) else cells

    @cached_property
    def _value(self) -> Any:
        if self.whole is None:
            raise _NotParsedError(self.file.name, "is too large to parse")
        try:
            return parse(self.whole, self.file.name)
        except JSONDecodeError as error:
            raise _NotParsedError(self.file.name, f"is not valid JSON at line {error.lineno:,}") from None

    def _line_records(self) -> Iterator[Any]:
        """Those in the first part of the file. None if its first line is not a whole record."""
        read = 0
        for line in filter(str.strip, self.file.lines()):
            try:
                yield parse(line, self.file.name)
            except JSONDecodeError:
                if not read:
                    return
                yield {BROKEN: line.strip()}
            read += len(line)
            if read > LARGEST_PARSED // 2:
                return


class _NotParsedError(InputError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}; give lines, a region or a keyword")
        self.reason = reason


def _longest_array(value: Any, path: str) -> tuple[str, list[Any]]:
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
