"""An input, opened for whichever format recognises it. Another program's database is never changed."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.formats.decoding import read_stream, to_utf8, unpack
from compactdiff.formats.fields import decode_prefix

if TYPE_CHECKING:
    from sqlite3 import Connection

_OPENING_BYTES = 64 * 1024
_HEAD_RECORDS = 40
_LINES_NAMED = 3
_LOG_SUFFIXES = (".json", ".md", ".db", ".sqlite")
_LOG_TRACE = re.compile(rb'"role":\s*"(?:user|assistant)"|</message>\n|CREATE TABLE \W?(?:session|message)')
_RECORD_LINE = re.compile(rb'\n(?=\{"[^\n\0]*\}\r?\n)')


class Source:
    """A file or a stream, read lazily, unpacked and decoded. It collects warnings as it is read."""

    def __init__(self, name: str, *, path: Path | None = None, content: bytes = b"") -> None:
        self.name = name
        self.path = path
        self._content = content
        self._skipped: dict[str, dict[int, None]] = {}
        self._notes: list[str] = []

    @classmethod
    def open(cls, location: str | Path) -> "Source":
        """Open a path, or standard input for "-"."""
        if location == "-":
            return cls("standard input", content=read_stream(sys.stdin.buffer, "standard input"))
        path = Path(location)
        try:
            if path.is_dir():
                raise InputError(f"{path} is a folder; list its sessions with: compactdiff scan {path}")
            if path.is_file():
                return cls(str(path), path=path)
            with path.open("rb") as pipe:  # It can be read only once.
                return cls(str(path), content=read_stream(pipe, str(path)))
        except OSError as error:
            raise _unreadable(str(path), error) from None

    @cached_property
    def is_database(self) -> bool:
        """Whether it is an SQLite file. If so, it has `tables` and no text."""
        return self._start.startswith(b"SQLite format 3\0")

    @cached_property
    def tables(self) -> frozenset[str]:
        if not self.is_database:
            return frozenset()
        with open_database(self) as database:
            return frozenset(row[0] for row in database.execute("SELECT name FROM sqlite_master"))

    @cached_property
    def opening(self) -> str:
        """The start of the text, without reading the rest."""
        if not self._start.strip():
            raise UnrecognisedInputError(f"{self.name} is empty; give an agent's log or a list of messages")
        return "" if self.is_database else self._decoded(self._start).decode("utf-8", "replace")

    @cached_property
    def head(self) -> list[dict[str, Any]]:
        """The first few JSON objects at the top level; none if the input is not JSON."""
        lines = self.opening.split("\n", 8)[:8]
        if not (is_named(self, ".jsonl") or any(line.lstrip().startswith(("{", "[")) for line in lines)):
            return []
        values = islice(_parse_records(self._utf8, self.name, lambda line, problem: None), _HEAD_RECORDS)
        return [value for _, value in values if isinstance(value, dict)]

    @property
    def text(self) -> str:
        return self._utf8.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")

    def values(self) -> Iterator[tuple[int, Any]]:
        """Each top-level JSON value with its line number."""
        return _parse_records(self._utf8, self.name, self.skip)

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each top-level JSON object with its line number."""
        for line, value in self.values():
            if isinstance(value, dict):
                yield line, value
            else:
                self.skip(line, "is not a record")

    def skip(self, line: int, problem: str) -> None:
        """Note that a line was left out. `problem` follows "which", as in "has the unknown type 'x'"."""
        self._skipped.setdefault(problem, {})[line] = None

    def warn(self, warning: str) -> None:
        """Note a fault that belongs to no line."""
        if warning not in self._notes:
            self._notes.append(warning)

    @property
    def warnings(self) -> tuple[str, ...]:
        skipped = (_describe_skipped(sorted(lines), problem) for problem, lines in self._skipped.items())
        return (*self._notes, *skipped)

    def packed_bytes(self) -> bytes:
        """The input exactly as it is stored."""
        return self.path.read_bytes() if self.path else self._content

    @cached_property
    def _start(self) -> bytes:
        return self._read(_OPENING_BYTES)

    @cached_property
    def _utf8(self) -> bytes:
        return self._decoded(self._read(None)) if self.opening else b""

    def _decoded(self, data: bytes) -> bytes:
        """A crash can leave any bytes at the start of a log. The lines after them keep their numbers."""
        try:
            return to_utf8(data, self.name)
        except UnrecognisedInputError:
            if not (is_named(self, ".jsonl") or (is_named(self, *_LOG_SUFFIXES) and _LOG_TRACE.search(data))):
                raise
        if not (is_named(self, ".jsonl") and (sound := _RECORD_LINE.search(data))):
            raise InputError(f"{self.name} is a binary file, or a log too damaged to read; copy it again")
        self.warn("the start of the file is not text; read what follows")
        return to_utf8(b"\n" * data.count(b"\n", 0, sound.end()) + data[sound.end() :], self.name)

    def _read(self, limit: int | None) -> bytes:
        try:
            with self.path.open("rb") if self.path else io.BytesIO(self._content) as file:
                size = self.path.stat().st_size if self.path else len(self._content)
                data, broke_off = unpack(file, self.name, size, limit)
        except OSError as error:
            raise _unreadable(self.name, error) from None
        if broke_off:
            self.warn("the archive breaks off early; read what came before")
        return data


def is_named(source: Source, *suffixes: str) -> bool:
    """A name never decides the format. It only tells a damaged log from a file that never was one."""
    return any(suffix in suffixes for suffix in Path(source.name).suffixes)


def _unreadable(name: str, error: OSError) -> InputError:
    return InputError(f"cannot read {name}: {(error.strerror or str(error)).lower()}; check the path")


def _describe_skipped(lines: list[int], problem: str) -> str:
    first, *others = lines
    if not others:
        return f"skipped line {first}, which {problem}"
    named = ", ".join(map(str, others[:_LINES_NAMED]))
    more = f" and {len(others) - _LINES_NAMED} more" if len(others) > _LINES_NAMED else ""
    return f"skipped line {first}, which {problem} (also {named}{more})"


# Parse JSON and JSON Lines as they are found: cut off, run together, or beyond the standard.

_decode_strictly = msgspec.json.Decoder().decode
_GAP = re.compile(r"[\s\ufeff\x00]*")
_LINE_OF_JSON_LINES = re.compile(rb'^[{\[]\s?["{].*[}\]]\r?$', re.MULTILINE)
_TWO_LINES_OF_JSON_LINES = re.compile(rb'\n\{"[^\n]*\}\r?\n\{"')  # No single document has these.

_Warn = Callable[[int, str], None]


def _parse_records(data: bytes, name: str, warn: _Warn) -> Iterator[tuple[int, Any]]:
    """Yield each top-level JSON value with its line number, and warn of what had to be skipped."""
    try:
        yield from (_by_document if _is_indented(data) else _by_line)(data, warn)
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a log or a list of messages") from None


def _is_indented(data: bytes) -> bool:
    """Whether the first value goes on past its line, as opposed to being a damaged line of JSON Lines."""
    lines = (line for line in io.BytesIO(data) if line.strip())
    first, second = next(lines, b"").strip(), next(lines, b"")
    if not second or not first.startswith((b"{", b"[")):
        return False
    if first.startswith(b"{") and len(first) > 1 and _LINE_OF_JSON_LINES.match(second):
        return first.endswith(b"[")
    try:
        decode_prefix(first.decode("utf-8", "replace"))
    except ValueError:
        return not _TWO_LINES_OF_JSON_LINES.search(data)
    return False


def _by_line(data: bytes, warn: _Warn) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            value = _decode_strictly(line)
        except (msgspec.DecodeError, UnicodeDecodeError):
            try:
                for _, value in _values(line.decode("utf-8", "replace")):
                    yield number, value
            except ValueError:
                warn(number, "is not valid JSON" if line.endswith(b"\n") else "is half-written")
        else:
            yield number, value


def _by_document(data: bytes, warn: _Warn) -> Iterator[tuple[int, Any]]:
    text = data.decode("utf-8", "replace")
    line, counted = 1, 0
    try:
        for start, value in _values(text):
            line, counted = line + text.count("\n", counted, start), start
            yield line, value
    except ValueError as error:
        warn(getattr(error, "lineno", line), "is not valid JSON")


def _values(text: str) -> Iterator[tuple[int, Any]]:
    position = 0
    while (start := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        value, position = decode_prefix(text, start)
        yield start, value


# Read another program's SQLite database without changing it, or the folder that holds it.

_LOCK_WAIT_SECONDS = 2.0
_STEPS_BETWEEN_CHECKS = 100
_WAL_MODE_AT = 18
_ADVICE = {
    "SQLITE_BUSY": "is locked by another program; try again in a moment",
    "SQLITE_INTERRUPT": "changed while it was being read; try again",
    "SQLITE_ERROR": "has tables that compactdiff cannot read ({error}); export the session from its agent",
}
_DAMAGED = "is a damaged database ({error}); copy it again, with its -wal file if it has one"


@contextmanager
def open_database(source: Source) -> Iterator["Connection"]:
    """One consistent snapshot. An SQLite failure inside the block becomes an InputError."""
    import sqlite3

    try:
        with ExitStack() as stack:
            database = stack.enter_context(closing(_connect(_readable_file(source, stack))))
            database.text_factory = lambda text: text.decode("utf-8", "replace")
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("BEGIN")
            database.execute("SELECT 1 FROM sqlite_master").fetchone()  # The first read fixes the snapshot.
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite quotes a damaged schema byte for byte.
        advice = _ADVICE.get(getattr(error, "sqlite_errorname", ""), _DAMAGED)
        raise InputError(f"{source.name} {advice.format(error=' '.join(str(error).split()))}") from None
    except OSError as error:
        raise InputError(f"cannot read {source.name}: {error.strerror}; check the path") from None


def select(database: "Connection", query: str, *parameters: Any) -> list[dict[str, Any]]:
    """Rows by column name, so that a column which some release lacks is just an absent field."""
    cursor = database.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def _readable_file(source: Source, stack: ExitStack) -> Path:
    """The database itself, or a scratch copy where SQLite cannot read it in place without a trace."""
    path = source.path.resolve() if source.path else None
    if path and not _header(path).startswith(b"SQLite"):
        path = None
    if path and (_beside(path, "shm").exists() or not _beside(path, "wal").exists()):
        return path
    import shutil
    import tempfile

    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="compactdiff-")), "copy.db")
    if path:
        shutil.copyfile(path, copy)
        shutil.copyfile(_beside(path, "wal"), _beside(copy, "wal"))
    else:
        packed = source.packed_bytes()
        copy.write_bytes(unpack(io.BytesIO(packed), source.name, len(packed))[0])
    return copy


def _connect(path: Path) -> "Connection":
    import sqlite3

    # Even read-only, SQLite creates -wal and -shm files for a WAL database that nobody has open.
    is_idle = _header(path)[_WAL_MODE_AT:] == b"\x02" and not _beside(path, "wal").exists()
    address = f"{path.as_uri()}?mode=ro&immutable={is_idle:d}"
    database = sqlite3.connect(address, uri=True, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
    if is_idle:
        # An immutable file is read without locks, so give up if its owner starts and writes to it.
        opened = path.stat().st_mtime_ns
        database.set_progress_handler(lambda: path.stat().st_mtime_ns != opened, _STEPS_BETWEEN_CHECKS)
    return database


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_WAL_MODE_AT + 1)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}-{suffix}")
