"""A file, or content held in memory, read as a stream however it was packed and encoded."""

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, cast

import zstandard

from compactdiff.context.errors import InputError
from compactdiff.context.text import well_formed
from compactdiff.formats.decoding import (
    MAX_EXPANSION,
    Encoding,
    detect_ascii_based,
    detect_encoding,
    known_encoding,
)

ALWAYS_UNPACKED = 32 * 1024**2
_GZIP = b"\x1f\x8b"
_BLOCK = 1024**2
_OPENING = 64 * 1024
_LARGEST_WHOLE = 256 * 1024**2
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")


class File:
    """Nothing here holds more than a block of a file at once, but for `text`."""

    def __init__(self, name: str, source: Path | bytes, encoding: str | None = None) -> None:
        self.name = name
        self.source = source
        self.warnings: dict[str, str] = {}
        """Where it may have been misread so far: the first sentence on each subject."""
        self._given_encoding = encoding and known_encoding(encoding)
        if encoding and not self._given_encoding:
            raise InputError(f"{encoding!r} is not an encoding; give a name such as gbk, big5 or utf-16")

    @classmethod
    def at(cls, path: Path, encoding: str | None = None) -> "File":
        try:
            if path.is_dir():
                raise InputError(f"{path} is a folder; give a file in it")
            if not path.is_file():
                path.stat()
                raise InputError(f"{path} is a pipe or a device; give a file, or - for standard input")
        except OSError as error:
            raise _unreadable(str(path), error) from None
        return cls(str(path), path, encoding)

    @classmethod
    def of(cls, content: str | bytes, name: str | None, encoding: str | None = None) -> "File":
        if isinstance(content, str):
            content, encoding = well_formed(content).encode(), "utf-8"
        return cls(name or "the text", content, encoding)

    @property
    def size(self) -> int:
        return self.source.stat().st_size if isinstance(self.source, Path) else len(self.source)

    @cached_property
    def id(self) -> str:
        """The same for the same bytes, wherever they lie."""
        with self.open() as stream:
            return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()[:12]

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes as they are stored."""
        try:
            stream = self.source.open("rb") if isinstance(self.source, Path) else io.BytesIO(self.source)
        except OSError as error:
            raise _unreadable(self.name, error) from None
        with stream:
            yield stream

    @cached_property
    def start(self) -> bytes:
        """The first bytes, unpacked."""
        return next(self._unpacked(_OPENING), b"")

    @cached_property
    def opening(self) -> str:
        """The first text."""
        return self.start.decode(self.encoding, "replace").removeprefix("\ufeff")

    @cached_property
    def encoding(self) -> str:
        return self._given_encoding or self._taken(detect_encoding(self.start))

    @property
    def is_packed(self) -> bool:
        with self.open() as stored:
            return stored.read(4).startswith((_GZIP, zstandard.FRAME_HEADER))

    @property
    def is_binary(self) -> bool:
        # Colour codes and a few stray NULs are common in logs.
        sample = self.opening[:4096]
        return len(_CONTROL.findall(sample)) > max(len(sample) / 20, 2)

    def blocks(self) -> Iterator[str]:
        """The text, in pieces that end with a line unless the line is huge. Lines end in LF."""
        head = self.opening
        ending = "\r" if "\n" not in head and head.count("\r") > 1 else "\r\n"
        pending = ""
        for text in self._decoded():
            pending = (pending + text).replace(ending, "\n")
            end = pending.rfind("\n") + 1 or (len(pending) if len(pending) > 2 * _BLOCK else 0)
            if end:
                yield pending[:end]
                pending = pending[end:]
        if pending:
            yield pending

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from io.StringIO(block)

    def text(self, largest: int = _LARGEST_WHOLE) -> str | None:
        """The whole text, exactly; None if it has more than `largest` characters."""
        pieces, length = [], 0
        for piece in self._decoded():
            pieces.append(piece)
            length += len(piece)
            if length > largest:
                return None
        return "".join(pieces)

    def _decoded(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        # A log can be ASCII for a gigabyte before it shows its encoding.
        undecided = not self._given_encoding and self.encoding == "utf-8" and self.start.isascii()
        for index, data in enumerate(self._unpacked(_BLOCK)):
            if undecided and not data.isascii():
                self.encoding, undecided = self._taken(detect_ascii_based(data)), False
                decoder = codecs.getincrementaldecoder(self.encoding)("replace")
            text = decoder.decode(data)
            if "\ufffd" in text and "\ufffd".encode() not in data:
                self.warnings.setdefault(
                    "bytes",
                    f"some bytes are not {self.encoding} and show as \ufffd; if many do, give the encoding",
                )
            yield text if index else text.removeprefix("\ufeff")
        yield decoder.decode(b"", final=True)

    def _taken(self, encoding: Encoding) -> str:
        if encoding.rival:
            self.warnings["encoding"] = (
                f"it is read as {encoding.name}, but {encoding.rival} fits too; "
                "if words look wrong, give the encoding"
            )
        return encoding.name

    def _unpacked(self, block: int) -> Iterator[bytes]:
        with self.open() as stored:
            magic = stored.read(4)
            stored.seek(0)
            stream = stored
            if magic.startswith(_GZIP):
                stream = cast(BinaryIO, gzip.GzipFile(fileobj=stored))
            elif magic == zstandard.FRAME_HEADER:
                stream = zstandard.ZstdDecompressor().stream_reader(stored, read_across_frames=True)
            length = 0
            try:
                while data := stream.read(block):
                    length += len(data)
                    if length > max(ALWAYS_UNPACKED, stored.tell() * MAX_EXPANSION):
                        raise self.bomb()
                    yield data
            except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError):
                raise self.damaged("archive") from None

    def bomb(self) -> InputError:
        return InputError(
            f"{self.name} unpacks to far more than its size, as a zip bomb does; "
            "if you trust it, unpack it and give a file from it"
        )

    def damaged(self, what: str) -> InputError:
        return InputError(f"{self.name} is a corrupt or incomplete {what}; copy or export it again")


def _unreadable(name: str, error: OSError) -> InputError:
    return InputError(f"cannot read {name}: {(error.strerror or str(error)).lower()}; check the path")
