"""CSV files and the sheets of a workbook, by row."""

import re
from collections.abc import Iterator
from itertools import islice

from compactdiff.context.errors import InputError
from compactdiff.context.masking import Masking
from compactdiff.curate.columns import describe
from compactdiff.curate.cuts import preview
from compactdiff.curate.files import File
from compactdiff.curate.grid import DELIMITERS, Grid, csv_grid, csv_line
from compactdiff.curate.readers.base import Piece, Reader, Span
from compactdiff.curate.readers.workbook import Workbook, column_number
from compactdiff.curate.result import counted

_CELLS = re.compile(r"([A-Z]{1,3})([1-9]\d{0,9})(?::([A-Z]{1,3})([1-9]\d{0,9}))?")
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|合计|总计)[:：]?", re.IGNORECASE)
_CELLS_DESCRIBED = 500_000
_SHEETS_SHOWN = 8


class _GridReader(Reader):
    grid: Grid

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        number, wanted = 0, (keyword or "").lower()
        heading = "\n".join([csv_line(["#", *self.grid.header]), *_units(self.grid)])
        for number, row in enumerate(islice(self.grid.rows(), span.last), 1):
            if number >= span.first and wanted in " ".join(row).lower():
                yield Piece(csv_line([str(number), *row]), f"rows={number}-", heading=heading)
        if span.first > max(number, 1):
            raise self.past_the_end(number)

    def summary(self, budget: int | None) -> str:
        rows = self.grid.rows()
        sample = list(islice(rows, _CELLS_DESCRIBED // max(len(self.grid.header), 1)))
        others = sum(1 for _ in rows)
        is_totalled = bool(sample) and not others and _TOTAL.fullmatch(next(filter(None, sample[-1])))
        totals = [f"and a last row of totals: {csv_line(sample.pop())}"] if is_totalled else []
        size = counted(len(sample) + others, "row") + (f"; in the first {len(sample):,}:" if others else "")
        columns = (
            f"{name}: {describe([row[place] for row in sample], self.grid.decimal)}"
            for place, name in enumerate(self.grid.header)
        )
        return "\n".join([*self.grid.titles, size, *_units(self.grid), *columns, *totals])


class CsvReader(_GridReader):
    options = ("rows", "keyword", "summary")

    def __init__(self, file: File, masking: Masking) -> None:
        super().__init__(file, masking)
        self.grid, self._dialect = csv_grid(file, file.warnings)
        if self.masks:
            self.grid.mask_columns()

    def card(self) -> list[str]:
        size, *structure = _structure(self.grid, examples=3)
        return [f"{size}, parted by {DELIMITERS[self._dialect.delimiter]}", *structure]


class SheetReader(_GridReader):
    options = ("rows", "sheet", "region", "keyword", "summary")

    def __init__(self, file: File, sheet: str | int | None, masking: Masking) -> None:
        super().__init__(file, masking)
        self._workbook = Workbook(file)
        self._is_chosen = sheet is not None
        self._sheet = self._workbook.find(1 if sheet is None else sheet)
        self.grid = self._grid_of(self._sheet)

    def card(self) -> list[str]:
        names = self._workbook.names
        lines = [counted(len(names), "sheet")]
        for name in names[:_SHEETS_SHOWN]:
            size, *structure = _structure(self.grid if name == self._sheet else self._grid_of(name), 1)
            lines += [f'sheet "{name}": {size}', *(f"  {line}" for line in structure)]
        others = preview(", ".join(names[_SHEETS_SHOWN:]), 400)
        return lines + [f"other sheets: {others}"] * bool(others)

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        for name in self._each_sheet() if keyword and span == Span() else [self._sheet]:
            for text, resume, _, heading in super().pieces(span, keyword):
                yield Piece(text, f'sheet="{name}", {resume}', heading=f'sheet "{name}"\n{heading}')

    def summary(self, budget: int | None) -> str:
        summaries = (f'sheet "{name}"\n{_GridReader.summary(self, budget)}' for name in self._each_sheet())
        return "\n\n".join(summaries)

    def region(self, region: str) -> Iterator[Piece]:
        cells = _CELLS.fullmatch(region.upper().replace("$", "").strip())
        if not cells:
            raise InputError(f"{region!r} is not a range of cells; give one such as B2:D20")
        left, right = sorted(map(column_number, (cells[1], cells[3] or cells[1])))
        top, bottom = sorted(map(int, (cells[2], cells[4] or cells[2])))
        for number, row in enumerate(islice(self.grid.read(), top - 1, bottom), top):
            rest = f"region={cells[1]}{number}:{cells[3] or cells[1]}{bottom}"
            yield Piece(csv_line(row[left - 1 : right]), rest)

    def _each_sheet(self) -> Iterator[str]:
        """Turn to each sheet that was asked for."""
        for name in [self._sheet] if self._is_chosen else self._workbook.names:
            if name != self._sheet:
                self._sheet, self.grid = name, self._grid_of(name)
            yield name

    def _grid_of(self, name: str) -> Grid:
        grid = self._workbook.grid(name)
        if self.masks:
            grid.mask_columns()
        return grid


def _structure(grid: Grid, examples: int) -> list[str]:
    rows = grid.rows()
    first = list(islice(rows, examples))
    total = len(first) + sum(1 for _ in rows)
    return [
        f"{counted(total, 'row')}, {counted(len(grid.header), 'column')}",
        *(f"title: {preview(title)}" for title in grid.titles[:3]),
        f"columns: {preview(csv_line(grid.header), 800)}" if grid.has_header else "no header",
        *_units(grid),
        *(f"row {number}: {preview(csv_line(row), 200)}" for number, row in enumerate(first, 1)),
    ]


def _units(grid: Grid) -> list[str]:
    units = ", ".join(f"{name} in {unit}" for name, unit in grid.units.items())
    return [f"units: {preview(units, 400)}"] if units else []
