"""Read a tool call, whichever agent's vocabulary it is in."""

import re
import shlex
from functools import lru_cache
from typing import Any, Literal

import msgspec

from compactdiff.context.message import ToolCall
from compactdiff.context.text import well_formed
from compactdiff.facts.tools.shell import commands, shell_files
from compactdiff.text.terms import word_parts


class ToolUse(msgspec.Struct, frozen=True):
    """What a call sets out to do. Paths are as the call wrote them."""

    reads: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()
    """Files that it changes, creates, moves or deletes."""
    command: str | None = None
    directory: str | None = None
    """The folder that relative paths start from, where the call names one."""


class _Arguments(msgspec.Struct):
    """Only these are decoded, so a file's new content is skipped without being copied."""

    file_path: Any = None
    filePath: Any = None
    path: Any = None
    absolute_path: Any = None
    notebook_path: Any = None
    target_file: Any = None
    filename: Any = None
    paths: Any = None
    command: Any = None
    cmd: Any = None
    workdir: Any = None
    cwd: Any = None
    dir_path: Any = None
    input: Any = None
    patch: Any = None
    patchText: Any = None


_Purpose = Literal["shell", "edit", "read"]
_PURPOSES: dict[_Purpose, str] = {
    "shell": "bash shell powershell terminal exec execute command cmd",
    "edit": "edit editor multiedit write replace patch create insert append delete save",
    "read": "read view open cat",
}
_DECODER = msgspec.json.Decoder(_Arguments)
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\r\n\\]|\\(?!n))+)")
_NOTHING = ToolUse()
_SEARCHES = frozenset({"grep", "rg", "ag", "glob", "find", "fd", "ls", "search"})


def tool_use(call: ToolCall) -> ToolUse:
    """The paths that a call reads and edits, and its shell command if it has one."""
    purpose = _purpose(call.name)
    if purpose is None:
        return _NOTHING
    try:
        arguments = _DECODER.decode(well_formed(call.arguments))
    except (msgspec.DecodeError, RecursionError):
        return ToolUse(edits=_patched(call.arguments)) if purpose != "read" else _NOTHING
    if purpose == "shell":
        return _shell_use(arguments)
    if purpose == "read" or arguments.command == "view":
        return ToolUse(reads=_paths(arguments))
    patch = _first_text(arguments.input, arguments.patch, arguments.patchText)
    return ToolUse(edits=_paths(arguments) or _patched(patch or ""))


@lru_cache(maxsize=512)
def name_words(name: str) -> frozenset[str]:
    """The words of a tool's name, so that `Read`, `read_file` and `mcp__fs__readFile` are alike."""
    return frozenset(word_parts(name.rpartition("__")[2]))


def is_search(call: ToolCall, use: ToolUse) -> bool:
    """Whether it only looks for where something is."""
    if use.command is None:
        return not _SEARCHES.isdisjoint(name_words(call.name))
    return next((words[0] for words in commands(use.command) if words[0] != "cd"), "") in _SEARCHES


@lru_cache(maxsize=512)
def _purpose(name: str) -> _Purpose | None:
    words = name_words(name)
    if words & {"dir", "directory", "folder"}:
        return None
    return next((purpose for purpose, signs in _PURPOSES.items() if words & set(signs.split())), None)


def _paths(arguments: _Arguments) -> tuple[str, ...]:
    if isinstance(arguments.paths, list):
        return tuple(path for path in arguments.paths if isinstance(path, str) and path and "*" not in path)
    path = _first_text(
        arguments.file_path,
        arguments.filePath,
        arguments.path,
        arguments.absolute_path,
        arguments.notebook_path,
        arguments.target_file,
        arguments.filename,
    )
    return (path,) if path else ()


def _shell_use(arguments: _Arguments) -> ToolUse:
    command = arguments.command or arguments.cmd
    if isinstance(command, list):
        words = [str(word) for word in command]
        command = words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)
    if not isinstance(command, str) or not command:
        return _NOTHING
    directory = _first_text(arguments.workdir, arguments.cwd, arguments.dir_path)
    reads, edits, directory = shell_files(command, directory)
    if "apply_patch" in command:
        edits += _patched(command)
    return ToolUse(reads, edits, command, directory)


def _patched(patch: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path.strip() for path in _PATCHED_FILE.findall(patch)))


def _first_text(*values: object) -> str | None:
    return next((value for value in values if isinstance(value, str) and value), None)
