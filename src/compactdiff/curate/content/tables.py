"""CSV files and the sheets of a workbook, by row."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from unicodedata import normalize

from compactdiff.context.errors import InputError
from compactdiff.context.text import one_line
from compactdiff.curate.content.base import Piece, Reader, Request, Span
from compactdiff.curate.content.columns import Rows, describe, is_id_name
from compactdiff.curate.content.grid import DELIMITERS, Grid, csv_grid, csv_line
from compactdiff.curate.content.office import Workbook, column_number
from compactdiff.curate.cuts import preview
from compactdiff.curate.files import File
from compactdiff.curate.result import Fitted, counted, fits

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

    def __post_init__(self) -> None:
        self.grid, self._dialect = csv_grid(self.file, self.file.warnings)
        if self.masking != "none":
            self.grid.mask_columns()

    def card(self) -> list[str]:
        size, *structure = _structure(self.grid, examples=3)
        return [f"{size}, parted by {DELIMITERS[self._dialect.delimiter]}", *structure]


class SheetReader(_GridReader):
    options = ("rows", "sheet", "region", "keyword", "summary")

    def __post_init__(self) -> None:
        self._workbook = Workbook(self.file)
        self._sheet = self._workbook.find(self.sheet or 1)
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
        for name in [self._sheet] if self.sheet else self._workbook.names:
            if name != self._sheet:
                self._sheet, self.grid = name, self._grid_of(name)
            yield name

    def _grid_of(self, name: str) -> Grid:
        grid = self._workbook.grid(name)
        if self.masking != "none":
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


# Filtering: a long table as its notable rows, and an account of the rest.


def filter_csv(text: str, request: Request) -> Fitted:
    filtered = _filter_table(csv_grid(File.of(text, request.name), request.warnings)[0], request)
    return filtered if filtered.left_out else Fitted(text)


def filter_workbook(text: str, request: Request) -> Fitted:
    """`text` is a name and CSV for each sheet, with form feeds between. Sheets share the budget."""
    grids = {name: _sheet_grid(rows) for name, _, rows in _sheets(text)}
    with_fields = {name: grid for name, grid in grids.items() if not _missing(request.fields, grid)}
    each = replace(request, budget=request.budget and max(request.budget // len(grids), 1))
    parts = {name: _filter_table(grid, each) for name, grid in (with_fields or grids).items()}
    return Fitted(
        "\n\n".join(f"{name}\n{part.text}" for name, part in parts.items()),
        tuple(f"{note} of {name}" for name, part in parts.items() for note in part.left_out),
    )


def mask_columns(text: str, kind: str, warnings: dict[str, str]) -> str:
    """A table whose headings mark secrets is written again without them. Any other text stays as it is."""
    if kind == "xlsx":
        return "\f".join(name + gap + _masked(_sheet_grid(rows), rows) for name, gap, rows in _sheets(text))
    return _masked(csv_grid(File.of(text, None), warnings)[0], text) if kind == "csv" else text


def _masked(grid: Grid, text: str) -> str:
    return "\n".join(map(csv_line, grid.read())) if grid.mask_columns() else text


def _sheets(text: str) -> list[tuple[str, str, str]]:
    return [sheet.partition("\n") for sheet in text.split("\f")]


def _sheet_grid(rows: str) -> Grid:
    return Grid(lambda: csv.reader(io.StringIO(rows)))


def _missing(fields: Sequence[str], grid: Grid) -> list[str]:
    return [field for field in fields if _folded(field) not in map(_folded, grid.header)]


def _folded(name: str) -> str:
    return one_line(normalize("NFKC", name)).casefold()


def _filter_table(grid: Grid, request: Request) -> Fitted:
    body = list(grid.rows())
    columns = {
        name: [row[place] if place < len(row) else "" for row in body]
        for place, name in enumerate(grid.header)
    }
    left_out = []
    if request.fields:
        if missing := _missing(request.fields, grid):
            advice = f"choose from: {', '.join(columns)}" if columns else "it is empty, so export it again"
            raise InputError(f"{request.name} has no column {missing[0]!r}; {advice}")
        wanted = set(map(_folded, request.fields))
        columns = {name: columns[name] for name in columns if _folded(name) in wanted or is_id_name(name)}
        body = [list(row) for row in zip(*columns.values(), strict=True)]
        left_out.append(f"columns other than {', '.join(request.fields)} and ids")
    heading = [*grid.titles, csv_line(list(columns))]
    if grid.units.keys() & columns.keys():
        heading.append(csv_line([grid.units.get(name, "") for name in columns]))
    if not body:
        return Fitted("\n".join(heading))

    rows = Rows(columns, request.query, grid.decimal)
    most = None
    while True:
        shown = rows.chosen(most, sample=not request.safe)
        lines = [*heading, *(csv_line(body[index]) for index in shown)]
        if hidden := counted(len(body) - len(shown), "row") if len(shown) < len(body) else "":
            account = rows.account(shown, ids=most is None).items()
            lines.append(f"[{hidden} left out. {'; '.join(f'{name}: {said}' for name, said in account)}]")
        if most == 1 or fits("\n".join(lines), request.budget):
            return Fitted("\n".join(lines), (*left_out, *filter(None, [hidden])))
        most = max(1, min(len(shown), request.budget or 1) * (3 if most is None else 2) // 3)
