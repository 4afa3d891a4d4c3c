"""Pinned rules: `keep` in the project's compactdiff.toml, or in the user's own."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from compactdiff.config.loading import found_settings, load_settings, own_file, project_file
from compactdiff.context.errors import InputError
from compactdiff.context.text import one_line, well_formed
from compactdiff.integrations.hooks.files import read_text, write_text

_BOM = "\ufeff"


def pins() -> dict[str, Path]:
    """Each with the file that holds it."""
    found = {text: path for path, table in found_settings().items() for text in table.get("keep", ())}
    return {text: found.get(text) or own_file() for text in load_settings().keep}


def add_pin(text: str, *, is_global: bool = False) -> Path | None:
    """Returns the file, or None if the rule was pinned already."""
    if well_formed(text) != text:
        raise InputError(
            "the rule is not valid text in this locale; set LANG to a UTF-8 one and type it again"
        )
    text = one_line(text)
    if not text:
        raise InputError("the rule is blank; give the words to pin")
    if text in (_own_pins() if is_global else pins()):
        return None
    return _edit(own_file() if is_global else project_file(), lambda keep: keep.append(text))


def remove_pin(wanted: str, *, is_global: bool = False) -> str:
    """Takes the rule or its number in the list, and returns the rule."""
    pinned = pins()
    numbered = {str(number): text for number, text in enumerate(pinned, 1)}
    text = next((text for text in pinned if one_line(text) == one_line(wanted)), numbered.get(wanted))
    if text is None:
        raise InputError(f"{wanted!r} is not pinned; see what is with: compactdiff pin --list")
    if is_global and text not in _own_pins():
        raise InputError("that rule is pinned for this project only; leave out --global")
    if not is_global and pinned[text] != project_file():
        remedy = "add --global" if pinned[text] == own_file() else "remove it from `keep` there"
        raise InputError(f"that rule is in {pinned[text]}; {remedy}")
    _edit(own_file() if is_global else project_file(), lambda keep: keep.remove(text))
    return text


def _own_pins() -> tuple[str, ...]:
    return load_settings({}).keep


def _edit(path: Path, change: Callable[[Any], None]) -> Path:
    if path == own_file():
        with suppress(OSError):  # Writing will say why.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # The store will be in it.
    old = read_text(path) or ""
    document = tomlkit.parse(old.removeprefix(_BOM).replace("\r\n", "\n"))
    table: Any = document.get("compactdiff", document.get("tool", {}).get("compactdiff", document))
    if "keep" not in table:
        table["keep"] = tomlkit.array().multiline(True)
    change(table["keep"])
    new = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in old else "\n")
    write_text(path, _BOM * old.startswith(_BOM) + new)
    return path
