"""The values in the columns of a table: which are numbers, which stand out, and what they come to."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple
from unicodedata import normalize

from compactdiff.context.masking import find_secrets
from compactdiff.curate.content.base import MATCH, relevance
from compactdiff.curate.content.logs import is_error, pattern
from compactdiff.curate.cuts import preview

_ID_NAME = re.compile(
    r"(?i:(?:^|[_. -])(?:ids?|uu?id|guid|key|sku|sha|number|no)$)|[a-z]I[dD]s?$|[编单工账]号$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DATES = [
    re.compile(rf"(?:{date})(?P<time>[T ,_].{{0,40}})?", re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/](?P<year>\d{4})",
        r"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{4})",
        rf"(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d{{4}})",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_TIME = re.compile(r"(\d\d?)(:.*?)( ?[ap]m)?$", re.IGNORECASE)
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−])?[$€£¥]? ?(?P<digits>-?[.,]?\d[\d.,'’ ]*+(?:[eE][-+]?\d+)?)"
    r"[$€£¥%元]?(?P<after>[-)])?"
)
_NUMBER = (
    r"-?(?:\d*+|[1-9]\d{{0,2}}(?:[{groups}'’ ]\d\d)*(?:[{groups}'’ ]\d{{3}})+)(?:[{decimal}]\d*+)?(?:[eE].+)?"
)
_WRITTEN_WITH = {
    ".": re.compile(_NUMBER.format(decimal=".", groups=",")),
    ",": re.compile(_NUMBER.format(decimal=",", groups=".")),
}
_CODE = re.compile(r"0\d+")
_MISSING = frozenset(["", "-", "na", "n/a", "#n/a", "null", "none", "nan"])
_LIKE_A_KEY = "Zq8vK2mXw9Lp4Rt7Yb3N"
_FEW = 12
_RARE = 0.02
_FAR = 8
"""In median absolute deviations: about five standard deviations of a normal spread."""


class Decimal(NamedTuple):
    """A table's decimal mark, and whether that is known or only usual in files like it."""

    mark: str = "."
    is_known: bool = True


_POINT = Decimal()


def is_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def labels_secrets(heading: str) -> bool:
    return masked_cell(heading, _LIKE_A_KEY) != _LIKE_A_KEY


def masked_cell(heading: str, cell: str) -> str:
    """Masked if it would be with its heading as a label before it."""
    value = cell.strip()
    return "[secret]" if value != heading and find_secrets(f'{heading}: "{value}"') else cell


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def decimal_in(cells: Iterable[str], usual: str) -> Decimal:
    """It is known if some numbers can be read with only one mark, and none with only the other."""
    fitting = (_marks(amount) for amount in map(_amount, cells) if amount)
    marks = {marks[0] for marks in fitting if len(marks) == 1}
    return Decimal(marks.pop()) if len(marks) == 1 else Decimal(usual, is_known=False)


def numbers(cells: Sequence[str], decimal: Decimal = _POINT) -> dict[int, float]:
    """The numbers by position, if most of the cells are."""
    return _read_numbers(cells, _decimal_of(cells, decimal).mark)


def _decimal_of(cells: Sequence[str], table: Decimal) -> Decimal:
    """The column decides what "1.200" means if it can, and else the table does."""
    marked = {cell for cell in cells if "." in cell or "," in cell}
    own = decimal_in(marked, table.mark)
    if own.is_known or table.is_known or not marked:
        return own if own.is_known else table
    mark = "." if any("." in cell for cell in marked) else ","
    whole = [len(cell) for cell in cells if cell.isdigit()]
    if max(whole, default=0) > 3:  # Thousands are not marked here.
        return Decimal(mark)
    # Whoever writes 950 and not 950.000 would not write 1.200 for 1.2.
    if whole and any(cell.endswith("0") for cell in marked):
        return Decimal("," if mark == "." else ".", is_known=False)
    return table


def _read_numbers(cells: Sequence[str], mark: str) -> dict[int, float]:
    plain = str.maketrans({**dict.fromkeys(".,'’ "), mark: "."})
    found = {}
    for index, cell in enumerate(cells):
        if (amount := _amount(cell)) and _WRITTEN_WITH[mark].fullmatch(digits := amount["digits"].rstrip()):
            value = float(digits.translate(plain))
            found[index] = -value if amount["after"] or amount["sign"] in ("-", "−") else value
    return found if len(found) >= 0.7 * sum(not is_missing(cell) for cell in cells) else {}


def _marks(amount: re.Match[str]) -> list[str]:
    return [mark for mark, number in _WRITTEN_WITH.items() if number.fullmatch(amount["digits"].rstrip())]


def _amount(cell: str) -> re.Match[str] | None:
    """A Chinese keyboard may give digits and signs in their full-width forms."""
    return _AMOUNT.fullmatch(cell if cell.isascii() else normalize("NFKC", cell)) if len(cell) < 50 else None


def _outliers(cells: Sequence[str], decimal: Decimal) -> list[int]:
    """The positions of numbers far from the rest, the farthest first, or of values that few rows have."""
    counts = Counter(cells)
    if len(counts) <= _FEW or counts.most_common(1)[0][1] >= (1 - _RARE) * len(cells):
        rare = (index for index, cell in enumerate(cells) if counts[cell] <= max(1, _RARE * len(cells)))
        return sorted(rare, key=lambda index: counts[cells[index]])[:_FEW]
    values = numbers(cells, decimal)
    if not values:
        return []
    middle = statistics.median(values.values())
    distances = {index: abs(value - middle) for index, value in values.items()}
    spread = statistics.median(distances.values()) or statistics.fmean(distances.values())
    far = (index for index, distance in distances.items() if distance > _FAR * spread)
    return sorted(far, key=lambda index: -distances[index])[:_FEW]


def describe(cells: Sequence[str], decimal: Decimal = _POINT) -> str:
    """Such as "numbers, 3 to 1,200". Values are quoted as written. It says if their order is a guess."""
    filled = [cell for cell in cells if not is_missing(cell)]
    if not filled:
        return "empty"
    counts = Counter(filled)
    gaps = f"; {len(cells) - len(filled):,} empty" if len(filled) < len(cells) else ""
    if span := _span_of_numbers(filled, _decimal_of(filled, decimal)) or _span_of_dates(list(counts)):
        return span + gaps
    if len(counts) <= min(_FEW, len(filled) / 2):
        return ", ".join(f"{preview(cell, 30)} ×{n:,}" for cell, n in counts.most_common()) + gaps
    return f"text, {len(counts):,} different{gaps}"


def is_date(cell: str) -> bool:
    return any(date.fullmatch(cell) for date in _DATES)


def _span_of_numbers(cells: Sequence[str], decimal: Decimal) -> str | None:
    def figures(values: dict[int, float]) -> list[str]:
        order = sorted(values, key=values.__getitem__)
        return [cells[order[place]] for place in (0, (len(order) - 1) // 2, -1) if order]

    if not (values := _read_numbers(cells, decimal.mark)):
        return None
    low, median, high = figures(values)
    others = f"; {len(cells) - len(values):,} not numbers" if len(values) < len(cells) else ""
    if any(map(_CODE.fullmatch, cells)):
        return f"codes, {low} to {high}{others}"
    other = {} if decimal.is_known else _read_numbers(cells, "," if decimal.mark == "." else ".")
    if other.keys() == values.keys() and figures(other) != [low, median, high]:
        place = next(place for place in values if values[place] != other[place])
        others += f"; {cells[place]} is read as {values[place]:g}, but could be {other[place]:g}"
    return f"numbers, {low} to {high}, median {median}{others}"


def _span_of_dates(cells: Sequence[str]) -> str | None:
    spans = set()
    for date in _DATES:
        if all(_moment(date, cell) for cell in cells):
            spans.add(tuple(preview(end(cells, key=partial(_moment, date)), 40) for end in (min, max)))
    if len(spans) > 1:
        return f"dates such as {preview(cells[0], 40)}, in which day and month cannot be told apart"
    return "dates, {} to {}".format(*spans.pop()) if spans else None


def _moment(date: re.Pattern[str], cell: str) -> tuple[object, ...]:
    """What it sorts by; empty if it is not such a date."""
    if not (found := date.fullmatch(cell)):
        return ()
    month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
    hour, rest = 0, ""
    if time := _TIME.search(found["time"] or ""):
        hour, rest = int(time[1]) % 12 + 12 * ("p" in time[3].lower()) if time[3] else int(time[1]), time[2]
    return (found["year"], month, int(found["day"]), hour, rest) if month <= 12 else ()


# Choose the rows of a long table that are worth showing, and account for the others.

_LONG = 50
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
        sample = sample and self.length > _LONG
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
        measured = (cells for name, cells in self.columns.items() if not is_id_name(name))
        odd = Counter(index for cells in measured for index in _outliers(cells, self._decimal))
        ends = [*range(self.length)[:_FIRST], *range(self.length)[-_LAST:]]
        # Where failure is the rule, as in a list of failed jobs, it marks no row out.
        others = errors if len(errors) < self.length / 2 else ()
        sorts = sorted(firsts)[: None if others else _LONG]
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
