"""Turn a TOML table into Settings, or say what is wrong with it and what was probably meant."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import inspect

from compactdiff.config.patterns import compile_pattern
from compactdiff.config.settings import JUDGES, Settings
from compactdiff.context.errors import InputError

_TOML_WORDS = {
    "`str`": "text in quotes",
    "`array`": "a list in [brackets]",
    "`object`": "a table",
    " | null": "",
}


def check_settings(table: Mapping[str, Any], origin: str) -> Settings:
    try:
        settings = msgspec.convert(table, Settings)
        for pattern in _patterns(table):
            compile_pattern(pattern)
        if settings.judge not in JUDGES and settings.judge not in (names := _judge_names()):
            raise InputError(f"'judge' cannot be {settings.judge!r}; {suggest(settings.judge, names)}")
    except msgspec.ValidationError as error:
        mistake = next(_mistakes(table, inspect.type_info(Settings), ""), None)
        raise InputError(f"{origin}: {mistake or _reword(error)}") from None
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    return settings


def _judge_names() -> list[str]:
    """Ours, and those that installed packages add."""
    from importlib import metadata  # Slow to load.

    return list(dict.fromkeys([*JUDGES, *sorted(metadata.entry_points(group="compactdiff.judges").names)]))


def suggest(word: str, choices: Collection[str]) -> str:
    """The next step for someone who wrote `word` where one of `choices` belongs."""
    from difflib import get_close_matches

    close = get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(choices)}"


def _patterns(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if key.endswith("patterns"):
            yield from value
        elif isinstance(value, Mapping):
            yield from _patterns(value)
        elif isinstance(value, list | tuple):
            yield from (pattern for item in value if isinstance(item, Mapping) for pattern in _patterns(item))


def _mistakes(value: Any, expected: inspect.Type, path: str) -> Iterator[str]:
    """Unknown keys and words, each with a suggestion."""
    if isinstance(expected, inspect.StructType) and isinstance(value, Mapping):
        fields = {field.encode_name: field.type for field in expected.fields}
        for key, item in value.items():
            if key in fields:
                yield from _mistakes(item, fields[key], f"{path}{key}.")
            else:
                yield f"unknown key '{path}{key}'; {_elsewhere(key, path) or suggest(key, fields)}"
    elif isinstance(expected, inspect.DictType) and isinstance(value, Mapping):
        for key, item in value.items():
            if (keys := _words(expected.key_type)) and key not in keys:
                yield f"unknown key '{path}{key}'; {suggest(key, keys)}"
            yield from _mistakes(item, expected.value_type, f"{path}{key}.")
    elif isinstance(expected, inspect.VarTupleType) and isinstance(value, list):
        for item in value:
            yield from _mistakes(item, expected.item_type, path)
    elif (words := _words(expected)) and value not in words:
        yield f"'{path[:-1]}' cannot be {value!r}; {suggest(str(value), words)}"


def _words(expected: inspect.Type) -> list[str]:
    options = expected.types if isinstance(expected, inspect.UnionType) else [expected]
    return [
        str(word) for option in options if isinstance(option, inspect.LiteralType) for word in option.values
    ]


def _elsewhere(key: str, path: str) -> str | None:
    """Where a real key belongs that stands under the wrong table."""
    sections = {field.name: field.type for field in msgspec.structs.fields(Settings)}
    if path and key in sections:
        return "move it above the first table"
    homes = [name for name, kind in sections.items() if key in getattr(kind, "__struct_fields__", ())]
    return f"move it under [{homes[0]}]" if homes else None


def _reword(error: msgspec.ValidationError) -> str:
    problem, _, where = str(error).partition(" - at `$.")
    problem = re.sub(r"`str` matching regex.*", "text that is not blank", problem)
    for word, plain in _TOML_WORDS.items():
        problem = problem.replace(word, plain)
    return f"'{where.rstrip('`')}' is wrong: {problem[0].lower()}{problem[1:].replace('`', '')}"
