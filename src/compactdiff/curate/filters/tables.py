"""CSV and sheets: a long table as its notable rows, and an account of the rest."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from unicodedata import normalize

from compactdiff.context.errors import InputError
from compactdiff.context.text import one_line
from compactdiff.curate.budget import fits
from compactdiff.curate.columns import is_id_name
from compactdiff.curate.files import File
from compactdiff.curate.filters.request import Filtered, Request
from compactdiff.curate.filters.rows import Rows
from compactdiff.curate.grid import Grid, csv_grid, csv_line
from compactdiff.curate.result import counted


def filter_csv(text: str, request: Request) -> Filtered:
    filtered = _filter_table(csv_grid(File.of(text, request.name), request.warnings)[0], request)
    return filtered if filtered.left_out else Filtered(text)


def filter_workbook(text: str, request: Request) -> Filtered:
    """`text` is a name and CSV for each sheet, with form feeds between. Sheets share the budget."""
    sheets = [sheet.partition("\n") for sheet in text.split("\f")]
    grids = {name: Grid(partial(_csv_rows, rows)) for name, _, rows in sheets}
    with_fields = {name: grid for name, grid in grids.items() if not _missing(request.fields, grid)}
    each = replace(request, budget=request.budget and max(request.budget // len(grids), 1))
    parts = {name: _filter_table(grid, each) for name, grid in (with_fields or grids).items()}
    return Filtered(
        "\n\n".join(f"{name}\n{part.text}" for name, part in parts.items()),
        tuple(f"{note} of {name}" for name, part in parts.items() for note in part.left_out),
    )


def mask_columns(text: str, kind: str, warnings: dict[str, str]) -> str:
    """A table whose headings mark secrets is written again without them. Any other text stays as it is."""
    if kind == "xlsx":
        sheets = (sheet.partition("\n") for sheet in text.split("\f"))
        return "\f".join(
            name + gap + _masked(Grid(partial(_csv_rows, rows)), rows) for name, gap, rows in sheets
        )
    return _masked(csv_grid(File.of(text, None), warnings)[0], text) if kind == "csv" else text


def _masked(grid: Grid, text: str) -> str:
    return "\n".join(map(csv_line, grid.read())) if grid.mask_columns() else text


def _csv_rows(text: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text))


def _missing(fields: Sequence[str], grid: Grid) -> list[str]:
    return [field for field in fields if _folded(field) not in map(_folded, grid.header)]


def _folded(name: str) -> str:
    return one_line(normalize("NFKC", name)).casefold()


def _filter_table(grid: Grid, request: Request) -> Filtered:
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
        columns = {
            name: cells for name, cells in columns.items() if _folded(name) in wanted or is_id_name(name)
        }
        body = [list(row) for row in zip(*columns.values(), strict=True)]
        left_out.append(f"columns other than {', '.join(request.fields)} and ids")
    heading = [*grid.titles, csv_line(list(columns))]
    if grid.units.keys() & columns.keys():
        heading.append(csv_line([grid.units.get(name, "") for name in columns]))
    if not body:
        return Filtered("\n".join(heading))

    rows = Rows(columns, request.query, grid.decimal)
    most = None
    while True:
        shown = rows.chosen(most, sample=not request.safe)
        lines = [*heading, *(csv_line(body[index]) for index in shown)]
        if hidden := counted(len(body) - len(shown), "row") if len(shown) < len(body) else "":
            account = rows.account(shown, ids=most is None)
            lines.append(
                f"[{hidden} left out. {'; '.join(f'{name}: {said}' for name, said in account.items())}]"
            )
        if most == 1 or fits("\n".join(lines), request.budget):
            return Filtered("\n".join(lines), (*left_out, *filter(None, [hidden])))
        most = max(1, min(len(shown), request.budget or 1) * (3 if most is None else 2) // 3)
