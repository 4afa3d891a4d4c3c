"""JSON: the fields that matter, with arrays of records as tables. The result is JSON too."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from compactdiff.curate.budget import fits
from compactdiff.curate.columns import Decimal
from compactdiff.curate.filters.json_noise import Pruner, select_fields
from compactdiff.curate.filters.request import Filtered, Request
from compactdiff.curate.filters.rows import Rows
from compactdiff.curate.json_values import Written, cell, parse, write
from compactdiff.curate.result import counted

_FULLEST_SPARSE = 0.3
"""Records that fill less of a table than this are not alike enough to share columns."""
_ROWS_BEFORE_ACCOUNT = 8
_SHORT = 4
_SHORTEST_STRING = 100


def filter_json(text: str, request: Request) -> Filtered:
    value = parse(text, request.name)
    left_out = []
    if request.fields:
        value = select_fields(value, request.fields, request.name)
        left_out.append(f"fields other than {', '.join(request.fields)} and ids")
    pruner = Pruner(request)
    tree = _with_arrays(pruner.prune(value), request.query)
    for writer in _writers(request):
        written = writer.write(tree)
        if fits(written, request.budget):
            break
    return Filtered(str(written), (*left_out, *pruner.left_out, *writer.left_out))


class _Array:
    def __init__(self, items: list[Any], query: str | None) -> None:
        self._items = items
        self._query = query

    @cached_property
    def items(self) -> list[Any]:
        return [_with_arrays(item, self._query) for item in self._items]

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """The fields of its records, with nested ones under dotted names. Empty if it makes no table."""
        items = list(map(_as_record, self._items))
        if not all(isinstance(item, dict) for item in items):
            return {}
        records = [dict(_flattened(item)) for item in items]
        names = dict.fromkeys(name for record in records for name in record)
        if len(names) > 40 and sum(map(len, records)) < _FULLEST_SPARSE * len(names) * len(records):
            return {}
        return {name: [record.get(name) for record in records] for name in names}

    @cached_property
    def cells(self) -> dict[str, list[Any]]:
        return {name: [_with_arrays(v, self._query) for v in values] for name, values in self.columns.items()}

    @cached_property
    def rows(self) -> Rows:
        columns = self.columns or {"": self._items}
        return Rows(
            {name: list(map(cell, values)) for name, values in columns.items()}, self._query, Decimal()
        )

    @cached_property
    def can_be_sampled(self) -> bool:
        """Whether the items left out can be accounted for. A list of strings may be a list of ids."""
        return bool(self.columns) or all(isinstance(item, Written) and "." in item for item in self._items)


def _with_arrays(value: Any, query: str | None) -> Any:
    if isinstance(value, dict):
        return {key: _with_arrays(item, query) for key, item in value.items()}
    return _Array(value, query) if isinstance(value, list) and value else value


def _as_record(item: Any) -> Any:
    """A short list of records, such as the legs of a journey, makes one row: `0.date`, `1.date`."""
    if isinstance(item, list) and 0 < len(item) <= _SHORT and all(isinstance(part, dict) for part in item):
        return {str(place): part for place, part in enumerate(item)}
    return item


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    # Where a key has a dot of its own, a dotted name could mean two fields.
    plain = not any("." in key for key in record)
    for key, value in record.items():
        if plain and isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


@dataclass
class _Writer:
    sample: bool
    ids: bool = True
    most_rows: int | None = None
    longest_string: int | None = None
    hidden: int = 0
    shortened: int = 0

    @property
    def left_out(self) -> Iterator[str]:
        if self.hidden:
            yield (
                counted(self.hidden, "ordinary row")
                if self.ids
                else f"{counted(self.hidden, 'row')} with their ids"
            )
        if self.shortened:
            yield f"the ends of {counted(self.shortened, 'long string')}"

    def write(self, value: Any) -> Written:
        if isinstance(value, dict):
            value = {key: self.write(item) for key, item in value.items()}
        elif isinstance(value, _Array):
            value = self._array(value)
        elif type(value) is str and self.longest_string and len(value) > self.longest_string:
            self.shortened += 1
            value = f"{value[: self.longest_string]}… [{len(value) - self.longest_string:,} more characters]"
        return Written(write(value))

    def _array(self, array: _Array) -> Any:
        shown = array.rows.chosen(self.most_rows, sample=self.sample and array.can_be_sampled)
        hidden = array.rows.length - len(shown)
        self.hidden += hidden
        written = self._table(array, shown) or [self.write(array.items[index]) for index in shown]
        if not hidden:
            return written
        has_room = self.most_rows is None or self.most_rows >= _ROWS_BEFORE_ACCOUNT
        account = array.rows.account(shown, ids=self.ids) if has_room else {}
        rest = {f"{hidden} rows left out": account.get("") or account or "…"}
        return written | rest if isinstance(written, dict) else [*written, rest]

    def _table(self, array: _Array, shown: list[int]) -> dict[str, Any] | None:
        # The frame of a table costs about as much as ten keys.
        if (array.rows.length - 1) * len(array.columns) < 10:
            return None
        same = {
            name: self.write(array.cells[name][0])
            for name, values in array.columns.items()
            if len(set(map(write, values))) == 1
        }
        columns = {name: values for name, values in array.cells.items() if name not in same}
        rows = (write([self.write(values[index]) for values in columns.values()]) for index in shown)
        table = {"columns": list(columns), "rows": Written("[\n" + ",\n".join(rows) + "]")}
        return {"in every row": same, **table} if same else table


def _writers(request: Request) -> Iterator[_Writer]:
    """From the fullest to the leanest. A budget costs rows and the ends of strings before it costs syntax."""
    sample = not request.safe
    yield _Writer(sample)
    rows = (request.budget or 0) // 4
    while rows:
        yield _Writer(sample, ids=False, most_rows=rows, longest_string=max(_SHORTEST_STRING, rows * 16))
        rows = rows * 2 // 3
