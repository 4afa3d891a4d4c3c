"""CSV and its kin, whichever mark parts the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from typing import NamedTuple

from compactdiff.curate.files import File
from compactdiff.curate.readers.grid import Grid

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
"""In order of preference: commas also stand inside the numbers of a semicolon file."""

_DECLARED = re.compile(r'"?sep=([\t;|,])"?[;,\t]*\r?\n')
_COLUMN = re.compile(r"[^\W\d][\w.()%/-]{0,30}+(?: [\w()%/-]{1,20}+){0,2}")
_SAMPLE_ROWS, _SNIFFED = 60, 8192


class Dialect(NamedTuple):
    delimiter: str
    quotechar: str = '"'
    escapechar: str | None = None


def dialect_of(sample: str, warnings: dict[str, str]) -> Dialect:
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
    dialect = dialect_of(file.opening, warnings)
    skipped = 1 if _DECLARED.match(file.opening) else 0
    grid = Grid(
        lambda: _records(islice(file.lines(), skipped, None), dialect, warnings, skipped),
        warnings,
        "," if dialect.delimiter == ";" else ".",
    )
    return grid, dialect


def _records(
    lines: Iterable[str], dialect: Dialect, warnings: dict[str, str], done: int
) -> Iterator[list[str]]:
    """A quotation mark that opens no proper cell is read as text, and takes no other row with it."""
    lines = iter(lines)
    taken: list[str] = []
    returned: list[str] = []

    def next_line() -> str | None:
        if line := returned.pop() if returned else next(lines, None):
            taken.append(line)
        return line

    while True:
        try:
            for row in csv.reader(
                iter(next_line, None), strict=True, skipinitialspace=True, **dialect._asdict()
            ):
                if len(taken) > 1 and _are_rows(taken, len(row), dialect):
                    break
                done += len(taken)
                taken.clear()
                yield row
            else:
                return
        except csv.Error:
            pass
        done += 1
        if len(taken) > 1 or taken[0].count(dialect.quotechar) % 2:
            warnings.setdefault(
                "quote", f"line {done:,} has an unclosed quotation mark, which is read as text"
            )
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
    return list(
        islice(filter(None, _records(io.StringIO(sample, newline=None), dialect, {}, 0)), _SAMPLE_ROWS)
    )


def _regularity(sample: str, dialect: Dialect) -> float:
    """The share of rows that have the usual number of cells."""
    widths = [len(row) for row in _rows(sample, dialect)]
    counts = Counter(width for width in widths if width > 1)
    return max(counts.values(), default=0) / max(len(widths), 1)
