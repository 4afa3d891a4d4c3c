"""Zip archives, and the DOCX and XLSX files that are made of them."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import reduce
from itertools import chain
from typing import Any, Literal

from compactdiff.context.errors import InputError
from compactdiff.context.text import one_line
from compactdiff.curate import library
from compactdiff.curate.content.base import Piece, Reader, Span
from compactdiff.curate.content.grid import Grid, csv_line
from compactdiff.curate.cuts import preview
from compactdiff.curate.files import ALWAYS_UNPACKED, File
from compactdiff.curate.result import counted

_MOST_EXPANSION = 100
"""The XML of an Office file packs about ten to one."""
_LARGEST = 1024**3
_NAMES_SHOWN = 12


@contextmanager
def _open_archive(file: File) -> Iterator[zipfile.ZipFile]:
    with file.open() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError, OSError):
            raise file.damaged("zip, DOCX or XLSX file") from None


def archive_kind(file: File) -> Literal["docx", "xlsx", "zip"]:
    """Refuses a zip bomb before any library unpacks it."""
    with _open_archive(file) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        if size > max(ALWAYS_UNPACKED, file.size * _MOST_EXPANSION):
            raise file.bomb()
        names = set(archive.namelist())
        if not names & {"word/document.xml", "xl/workbook.xml"}:
            return "zip"
        if size > _LARGEST:
            raise InputError(f"{file.name} unpacks to over 1 GB; export it as CSV or text, which is streamed")
        is_strange = any(member.flag_bits & 1 or member.compress_type not in (0, 8) for member in members)
        # The sizes are only claims. A member that holds more than it claims fails its checksum here.
        if is_strange or archive.testzip():
            raise zipfile.BadZipFile
        return "docx" if "word/document.xml" in names else "xlsx"


class ArchiveReader(Reader):
    """Lists an archive's files, and unpacks none."""

    options = ("lines", "keyword", "summary")

    def __post_init__(self) -> None:
        with _open_archive(self.file) as archive:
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


# A DOCX file as Markdown: headings, lists and tables, without its headers and footers.

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_HEADING = re.compile(r"(?:heading|标题) ?([1-6])|title", re.IGNORECASE)
_RUN_CONTENT = ".//w:r/*[self::w:t or self::w:tab or self::w:br][not(ancestor::*[local-name()='Fallback'])]"


def docx_markdown(file: File) -> str:
    docx, etree = library("docx", "reading DOCX"), library("lxml.etree", "reading DOCX")
    try:
        with file.open() as stream:
            document = docx.Document(stream)
        styles = {style.style_id: style.name or "" for style in document.styles}
        return "\n".join(_blocks(document.element.body, styles))
    except (KeyError, ValueError, AttributeError, etree.XMLSyntaxError):
        raise file.damaged("DOCX file") from None


def _blocks(parent: Any, styles: dict[str, str]) -> Iterator[str]:
    """From the XML, as the library's own paragraphs skip tracked insertions and content controls."""
    for element in parent:
        if element.tag == f"{_W}tbl":
            yield from _table(element)
        elif element.tag != f"{_W}p":
            yield from _blocks(element, styles)
        elif text := _text(element):
            style = styles.get(element.style, "")
            if heading := _HEADING.fullmatch(style):
                yield f"{'#' * int(heading[1] or 1)} {one_line(text)}"
            else:
                yield f"- {text}" if style.startswith("List") or element.xpath("w:pPr/w:numPr") else text


def _table(table: Any) -> Iterator[str]:
    for number, row in enumerate(table.tr_lst):
        cells = []
        for cell in row.iter(f"{_W}tc"):
            if next(cell.iterancestors(f"{_W}tr")) is row:
                text = one_line(" ".join(map(_text, cell.iter(f"{_W}p")))).replace("|", "\\|")
                cells += [text, *[""] * min(cell.grid_span - 1, 64)]
        yield f"| {' | '.join(cells)} |"
        if not number:
            yield "|---" * len(cells) + "|"


def _text(paragraph: Any) -> str:
    return "".join(map(str, paragraph.xpath(_RUN_CONTENT))).strip()


# The sheets of an XLSX file, as text.

_MOST_CELLS = 20_000_000
_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})""")
_DISPLAYED = (
    re.compile(rb""" t=["']e["']"""),
    re.compile(rb"""formatCode=["'](?![^"']*(?<!\\)[.,%])[^"']*0[^"']*[0#]"""),
)
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|([-+() ])|(?P<digit>[0#])|(?P<other>.)')


class Workbook:
    def __init__(self, file: File) -> None:
        self._file = file
        self._calamine = library("python_calamine", "reading XLSX")
        self._has_display = _inspect(file)
        try:
            with file.open() as stream:
                self._book = self._calamine.CalamineWorkbook.from_filelike(stream)
        except self._calamine.CalamineError:
            raise file.damaged("XLSX file") from None
        worksheet = self._calamine.SheetTypeEnum.WorkSheet
        self.names: list[str] = [sheet.name for sheet in self._book.sheets_metadata if sheet.typ == worksheet]

    def find(self, sheet: str | int) -> str:
        """By its name in any case, or else by its place, from 1."""
        known = {str(place): name for place, name in enumerate(self.names, 1)}
        known |= {name.lower(): name for name in self.names}
        if str(sheet).lower() not in known:
            names = ", ".join(self.names)
            raise InputError(f"{self._file.name} has no sheet {sheet!r}; choose from: {names}")
        return known[str(sheet).lower()]

    def grid(self, name: str) -> Grid:
        try:
            sheet = self._book.get_sheet_by_name(name)
        except self._calamine.CalamineError:
            raise self._file.damaged("XLSX file") from None

        displayed = self._displayed(name) if self._has_display else {}

        def read() -> Iterator[list[str]]:
            if sheet.start is not None:
                # The library starts at the first row, but at the first column that is used.
                for number, row in enumerate(sheet.iter_rows(), 1):
                    cells = [""] * (sheet.end[1] + 1 - len(row)) + list(map(_cell_text, row))
                    changed = displayed.get(number)
                    yield [changed.get(at, cell) for at, cell in enumerate(cells, 1)] if changed else cells

        return Grid(read)

    def _displayed(self, name: str) -> dict[int, dict[int, str]]:
        """By row and column, the errors and padded numbers, which only a much slower library sees."""
        found: dict[int, dict[int, str]] = {}
        openpyxl = library("openpyxl", "reading XLSX")
        with self._file.open() as stream, warnings.catch_warnings(action="ignore"):
            try:
                sheet = openpyxl.load_workbook(stream, read_only=True, data_only=True)[name]
                sheet.reset_dimensions()
                for cell in chain.from_iterable(sheet.iter_rows()):
                    is_error = cell.data_type == "e"
                    if text := cell.value if is_error else _padded(cell.value, cell.number_format):
                        found.setdefault(cell.row, {})[cell.column] = text
            except Exception:  # It raises whatever a strange style leads to, and the values are still good.
                warning = "its cell formats are damaged, so leading zeros may be missing"
                self._file.warnings["formats"] = warning
        return found

    def text(self) -> str:
        """Each sheet's name and its cells as CSV, with a form feed between sheets."""
        sheets = ([f'sheet "{name}"', *map(csv_line, self.grid(name).read())] for name in self.names)
        return "\f".join("\n".join(lines).replace("\f", " ") for lines in sheets)


def column_number(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, letters.upper(), 0)


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # As many digits as Excel itself keeps.
    return value.isoformat(" ") if isinstance(value, datetime) else str(value)


def _padded(value: object, form: str | None) -> str | None:
    """A whole number as a format such as `00000` or `"A-"000` shows it: a postcode, not an amount."""
    if not form or "0" not in form or not isinstance(value, int | float) or value < 0 or value % 1:
        return None
    # Excel's own formats for postcodes and telephones have one form for short numbers and one for long.
    if either := re.fullmatch(r"\[<=(\d+)\]([^;]*);([^;]*)", form):
        form = either[2] if value <= int(either[1]) else either[3]
    parts = list(_FORMAT_PART.finditer(form.partition(";")[0]))
    places = [part for part in parts if part["digit"]]
    if len(places) < 2 or places[0][0] != "0" or any(part["other"] for part in parts):
        return None
    digits = f"{int(value):0{len(places)}}"
    spare = len(digits) - len(places)
    filling = iter([digits[: spare + 1], *digits[spare + 1 :]])
    return "".join(next(filling) if part["digit"] else part[part.lastindex or 0] for part in parts)


def _inspect(file: File) -> bool:
    """Whether any cell may be an error or padded with zeros.

    It refuses a vast sheet: the library allocates the whole rectangle, and a far cell makes it abort.
    """
    has_display = False
    with _open_archive(file) as archive:
        for name in archive.namelist():
            rows, columns, tail = 0, set(), b""
            with archive.open(name) as member:
                while not name.startswith("xl/media/") and (block := member.read(1024**2)):
                    cells = _CELL.findall(tail + block)
                    rows = max(rows, max((int(row) for _, row in cells), default=0))
                    columns |= {column for column, _ in cells}
                    has_display = has_display or any(sign.search(tail + block) for sign in _DISPLAYED)
                    tail = block[-64:]
            width = max((column_number(column.decode()) for column in columns), default=0)
            if rows * width > _MOST_CELLS and "calcChain" not in name:
                raise InputError(
                    f"{file.name} has a sheet of {rows:,} rows by {width:,} columns, too large to load; "
                    "delete its stray cells, or export it as CSV, which is streamed"
                )
    return has_display
