"""Walk a repository as git sees it, read the files that a person wrote, and tell which matter most."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from compactdiff.context.errors import InputError
from compactdiff.context.text import shorten, well_formed
from compactdiff.curate import library
from compactdiff.formats.decoding import to_utf8

Location = str | os.PathLike[str]
_Rules = tuple[int, Any]
"""The length of a folder's path, and its .gitignore file as pathspec reads it."""

_LARGEST = 1024**2
_LONG_LINE = 1000
_INSTALLED = frozenset({"node_modules", "__pycache__"})
_VISIBLE = frozenset({".github", ".gitlab-ci.yml"})
_NEVER_READ = re.compile(
    r"(?:[.-]min\.(?:js|css)|\.(?:map|lock|sum|svg)|-lock\.(?:json|yaml)"
    r"|\.(?:pem|key|env)|^id_(?:rsa|ecdsa|ed25519)"
    r"|\.sqlite(?:-journal)?)$"  # Reading the index's own file would release the locks on it.
)
_BYTES_OF_ONE_FILE = os.O_RDONLY | sum(
    getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY")
)


class SkippedFileError(Exception):
    """The message is one word for the kind of file, such as "binary"."""


def existing_folder(folder: Location) -> Path:
    """The real place of a folder that the user named."""
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InputError(f"{shorten(os.fspath(folder), 120)} is not a folder; check the path")
    return Path(folder).resolve()


def walk(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file's path below `folder`, with forward slashes. No symbolic link is followed."""
    base = _length_with_slash(folder)
    pending = [(str(folder), _inherited_rules(folder))]
    while pending:
        place, rules = pending.pop()
        entries = _entries(place)
        if "pyvenv.cfg" in entries and place != str(folder):
            continue
        if ".gitignore" in entries:
            rules = rules + _rules(Path(place), ".gitignore")
        for entry in filter(_is_of_interest, entries.values()):
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            if stat.S_ISDIR(status.st_mode) and not _is_ignored(entry.path + os.sep, rules):
                pending.append((entry.path, rules))
            elif stat.S_ISREG(status.st_mode) and not _is_ignored(entry.path, rules):
                yield entry.path[base:].replace(os.sep, "/"), status


def read_source(path: Path) -> str:
    """A file's text, with \\n at the ends of lines."""
    text = _read_text(path)
    if sum(length for length in map(len, text.split("\n")) if length > _LONG_LINE) > 0.8 * len(text):
        raise SkippedFileError("minified")
    return text


def _read_text(path: Path) -> str:
    try:
        with os.fdopen(os.open(path, _BYTES_OF_ONE_FILE), "rb") as file:
            data = file.read(_LARGEST + 1) or b""
        if len(data) > _LARGEST:
            raise SkippedFileError("huge")
        text = to_utf8(data, path.name).decode(errors="replace")
    except OSError:
        raise SkippedFileError("unreadable") from None
    except InputError:
        raise SkippedFileError("binary") from None
    if "\0" in text:
        raise SkippedFileError("binary")
    return text.replace("\r\n", "\n")


def _entries(place: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(place) as entries:
            return {entry.name: entry for entry in entries}
    except OSError:
        return {}


def _is_of_interest(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    is_hidden = name.startswith(".") and name not in _VISIBLE
    return not (is_hidden or name in _INSTALLED or _NEVER_READ.search(name) or well_formed(name) != name)


def _inherited_rules(folder: Path) -> list[_Rules]:
    """The rules from the repository's root down to `folder`. None if they ignore it, as it was asked for."""
    chain = [folder, *folder.parents]
    root = next((place for place in chain if os.path.exists(place / ".git")), None)  # noqa: PTH110
    if root is None:
        return []
    rules = [] if (root / ".git").is_symlink() else _rules(root, ".git/info/exclude")
    for place in reversed(chain[: chain.index(root)]):
        rules += _rules(place.parent, ".gitignore")
        if _is_ignored(f"{place}{os.sep}", rules):
            return []
    return rules


def _rules(folder: Path, name: str) -> list[_Rules]:
    read = library("pathspec", "searching a repository").GitIgnoreSpec.from_lines
    try:
        lines = _read_text(folder / name).split("\n")
    except SkippedFileError:
        return []

    def is_valid(line: str) -> bool:
        """Git passes over a broken pattern, where pathspec refuses the whole file."""
        try:
            read([line])
        except (ValueError, re.error):
            return False
        return True

    return [(_length_with_slash(folder), read(filter(is_valid, lines)))]


def _length_with_slash(folder: Path) -> int:
    return len(str(folder).removesuffix(os.sep)) + 1


def _is_ignored(path: str, rules: list[_Rules]) -> bool:
    """The deepest file with a rule for the path decides. A folder's path ends in a slash."""
    for base, spec in reversed(rules):
        if (verdict := spec.check_file(path[base:]).include) is not None:
            return bool(verdict)
    return False


# How likely a file is to be wanted, before its text is known: tests, examples and the like come second.


class _Kind(NamedTuple):
    path: str
    """A pattern."""
    asked_by: str
    """Stems of the words that ask for this kind of file."""
    standing: float


_TEST = _Kind(
    r"(?:^|/)(?:tests?|__tests__|specs?|e2e|testdata|fixtures|_*mocks?_*|fuzz)/|(?:^|/)(?:test_|conftest\.)"
    r"|(?:[_.-](?:test|spec)|(?:^|/|_)tests|[a-z]Tests?)[.-][^/]+$",
    "test spec fixtur mock 测试",
    0.4,
)
_KINDS = (
    _TEST,
    _Kind(r"(?:^|/)_?(?:examples?|samples?|demos?)/", "exampl sampl demo 示例 例子", 0.5),
    _Kind(r"(?:^|/)bench(?:es|marks?)?/", "bench benchmark 基准", 0.5),
    _Kind(r"(?:^|/)(?:_?vendor(?:ed)?|third[_-]?party|site-packages)/", "vendor dependency 依赖", 0.4),
    _Kind(r"(?:^|/)(?:deprecated|legacy)[/.]", "deprecat legacy", 0.6),
    _Kind(r"(?:^|/)(?:dist|generated)/|(?:\.pb|_pb2|[._]generated|\.d)\.\w+$", "generat 生成", 0.6),
    _Kind(
        r"\.(?:mdx?|rst|txt|adoc|html?|pot?)$|(?:^|/)(?:LICENSE|CHANGE|NEWS|README|AUTHORS)[^/]*$",
        "doc documentation readm guid changelog licens 文档",
        0.5,
    ),
    _Kind(r"\.(?:jsonl?|csv|tsv|xml|log|snap|ya?ml|toml)$", "config configuration 配置", 0.5),
)
_NAMED_BY_FOLDER = frozenset({"__init__", "index", "mod", "lib", "main"})


def standing(path: str, asked: Collection[str] = (), owner: str = "") -> float:
    """1 for the code itself, less for a kind of file that none of the `asked` terms asks for."""
    kinds = [kind for kind in _KINDS if re.search(kind.path, path)]
    if owner in ("test", "tests"):  # Rust keeps its tests in a module of the file that they test.
        kinds.append(_TEST)
    unasked = (kind for kind in kinds if not any(word in asked for word in kind.asked_by.split()))
    return min((kind.standing for kind in unasked), default=1.0)


def module_path(path: str) -> list[str]:
    """Folders, then the name that a file goes by: "wheel" for both `wheel.rs` and `wheel/mod.rs`."""
    *folders, name = PurePosixPath(path).with_suffix("").parts
    return folders if folders and name in _NAMED_BY_FOLDER else [*folders, name]
