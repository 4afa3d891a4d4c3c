"""Rows of cells as people save them: whichever mark parts the cells, with titles, blank rows and headers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, islice
from typing import NamedTuple

from compactdiff.curate.content.columns import (
    decimal_in,
    is_date,
    is_missing,
    labels_secrets,
    masked_cell,
    numbers,
)
from compactdiff.curate.files import File

_SAMPLE = 100


class Grid:
    def __init__(
        self,
        read: Callable[[], Iterable[Sequence[str]]],
        warnings: dict[str, str] | None = None,
        decimal: str = ".",
    ) -> None:
        """`read` gives every row from the start, each time that it is called.

        A delimited file gives `warnings` to add to: unlike a sheet's, its cells can slip out of line.
        """
        self.read, self._warnings = read, warnings
        sample = list(islice(self._filled_rows(), _SAMPLE))
        place = _header_place(sample)
        if warnings is not None and self._name_the_row_names(place):
            warnings["header"] = "the header is one cell short, so the first column is taken for row names"
            sample[place].insert(0, "")
        self.titles = [" ".join(filter(None, row)) for row in sample[:place]]
        table = sample[place:] or [[]]
        # An empty first column is a margin, unless it fills up further down.
        self._margin = min(_leading_blanks(row) for row in table) if len(sample) < _SAMPLE else 0
        table = [row[self._margin :] for row in table]
        self.has_header = _is_header(table[0], table[1:])
        units = table[1] if self.has_header and len(table) > 2 and _is_units(table[1], table[2:]) else []
        self._skipped = place + self.has_header + bool(units)
        self.header = _names(table[0] if self.has_header else [], max(map(len, table)))
        self.units = {self.header[at]: unit for at, unit in enumerate(units) if not is_missing(unit)}
        self.decimal = decimal_in(chain(*table[self.has_header :]), decimal)
        self._width = len(table[0]) if self.has_header else len(self.header)

    def rows(self) -> Iterator[list[str]]:
        """The data, without blank rows, and at least as wide as the header."""
        for number, row in enumerate(islice(self._filled_rows(), self._skipped, None), 1):
            row = row[self._margin :]
            if len(row) > self._width and self._warnings is not None:
                self._warnings.setdefault(
                    "width",
                    f"row {number:,} has {len(row)} cells for {self._width} headings, "
                    "so some may stand in the wrong column",
                )
            yield row + [""] * (len(self.header) - len(row))

    def mask_columns(self) -> bool:
        """From now on, mask the cells for which a heading such as "password" is the label. Says if any is."""
        labels = {place: name for place, name in enumerate(self.header, self._margin) if labels_secrets(name)}

        def masked(row: Sequence[str]) -> list[str]:
            return [masked_cell(labels[at], cell) if at in labels else cell for at, cell in enumerate(row)]

        if labels:
            read = self.read
            self.read = lambda: map(masked, read())
        return bool(labels)

    def _name_the_row_names(self, place: int) -> bool:
        """R writes no cell above them, so its header is one short of every row. Says if this one was."""
        read = self.read
        filled = ((at, row) for at, row in enumerate(read()) if _trimmed(row))
        sample = list(islice(filled, place, _SAMPLE))
        if len(sample) < 2 or {len(row) for _, row in sample[1:]} != {len(sample[0][1]) + 1}:
            return False
        (line, header), rows = sample[0], [_trimmed(row) for _, row in sample[1:]]
        names = {row[0] for row in rows}
        if len(names) < len(rows) or max(map(len, rows)) <= len(header) or any(map(_is_figure, header)):
            return False
        self.read = lambda: (["", *row] if at == line else row for at, row in enumerate(read()))
        return True

    def _filled_rows(self) -> Iterator[list[str]]:
        return filter(None, map(_trimmed, self.read()))


def _trimmed(cells: Sequence[str]) -> list[str]:
    """Empty if it is blank, or the fence round a table in Markdown."""
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return [] if len(row) == 1 and row[0].startswith("```") else row


def csv_line(row: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(row)
    return line.getvalue().removesuffix("\r\n")


def _header_place(rows: list[list[str]]) -> int:
    """The first row that is about as full as the table's rows are. A title fills a cell or two."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled[len(filled) // 2 :])[len(filled) // 4] if rows else 0
    enough = usual if usual <= 3 else usual * 0.6
    for place, row in enumerate(rows[:20]):
        # A data frame's index column has no name.
        if filled[place] + (not row[0] and len(row) == usual) >= enough:
            # A header with gaps is not as full, but it is the row of words just above the first of data.
            is_below_header = place and filled[place - 1] > 1 and not _is_header(row, rows[place + 1 :])
            return place - bool(is_below_header and not any(map(_is_figure, rows[place - 1])))
    return 0


def _is_header(first: list[str], others: list[list[str]]) -> bool:
    """It is, unless it has figures like those below it. Years or dates may head columns of other figures."""
    figures = [place for place, cell in enumerate(first) if _is_figure(cell)]
    if not figures or not others:
        return bool(first)
    below = [_column(others, place) for place in range(len(first))]
    if len(figures) > 1 and all(_is_time(first[at]) and not all(map(_is_time, below[at])) for at in figures):
        return True
    return any(numbers(below[at]) for at, cell in enumerate(first) if cell and at not in figures)


def _is_units(row: list[str], others: list[list[str]]) -> bool:
    """Whether it has only short words, and those only above columns of numbers."""
    return not all(map(is_missing, row)) and all(
        len(cell) <= 12 and not _is_figure(cell) and numbers(_column(others, place))
        for place, cell in enumerate(row)
        if cell
    )


def _is_figure(cell: str) -> bool:
    return bool(numbers([cell], decimal_in([cell], "."))) or is_date(cell)


def _is_time(cell: str) -> bool:
    return is_date(cell) or (len(cell) == 4 and cell.startswith(("19", "20")))


def _column(rows: list[list[str]], place: int) -> list[str]:
    return [row[place] for row in rows if place < len(row) and row[place]]


def _leading_blanks(row: list[str]) -> int:
    return next((place for place, cell in enumerate(row) if cell), 0)


def _names(header: list[str], width: int) -> list[str]:
    """A name of its own for each column."""
    seen: Counter[str] = Counter()
    names = []
    for place, cell in enumerate(header + [""] * (width - len(header)), 1):
        name = " ".join(cell.split()) or f"column {place}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


# CSV and its kin, whichever mark parts the cells.

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
"""In order of preference: commas also stand inside the numbers of a semicolon file."""

_DECLARED = re.compile(r'"?sep=([\t;|,])"?[;,\t]*\r?\n')
_COLUMN = re.compile(r"[^\W\d][\w.()%/-]{0,30}+(?: [\w()%/-]{1,20}+){0,2}")
_SAMPLE_ROWS, _SNIFFED = 60, 8192


class Dialect(NamedTuple):
    delimiter: str
    quotechar: str = '"'
    escapechar: str | None = None


def _dialect_of(sample: str, warnings: dict[str, str]) -> Dialect:
    """The one that gives the most regular rows. A sniffer is asked only if the usual quoting leaves doubt."""
    if declared := _DECLARED.match(sample):
        return Dialect(declared[1])
    scores = {dialect: _regularity(sample, dialect) for dialect in map(Dialect, DELIMITERS)}
    best, second, *_ = sorted(scores, key=lambda dialect: -scores[dialect])
    if scores[second] == scores[best] > 0:
        warnings["delimiter"] = (
            f"it is parted at {DELIMITERS[best.delimiter]}, but {DELIMITERS[second.delimiter]} fit too; "
            f"if that is wrong, put sep={second.delimiter} on a first line"
        )
    if "\\" in sample or re.search(rf"(?m)(?:^|[{best.delimiter}])'", sample):
        sniffed = _sniffed(sample, best.delimiter)
        if sniffed and _regularity(sample, sniffed) > scores[best]:
            return sniffed
    return best


def is_delimited(sample: str) -> bool:
    """Whether a text with no name is surely a table: a header, then rows of the same width."""
    dialect = max(map(Dialect, DELIMITERS), key=lambda dialect: _regularity(sample, dialect))
    rows = [row for row in _rows(sample, dialect) if len(row) >= 3]
    return len(rows) >= 5 and _regularity(sample, dialect) >= 0.9 and all(map(_COLUMN.fullmatch, rows[0]))


def csv_grid(file: File, warnings: dict[str, str]) -> tuple[Grid, Dialect]:
    dialect = _dialect_of(file.opening, warnings)
    skipped = 1 if _DECLARED.match(file.opening) else 0
    decimal = "," if dialect.delimiter == ";" else "."
    return Grid(lambda: _records(file.lines(), dialect, warnings, skipped), warnings, decimal), dialect


def _records(
    lines: Iterable[str], dialect: Dialect, warnings: dict[str, str], done: int = 0
) -> Iterator[list[str]]:
    """After `done` lines. A quotation mark that opens no proper cell is text, and takes no other row."""
    lines = islice(lines, done, None)
    taken: list[str] = []
    returned: list[str] = []

    def next_line() -> str | None:
        if line := returned.pop() if returned else next(lines, None):
            taken.append(line)
        return line

    while True:
        reader = csv.reader(iter(next_line, None), strict=True, skipinitialspace=True, **dialect._asdict())
        with suppress(csv.Error):
            for row in reader:
                if len(taken) > 1 and _are_rows(taken, len(row), dialect):
                    break
                done += len(taken)
                taken.clear()
                yield row
            else:
                return
        done += 1
        if len(taken) > 1 or taken[0].count(dialect.quotechar) % 2:
            warning = f"line {done:,} has an unclosed quotation mark, which is read as text"
            warnings.setdefault("quote", warning)
        yield _cells(taken[0], dialect)
        returned += reversed(taken[1:])
        taken.clear()


def _are_rows(lines: list[str], width: int, dialect: Dialect) -> bool:
    """Whether two stray marks made one record of several, as `"big` and a later `12"` do."""
    widths = {len(_cells(line, dialect)) for line in lines}
    return widths == {width} and (len(lines) - 1) * (width - 1) >= (1 if dialect.delimiter == "\t" else 4)


def _cells(line: str, dialect: Dialect) -> list[str]:
    """Of one line, in which only a whole cell counts as quoted."""
    mark, quote = re.escape(dialect.delimiter), dialect.quotechar
    cell = rf" *+{quote}((?:[^{quote}]|{quote}{quote})*+){quote} *+{mark}|([^{mark}]*+){mark}"
    found = re.findall(cell, line.rstrip("\n") + dialect.delimiter)
    return [quoted.replace(quote * 2, quote) or bare for quoted, bare in found]


def _sniffed(sample: str, delimiter: str) -> Dialect | None:
    """CleverCSV also knows backslash escapes, but is an extra, as it needs a compiler on some systems."""
    sniffer = (import_module("clevercsv") if find_spec("clevercsv") else csv).Sniffer()
    lines = sample[:_SNIFFED].rpartition("\n")[0].replace("\0", "")
    try:
        found = lines and sniffer.sniff(lines, delimiters=delimiter)
    except csv.Error:
        return None
    if not found or found.quotechar not in ("", '"', "'") or found.escapechar not in (None, "", "\\"):
        return None
    return Dialect(delimiter, found.quotechar or '"', found.escapechar or None)


def _rows(sample: str, dialect: Dialect) -> list[list[str]]:
    records = _records(io.StringIO(sample, newline=None), dialect, {})
    return list(islice(filter(None, records), _SAMPLE_ROWS))


def _regularity(sample: str, dialect: Dialect) -> float:
    """The share of rows that have the usual number of cells."""
    widths = [len(row) for row in _rows(sample, dialect)]
    counts = Counter(width for width in widths if width > 1)
    return max(counts.values(), default=0) / max(len(widths), 1)
