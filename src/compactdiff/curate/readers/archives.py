"""Zip archives, which DOCX and XLSX files are too."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from compactdiff.context.errors import InputError
from compactdiff.context.masking import Masking
from compactdiff.curate.cuts import preview
from compactdiff.curate.files import ALWAYS_UNPACKED, File
from compactdiff.curate.readers.base import Piece, Reader, Span
from compactdiff.curate.result import counted

_MOST_EXPANSION = 100
"""The XML of an Office file packs about ten to one."""
_LARGEST = 1024**3
_NAMES_SHOWN = 12


@contextmanager
def open_archive(file: File) -> Iterator[zipfile.ZipFile]:
    with file.open() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError, OSError):
            raise file.damaged("zip, DOCX or XLSX file") from None


def archive_kind(file: File) -> Literal["docx", "xlsx", "zip"]:
    """Refuses a zip bomb before any library unpacks it."""
    with open_archive(file) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > max(ALWAYS_UNPACKED, file.size * _MOST_EXPANSION):
            raise file.bomb()
        names = set(archive.namelist())
        if not names & {"word/document.xml", "xl/workbook.xml"}:
            return "zip"
        if sum(member.file_size for member in members) > _LARGEST:
            raise InputError(f"{file.name} unpacks to over 1 GB; export it as CSV or text, which is streamed")
        # The sizes are only claims. A member that holds more than it claims fails its checksum here.
        if (
            any(member.flag_bits & 1 or member.compress_type not in (0, 8) for member in members)
            or archive.testzip()
        ):
            raise zipfile.BadZipFile
        return "docx" if "word/document.xml" in names else "xlsx"


class ArchiveReader(Reader):
    """Lists an archive's files, and unpacks none."""

    options = ("lines", "keyword", "summary")

    def __init__(self, file: File, masking: Masking) -> None:
        super().__init__(file, masking)
        with open_archive(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
        self._lines = [f"{preview(member.filename)} ({member.file_size:,} bytes)" for member in members]

    def card(self) -> list[str]:
        return [f"{counted(len(self._lines), 'file')}, one to a line", *self._lines[:_NAMES_SHOWN]]

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        if span.first > len(self._lines):
            raise self.past_the_end(len(self._lines))
        for number, line in enumerate(self._lines[span.first - 1 : span.last], span.first):
            if (keyword or "").lower() in line.lower():
                yield Piece(line, f"lines={number}-")

    def summary(self, budget: int | None) -> str:
        return "\n".join(self._lines)
