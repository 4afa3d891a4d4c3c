"""Choose the rows of a long table that are worth showing, and account for the others."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from compactdiff.curate.columns import Decimal, describe, is_id_name, is_missing, outliers
from compactdiff.curate.filters.request import MATCH, relevance
from compactdiff.curate.log_lines import is_error, pattern

LONG = 50
"""A table with more rows is sampled."""

_FIRST, _LAST = 5, 2
_STATUS = re.compile(
    r"status|state|level|severity|result|outcome|conclusion|message|msg|code|状态|结果|^$", re.I
)
_FAULT = re.compile(r"(?i:(?<![a-z])(?:errors?|err|exception|fail\w*|invalid))(?![a-z])|Errors?\b|错误")
_SUCCESS = re.compile(r"(?:^|[._])(?:ok|success|passed|healthy|valid)$", re.I)


class Rows:
    """A table as text, column by column."""

    def __init__(self, columns: dict[str, list[str]], query: str | None, decimal: Decimal) -> None:
        self.columns = columns
        self.length = len(next(iter(columns.values())))
        self._query, self._decimal = query, decimal
        self._order: list[int] = []
        self._notable = 0

    def chosen(self, most: int | None, *, sample: bool) -> list[int]:
        """The rows to show, in order: at most `most`, and if `sample` only the notable ones of many."""
        sample = sample and self.length > LONG
        if not sample and (most is None or most >= self.length):
            return list(range(self.length))
        if not self._order:
            notable = self._notable_rows()
            self._order = list(dict.fromkeys([*notable, *range(self.length)]))
            self._notable = len(set(notable))
        return sorted(self._order[: self._notable if sample else None][:most])

    def account(self, shown: Sequence[int], *, ids: bool) -> dict[str, str]:
        """For each column, the ids of the rows not shown, or what they come to. A constant needs no word."""
        hidden = sorted(set(range(self.length)) - set(shown))
        keys = [name for name in self.columns if is_id_name(name)] or self._names()
        account = {}
        for name, column in self.columns.items():
            cells = [column[index] for index in hidden]
            if any(cells) and len(set(column)) > 1:
                account[name] = _listed(cells) if ids and name in keys else describe(cells, self._decimal)
        return account

    def _names(self) -> list[str]:
        """Without ids, rows are known by the first column of short words that are all different."""
        return [
            name
            for name, cells in self.columns.items()
            if len(set(cells)) == self.length
            and all(len(cell) < 200 and " " not in cell for cell in cells)
            and any(cell[:1].isalpha() or cell[:1] in "/_#" for cell in cells)
        ][:1]

    def _notable_rows(self) -> list[int]:
        """Best first: matches, each sort of error, outliers, the ends, then the other errors."""
        texts = [" ".join(row) for row in zip(*self.columns.values(), strict=True)]
        scores = relevance(self._query, texts) if self._query else []
        matches = sorted((i for i, score in enumerate(scores) if score >= MATCH), key=lambda i: -scores[i])
        errors = {
            index: (name, pattern(cell))
            for name, cells in self.columns.items()
            for index, cell in _errors(name, cells)
        }
        firsts = {sort: index for index, sort in reversed(errors.items())}.values()
        odd = Counter(
            i
            for name, cells in self.columns.items()
            if not is_id_name(name)
            for i in outliers(cells, self._decimal)
        )
        ends = [*range(self.length)[:_FIRST], *range(self.length)[-_LAST:]]
        # Where failure is the rule, as in a list of failed jobs, it marks no row out.
        others = errors if len(errors) < self.length / 2 else ()
        sorts = sorted(firsts)[: None if others else LONG]
        return [*matches[:_FIRST], *sorts, *(i for i, _ in odd.most_common()), *matches, *others, *ends]


def _errors(name: str, cells: Sequence[str]) -> list[tuple[int, str]]:
    distinct = set(cells)
    if _FAULT.search(name):
        bad = {cell for cell in distinct if not is_missing(cell) and cell.lower() not in ("0", "false")}
    elif _SUCCESS.search(name):
        bad = {cell for cell in distinct if cell.lower() == "false"}
    elif _STATUS.search(name):
        bad = {cell for cell in distinct if is_error(cell) or re.fullmatch(r"[45]\d\d|(?i:timeout)", cell)}
    else:
        return []
    return [(index, cell) for index, cell in enumerate(cells) if cell in bad]


def _listed(ids: Sequence[str]) -> str:
    """Each id once, with a run of consecutive numbers as its two ends."""
    distinct = list(filter(None, dict.fromkeys(ids)))
    runs = ([cell for _, cell in run] for _, run in groupby(enumerate(distinct), _run_of))
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 3 else ", ".join(run) for run in runs)


def _run_of(entry: tuple[int, str]) -> tuple[str, int]:
    """The same for neighbours that count up by one."""
    place, cell = entry
    stem = cell.rstrip("0123456789")
    digits = cell[len(stem) :]
    return (stem, int(digits) - place) if 0 < len(digits) < 20 else (cell, place)
