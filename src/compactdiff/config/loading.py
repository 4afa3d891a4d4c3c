"""Find the settings: the user's own, then the project's, then the environment's."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from compactdiff.config.checking import check_settings
from compactdiff.config.home import home_path
from compactdiff.config.presets import with_preset
from compactdiff.config.settings import AGENT_JUDGES, Settings
from compactdiff.context.errors import InputError

Config = Settings | Mapping[str, Any] | str | os.PathLike[str] | None
Table = dict[str, Any]

_FILE = "compactdiff.toml"
_SHARED_FILES = ("pyproject.toml", "MEMORY.md", "SOUL.md", "AGENTS.md", "CLAUDE.md")
_TOML_BLOCK = re.compile(
    r"^ {0,3}(```|~~~)toml([^\n]*)\n(.*?)^ {0,3}\1", re.MULTILINE | re.DOTALL | re.IGNORECASE
)
_TRUSTED_ONLY = ("model", "local", "store", "monitor")
_VARIABLES = {
    "COMPACTDIFF_JUDGE": ("judge",),
    "COMPACTDIFF_MODEL": ("model", "name"),
    "COMPACTDIFF_MODEL_COMMAND": ("model", "command"),
    "COMPACTDIFF_API": ("model", "api"),
    "COMPACTDIFF_BASE_URL": ("model", "base_url"),
    "COMPACTDIFF_STORE": ("store", "url"),
    "COMPACTDIFF_WEBHOOK": ("monitor", "webhook"),
}

_log = logging.getLogger("compactdiff")


def load_settings(config: Config = None) -> Settings:
    """`config` is a file or a table, and takes the place of the project's settings."""
    if isinstance(config, Settings):
        return config
    own = own_file()
    table = _named_settings(own) if own.is_file() else {}
    if config is None:
        tables = (_without_trusted_only(found, path) for path, found in found_settings().items())
        project = reduce(_merge, tables, Table())
    elif isinstance(config, Mapping):
        project = _checked(dict(config), "config")
    else:
        project = _named_settings(Path(config))
    table = _merge(table, project)
    for variable, (*section, key) in _VARIABLES.items():
        if value := os.environ.get(variable):
            table = _merge(table, _checked({section[0]: {key: value}} if section else {key: value}, variable))
    return check_settings(with_preset(table), "settings") if table else Settings()


def home_folder() -> Path:
    """Where the user's own settings, the store and caches live."""
    return Path(home_path())


def private_folder(*parts: str) -> Path:
    """The home folder, or one below it. If they are missing, both are made for their owner alone."""
    folder = home_folder().joinpath(*parts)
    for each in (home_folder(), folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _named_settings(path: Path) -> Table:
    """A strategy's file lies beside the settings that name it, wherever the command is run."""
    table = _checked(_read(path, named=True), path)
    file, _, name = table.get("compact", {}).get("strategy", "").rpartition(":")
    if not file.endswith(".py"):
        return table
    file = os.path.expanduser(file)  # noqa: PTH111 (pathlib raises for a user who does not exist)
    return _merge(table, {"compact": {"strategy": f"{path.parent / file}:{name}"}})


def own_file() -> Path:
    """The user's own settings, which hold in every project."""
    return home_folder() / _FILE


def project_file() -> Path:
    """The project's compactdiff.toml, which need not exist: beside its settings, else at its root."""
    folders = _project_folders()
    root = folders[-1] if os.path.exists(folders[-1] / ".git") else folders[0]  # noqa: PTH110
    return next((path.parent for path in found_settings()), root) / _FILE


def found_settings() -> dict[Path, Table]:
    """The nearest folder's settings: those in one shared file, then those in compactdiff.toml."""
    try:
        folders = _project_folders()
    except FileNotFoundError:
        return {}  # The current folder was deleted.
    for folder in folders:
        found = dict(_first_with_settings(folder, _SHARED_FILES) + _first_with_settings(folder, [_FILE]))
        if found:
            return found
    return {}


def _project_folders() -> list[Path]:
    """This folder and those above it, up to the repository's root."""
    folders = [Path.cwd(), *Path.cwd().parents]
    is_root = [os.path.exists(folder / ".git") for folder in folders]  # noqa: PTH110
    return folders[: is_root.index(True) + 1] if any(is_root) else folders


def _first_with_settings(folder: Path, names: Iterable[str]) -> list[tuple[Path, Table]]:
    for path in (folder / name for name in names):
        if path != own_file() and os.path.isfile(path) and (table := _read(path, named=False)):  # noqa: PTH113
            return [(path, _checked(table, path))]
    return []


def _without_trusted_only(table: Table, path: Path) -> Table:
    """A cloned repository must not send logs to its own server, load its own weights or expire originals.

    Nor may it run its own class or the user's agent, or tell a model what to write.
    """
    table, compact, ignored = dict(table), dict(table.get("compact", {})), []
    for section in _TRUSTED_ONLY:
        if table.get(section, {}).keys() - {"threads"}:
            table[section] = {key: value for key, value in table[section].items() if key == "threads"}
            ignored.append(f"[{section}]")
    if table.get("judge") in AGENT_JUDGES:
        del table["judge"]
        ignored.append("judge")
    for key in ("strategy", "prompt"):
        if key in compact and (key == "prompt" or ":" in compact[key]):
            del compact[key]
            ignored.append(f"compact.{key}")
    for name in ignored:
        _log.warning("ignored %s in %s; to trust that file, name it with --config", name, path)
    return table | {"compact": compact}


def _read(path: Path, *, named: bool) -> Table:
    """The settings in a file. One that serves other purposes too counts only if it mentions us."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {str(error.strerror).lower()}; check the path") from None
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    if not named and path.name != _FILE and "compactdiff" not in data.decode(encoding, "replace"):
        return {}
    try:
        text = data.decode(encoding).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it again as UTF-8") from None
    if path.suffix.lower() in (".md", ".markdown"):
        return _read_markdown(text, path, named=named)
    table = _parse(text, path)
    ours = _our_table(table)
    return ours if ours is not None else {} if path.name == "pyproject.toml" else table


def _read_markdown(text: str, path: Path, *, named: bool) -> Table:
    """Merge the TOML blocks that are ours: marked so, or in a file that the user named."""
    from difflib import get_close_matches

    merged: Table = {}
    for block in _TOML_BLOCK.finditer(text):
        is_marked = "compactdiff" in block[2] or re.search(r"(?m)^[ \t]*\[+(tool\.)?compactdiff\b", block[3])
        if is_marked or named:
            # Blank lines in front keep the line numbers of errors true to the file.
            table = _parse("\n" * text.count("\n", 0, block.start(3)) + block[3], path)
            if is_marked or any(
                get_close_matches(key, Settings.__struct_fields__, cutoff=0.75) for key in table
            ):
                merged = _merge(merged, _our_table(table) or table)
    if named and not merged:
        raise InputError(f"{path} has no settings; put them in a block that opens with ```toml compactdiff")
    return merged


def _our_table(table: Table) -> Table | None:
    tools = table.get("tool")
    ours = table.get("compactdiff", tools.get("compactdiff") if isinstance(tools, dict) else None)
    return ours if isinstance(ours, dict) else None


def _parse(text: str, path: Path) -> Table:
    import tomllib  # Most projects have no settings.

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}; mend that line") from None


def _checked(table: Table, origin: object) -> Table:
    check_settings(table, str(origin))
    return table


def _merge(base: Table, extra: Table) -> Table:
    """Tables merge, lists add up, and other values are replaced."""
    merged = dict(base)
    if "name" in extra or "command" in extra:  # Two ways to name one model, and never two halves of it.
        merged.pop("command", None)
    for key, value in extra.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            value = _merge(old, value)
        elif isinstance(old, list | tuple) and isinstance(value, list | tuple):
            value = [*old, *value]
        merged[key] = value
    return merged
