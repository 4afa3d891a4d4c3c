"""What is known of a repository's files, in SQLite, and kept up to date with them."""

import hashlib
import os
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from compactdiff.config.loading import private_folder
from compactdiff.context.text import HAN, has_chinese
from compactdiff.curate.code.files import Location, SkippedFileError, existing_folder, read_source, walk
from compactdiff.curate.code.syntax import Definition, definitions, detect_language
from compactdiff.curate.result import counted
from compactdiff.text.inflection import stem
from compactdiff.text.terms import character_pairs, word_parts

_VERSION = 1
"""Goes up with any change to the tables, the chunks or the terms, stemming included."""

# FTS5 only keeps the postings. Its own ranking cannot pool a file's chunks, or weigh a term's variants.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (
    path TEXT PRIMARY KEY, stamp TEXT, digest BLOB, skipped TEXT, length INTEGER);
CREATE TABLE IF NOT EXISTS outlines (path TEXT PRIMARY KEY, definitions BLOB, mentions TEXT);
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, path TEXT, length INTEGER,
    first_line INTEGER, last_line INTEGER, reach INTEGER, name TEXT, owner TEXT, role TEXT, line INTEGER);
CREATE INDEX IF NOT EXISTS chunks_by_path ON chunks (path);
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (terms, tokenize = ascii, columnsize = 0);
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (texts, row);
CREATE VIRTUAL TABLE IF NOT EXISTS occurrences USING fts5vocab (texts, instance);
"""
_CLOCK_TICK = 2 * 10**9
"""In nanoseconds, on the coarsest file systems. A file written twice within one keeps its times."""
_COMMENT_LINE = re.compile(r"\s*(?:#(?!\[)|//|/?\*[ *])")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")


class Chunk(NamedTuple):
    """Lines count from 1."""

    first_line: int
    last_line: int
    reach: int
    """The last line that a snippet which starts in this chunk may take."""
    name: str
    """Of the definition that it is part of, if any. So are the fields below."""
    owner: str
    role: str
    line: int

    @property
    def has_signature(self) -> bool:
        return self.first_line <= self.line <= self.last_line


class Place(NamedTuple):
    path: str
    length: int
    """In terms."""
    chunk: Chunk


class Outline(NamedTuple):
    path: str
    definitions: list[Definition]
    mentions: frozenset[str]
    """The identifiers outside its comment lines."""


class Index:
    """Up to date from its making: it reads the files whose size or times changed, and indexes new text."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._folder, self._run = folder, database.execute
        database.executescript(_TABLES)
        settled = time.time_ns() - _CLOCK_TICK
        stamps = {path: _stamp(status, settled) for path, status in walk(folder)}
        with database:
            self._run("BEGIN IMMEDIATE")
            known = dict(self._run("SELECT path, stamp FROM files"))
            for path in known.keys() - stamps.keys():
                self._forget(path)
            for path, stamp in stamps.items():
                if stamp is None or stamp != known.get(path):
                    self._update(path, stamp)
        # Whatever another process changes from here on, this one reads one state.
        self._run("BEGIN")

    def file_lengths(self) -> dict[str, int]:
        return dict(self._run("SELECT path, length FROM files WHERE length > 0"))

    def chunk_count(self) -> int:
        return int(self._run("SELECT count(*) FROM chunks").fetchone()[0])

    def skipped(self) -> list[str]:
        """In words, such as "3 binary files"."""
        rows = self._run("SELECT skipped FROM files WHERE skipped IS NOT NULL")
        return [counted(count, f"{kind} file") for (kind,), count in sorted(Counter(rows).items())]

    def terms_starting(self, prefix: str) -> list[str]:
        sql = "SELECT term FROM vocabulary WHERE term >= ? AND term < ?"
        return [term for (term,) in self._run(sql, (prefix, prefix + "\U0010ffff"))]

    def postings(self, term: str) -> list[tuple[int, int]]:
        """The id of each chunk that holds the term, and how often it does."""
        sql = "SELECT doc, count(*) FROM occurrences WHERE term = ? GROUP BY doc"
        return self._run(sql, (term,)).fetchall()

    def places(self, ids: Iterable[int]) -> dict[int, Place]:
        sql = "SELECT * FROM chunks WHERE id IN (SELECT value FROM json_each(?))"
        rows = self._run(sql, (str(list(ids)),))
        return {row[0]: Place(row[1], row[2], Chunk._make(row[3:])) for row in rows}

    def outlines(self) -> Iterator[Outline]:
        for path, packed, mentions in self._run("SELECT * FROM outlines ORDER BY path"):
            found = msgspec.msgpack.decode(packed, type=list[Definition])
            yield Outline(path, found, frozenset(mentions.split()))

    def _update(self, path: str, stamp: str | None) -> None:
        try:
            text, skipped = read_source(self._folder / path), None
        except SkippedFileError as error:
            text, skipped = "", str(error)
        digest = None if skipped else hashlib.sha256(text.encode()).digest()
        sql = "UPDATE files SET stamp = ? WHERE path = ? AND digest = ?"
        if not self._run(sql, (stamp, path, digest)).rowcount:
            self._forget(path)
            length = 0 if skipped else self._add(path, text)
            self._run("INSERT INTO files VALUES (?, ?, ?, ?, ?)", (path, stamp, digest, skipped, length))

    def _add(self, path: str, text: str) -> int:
        """Returns the file's length in terms."""
        lines = text.split("\n")
        language = detect_language(path, text)
        found = definitions(text, language) if language else []
        if language:
            code = "\n".join(line for line in lines if not _COMMENT_LINE.match(line))
            row = path, msgspec.msgpack.encode(found), " ".join(set(_IDENTIFIER.findall(code)))
            self._run("INSERT INTO outlines VALUES (?, ?, ?)", row)
        total = 0
        for chunk in chunks(lines, found):
            if held := terms("\n".join(lines[chunk.first_line - 1 : chunk.last_line])):
                # A chunk is also found by what it is part of, and a file's first one by the file's path.
                around = chunk.owner, "" if chunk.has_signature else chunk.name, "" if total else path
                held += terms(" ".join(around))
                total += len(held)
                sql = "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                added = self._run(sql, (path, len(held), *chunk)).lastrowid
                self._run("INSERT INTO texts (rowid, terms) VALUES (?, ?)", (added, " ".join(held)))
        return total

    def _forget(self, path: str) -> None:
        # Any deletion makes FTS5 write out its buffer, so none is tried for a file that is new.
        if self._run("DELETE FROM files WHERE path = ?", (path,)).rowcount:
            self._run("DELETE FROM texts WHERE rowid IN (SELECT id FROM chunks WHERE path = ?)", (path,))
            self._run("DELETE FROM chunks WHERE path = ?", (path,))
            self._run("DELETE FROM outlines WHERE path = ?", (path,))


def _stamp(status: os.stat_result, settled: int) -> str | None:
    """None for a file so fresh that its next change might not show."""
    if status.st_mtime_ns > settled:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


# Divide a file into chunks: each definition with its comments, and the passages between them.

_USUAL, _LONGEST = 900, 1800
"""In characters. A chunk ends at the first blank line past the usual size."""


def chunks(lines: Sequence[str], definitions: Sequence[Definition]) -> Iterator[Chunk]:
    """Every line with text is in exactly one, which belongs to the innermost definition around it."""
    holders: list[Definition | None] = [None] * (len(lines) + 1)
    for definition in definitions:
        for number in range(definition.first_line, definition.last_line + 1):
            outer = holders[number]
            if outer is None or outer.line < definition.first_line or number > outer.line:
                holders[number] = definition
    for holder, run in groupby(range(1, len(lines) + 1), key=holders.__getitem__):
        numbers = list(run)
        reach = holder.last_line if holder else numbers[-1]
        about = (holder.name, holder.owner, holder.role, holder.line) if holder else ("", "", "", 0)
        yield from (Chunk(first, last, reach, *about) for first, last in _pieces(lines, numbers))


def _pieces(lines: Sequence[str], numbers: list[int]) -> Iterator[tuple[int, int]]:
    first = last = size = 0
    for number in numbers:
        length = len(lines[number - 1].strip())
        if size > (_LONGEST if length else _USUAL):
            yield first, last
            size = 0
        if length:
            first, last, size = first if size else number, number, size + length
    if size:
        yield first, last


# Where an index is kept: a private file in the user's home, or else in memory.

Answer = TypeVar("Answer")

_LOCK_WAIT = 10
_UNUSED_FOR = 30 * 24 * 3600


def with_index(folder: Location, use: Callable[[Index], Answer]) -> Answer:
    """Call `use` with a fresh index. Damage shows only on reading, so it may be called a second time."""
    root = existing_folder(folder)

    def use_at(path: Location) -> Answer:
        with closing(sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None)) as database:
            return use(Index(database, root))

    if path := _index_file(root):
        try:
            return use_at(path)
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            if getattr(error, "sqlite_errorname", "") != "SQLITE_BUSY":
                _remove(path)
    return use_at(":memory:")


def _index_file(root: Path) -> Path | None:
    key = hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
    try:
        folder = private_folder("cache", "index")
        path = folder / f"{key}.v{_VERSION}.sqlite"
        if not path.exists():
            for other in folder.glob("*.sqlite"):
                if other.stat().st_mtime < time.time() - _UNUSED_FOR:
                    _remove(other)
        path.touch(mode=0o600)
    except OSError:
        return None
    return path


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


# The terms that code is found by: the parts of identifiers, and pairs of Chinese characters.

WORD = re.compile(rf"[{HAN}]+|[^\W{HAN}]+")
_LONGEST_WORD = 80


def terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(_word_terms, WORD.findall(text))))


def parts(text: str) -> list[str]:
    """Lower-case words as they stand, without stemming: "parse", "http" and "date" for `parseHTTPDate`."""
    return [part for word in WORD.findall(text) for part in _word_parts(word)]


def whole_term(identifier: str) -> str:
    """The same for `read_file`, `readFile` and `readfile`."""
    return stem(identifier.replace("_", "").lower())


def _word_parts(word: str) -> list[str]:
    if has_chinese(word):
        return character_pairs(word)
    return word_parts(word) if len(word) <= _LONGEST_WORD else []


@lru_cache(maxsize=1 << 16)
def _word_terms(word: str) -> tuple[str, ...]:
    found = [stem(part) for part in _word_parts(word)]
    return (*found, whole_term(word)) if len(found) > 1 and not has_chinese(word) else tuple(found)
