"""JSON: the fields that matter, with arrays of records as tables. The result is JSON too."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.text import shorten
from compactdiff.curate.content.base import Request
from compactdiff.curate.content.columns import Decimal, Rows, is_id_name
from compactdiff.curate.content.json_data import Written, cell, children, parse, write
from compactdiff.curate.result import Fitted, counted, fits

_FULLEST_SPARSE = 0.3
"""Records that fill less of a table than this are not alike enough to share columns."""
_ROWS_BEFORE_ACCOUNT = 8
_SHORT = 4
_SHORTEST_STRING = 100


def filter_json(text: str, request: Request) -> Fitted:
    value = parse(text, request.name)
    left_out = []
    if request.fields:
        value = _select_fields(value, request.fields, request.name)
        left_out.append(f"fields other than {', '.join(request.fields)} and ids")
    pruner = _Pruner(request)
    tree = _with_arrays(pruner.prune(value), request.query)
    for writer in _writers(request):
        written = writer.write(tree)
        if fits(written, request.budget):
            break
    return Fitted(str(written), (*left_out, *pruner.left_out, *writer.left_out))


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
        texts = {name: list(map(cell, values)) for name, values in columns.items()}
        return Rows(texts, self._query, Decimal())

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
            rows = counted(self.hidden, "ordinary row" if self.ids else "row")
            yield rows if self.ids else f"{rows} with their ids"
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


# Take out of a JSON value what says nothing about its subject, or all but some fields.

_NOISE = re.compile(
    r"_*(?:debug(?:_?(?:info|data|logs?))?|telemetry|diagnostics|tracing|timings?|profiling|etag"
    r"|response_?(?:metadata|headers)|managed_?fields|avatar_?url)"
    r"|_(?:links|shards|meta(?:data)?|internal|trace)|__typename|\$schema|@odata\.(?:context|etag)",
    re.IGNORECASE,
)
_ENVELOPE = re.compile("meta|metadata|headers|trace", re.IGNORECASE)
_STILL_NEEDED = re.compile(
    r"next|cursor|more|total|count$|page|err|warn|retry|status|location", re.IGNORECASE
)
_ENCODED = re.compile(r"(?:data:[\w/+.-]+;base64,)?(?=.{0,200}\d)[A-Za-z0-9+/\n]{1000,}+={0,2}\n?")
_NAMES_SHOWN = 6


class _Pruner:
    """Keeps count of what it takes out. Ids, errors and the way to the next page always stay."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._wanted = f"{request.query or ''} {' '.join(request.fields)}".lower()
        self._empty = self._blobs = 0
        self._noise: Counter[str] = Counter()

    @property
    def left_out(self) -> list[str]:
        names = [name for name, _ in self._noise.most_common(_NAMES_SHOWN)]
        more = f" and {len(self._noise) - len(names)} more" if len(self._noise) > len(names) else ""
        notes = {
            counted(self._empty, "empty field"): self._empty,
            f"metadata and debug fields ({', '.join(names)}{more})": len(names),
            counted(self._blobs, "base64 value"): self._blobs,
        }
        return [note for note, number in notes.items() if number]

    def prune(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, list):
            return [self.prune(item, depth + 1) for item in value]
        if isinstance(value, dict):
            kept = dict(self._fields(value, depth))
            # An answer that is all nulls is an answer.
            return kept if kept or depth else value
        if isinstance(value, str) and not self._request.safe and _ENCODED.fullmatch(value):
            self._blobs += 1
            return f"[base64, {len(value):,} characters]"
        return value

    def _fields(self, record: dict[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
        for key, value in record.items():
            if self._is_noise(key, record, depth) and (needed := _needed(value)) != value:
                self._noise[shorten(key, 30)] += 1
                if needed is not None:
                    yield key, needed
                continue
            value = self.prune(value, depth + 1)
            # Near the top, an empty list is how a search says that it found nothing.
            if value in (None, "", {}) or (value == [] and depth > 1):
                self._empty += 1
            else:
                yield key, value

    def _is_noise(self, key: str, record: dict[str, Any], depth: int) -> bool:
        value = record[key]
        if self._request.safe or isinstance(value, bool) or len(record) == 1 or key.lower() in self._wanted:
            return False
        if key.endswith("_url") and isinstance(value, str):
            # An API's links to parts of the record itself, and its URL templates.
            return "{" in value or value.startswith(f"{record.get('url')}/") or bool(_NOISE.fullmatch(key))
        if depth == 0 and _ENVELOPE.fullmatch(key) and isinstance(value, dict):
            # On a record, or where it names one, metadata is the user's own.
            return "id" not in record and "name" not in value
        return _NOISE.fullmatch(key) is not None


def _needed(noise: Any) -> Any:
    if isinstance(noise, list):
        return [kept for item in noise if (kept := _needed(item))] or None
    if not isinstance(noise, dict):
        return None
    fields = {
        key: value if is_id_name(key) or _STILL_NEEDED.search(key) else _needed(value)
        for key, value in noise.items()
    }
    return {key: value for key, value in fields.items() if value is not None} or None


def _select_fields(value: Any, fields: Sequence[str], name: str) -> Any:
    """Keep the fields whose dotted path ends with one of `fields`, and the ids beside and above them."""
    paths = [tuple(re.sub(r"^\$\.?|\[\*?\]", "", field.strip()).strip(".").split(".")) for field in fields]
    found: set[tuple[str, ...]] = set()

    def select(value: Any, path: tuple[str, ...]) -> Any:
        if matched := {wanted for wanted in paths if path[-len(wanted) :] == wanted}:
            found.update(matched, (wanted for wanted in paths if path[-1] in wanted))
            return value
        if isinstance(value, list):
            return [kept for item in value if (kept := select(item, path)) is not None] or None
        if not isinstance(value, dict):
            return None
        chosen = {key: select(item, (*path, key)) for key, item in value.items()}
        if all(item is None for item in chosen.values()):
            return None
        return {
            key: value[key] if item is None else item
            for key, item in chosen.items()
            if item is not None or (is_id_name(key) and not children(value[key]))
        }

    selected = select(value, ())
    for field, path in zip(fields, paths, strict=True):
        if path not in found:
            raise InputError(f"{name} has no field {field!r}; choose from: {', '.join(_keys(value)[:20])}")
    return selected


def _keys(value: Any) -> list[str]:
    keys: dict[str, None] = {}
    level = [value]
    while level:
        keys |= dict.fromkeys(key for item in level if isinstance(item, dict) for key in item)
        level = [child for item in level for child in children(item)]
    return list(keys)
