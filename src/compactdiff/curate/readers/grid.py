"""Rows of cells as people save them: perhaps a title, blank rows and margins, then a header, then data."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from compactdiff.curate.columns import decimal_in, is_date, is_missing, labels_secrets, masked_cell, numbers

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
        self.units = {
            name: unit for name, unit in zip(self.header, units, strict=False) if not is_missing(unit)
        }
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
            return [
                masked_cell(labels[place], cell) if place in labels else cell
                for place, cell in enumerate(row)
            ]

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
        if self._warnings is not None:
            self._warnings["header"] = (
                "the header is one cell short, so the first column is taken for row names"
            )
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
