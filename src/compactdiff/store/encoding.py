"""Values as the JSON bytes that the tables hold."""

import json
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from compactdiff.context.errors import InputError

_Value = TypeVar("_Value")


def encode(value: object) -> bytes:
    try:
        try:
            return msgspec.json.encode(value)
        except UnicodeEncodeError:
            text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
            return text.encode(errors="surrogatepass")
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"cannot store a value that is not JSON ({error}); give plain data") from None


def decode(data: bytes, kind: type[_Value] | Any = Any) -> _Value:
    """Raises UnreadableError, which the store reports as damage."""
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, ValueError):  # A lone surrogate, or a field that was added since.
            return msgspec.convert(_completed(json.loads(data), inspect.type_info(kind)), kind)
    except (msgspec.DecodeError, ValueError) as error:
        raise UnreadableError(str(error)) from error


class UnreadableError(Exception):
    """A stored value is not what its table should hold."""


def _completed(value: Any, kind: inspect.Type) -> Any:
    """Fill in each missing field that can be empty or null."""
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, list):
        return [_completed(item, kind.item_type) for item in value]
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            value = _completed(value, member)
    elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
        for field in kind.fields:
            if field.name in value:
                value[field.name] = _completed(value[field.name], field.type)
            elif field.required:
                value[field.name] = [] if isinstance(field.type, inspect.VarTupleType) else None
    return value
