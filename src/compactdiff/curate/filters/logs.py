"""Logs and test output: repeats folded, errors and tracebacks kept."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from compactdiff.curate.filters.request import MATCH, Filtered, Request, relevance
from compactdiff.curate.log_lines import (
    PASSED,
    TIME,
    is_error,
    is_stamped,
    is_warning,
    pattern,
    visible,
    with_words_as_variables,
)
from compactdiff.curate.result import counted

_FEWEST_FOLDED = 4
_ERRORS_SHOWN = 5
_IDS_LISTED = 50
_SLOW = 5
_ENDING = 8
_CONTINUES = re.compile(r"[ \t>]|E  |Traceback |Caused by|During handling|The above exception|goroutine \d")
_OVERWRITTEN = re.compile(r"[^\r\n]\r[^\r\n]")
_DURATION = re.compile(r"(?<![\w.])(\d{1,9}(?:\.\d+)?) ?(ms|s)\b")
_WORD = re.compile(r"\w[\w@.-]{0,200}+", re.ASCII)
_ID = re.compile(r"(?=.*\d)(?![\d.]+[A-Za-z]{1,3}$|\d+\.\d+$).{5,}")
_PASSING = "passing"


@dataclass
class _Entry:
    """A line, with the traceback or other detail that follows it."""

    lines: list[str]
    is_error: bool = False
    note: str = ""
    is_kept: bool = True

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def filter_log(text: str, request: Request) -> Filtered:
    entries = list(_entries(text))
    scores = relevance(request.query, (entry.text for entry in entries)) if request.query else []
    wanted = {index for index, score in enumerate(scores) if score >= MATCH}
    groups = _alike(entries, request.safe)
    first_errors = {group[0] for group in groups.values() if entries[group[0]].is_error}
    if not request.safe:
        # What happened just before an error is often its cause.
        wanted |= {index - 1 for index in first_errors if not PASSED.match(entries[index - 1].text)}
    for key, group in groups.items():
        if len(group) >= _FEWEST_FOLDED:
            _fold(
                [entries[i] for i in group if i not in wanted or i == group[0]],
                key[0] == _PASSING,
                request.safe,
            )

    lines: list[str] = []
    ranks: list[float] = []
    for index, entry in enumerate(entries):
        if entry.is_kept:
            shown = [*entry.lines, *filter(None, [entry.note])]
            rank = 4 if index in first_errors else 2 if entry.is_error else int(is_warning(entry.lines[0]))
            rank = max(
                rank, 5 * bool(scores and scores[index] >= MATCH), 3 * (index >= len(entries) - _ENDING)
            )
            lines += shown
            # A long traceback gives up its middle first.
            ranks += (rank - min(place, len(shown) - 1 - place, 20) / 10 for place in range(len(shown)))
    folded = sum(len(entry.lines) for entry in entries if not entry.is_kept)
    notes = {
        counted(folded, "repeated line"): folded,
        "colour codes": "\x1b[" in text,
        "overwritten progress lines": "\n" in text.rstrip() and _OVERWRITTEN.search(text),
    }
    return Filtered("\n".join(lines), tuple(note for note, applies in notes.items() if applies), ranks)


def _entries(text: str) -> Iterator[_Entry]:
    entry = None
    in_traceback = False
    for line in map(visible, text.rstrip().split("\n" if "\n" in text.rstrip() else "\r")):
        passed = PASSED.match(line)
        # Python ends a traceback with the one line that is not indented.
        if entry and entry.is_error and not passed and (in_traceback or _CONTINUES.match(line)):
            entry.lines.append(line)
        else:
            if entry:
                yield entry
            entry = _Entry([line], not passed and is_error(line))
        in_traceback = line.startswith("Traceback ") or (in_traceback and line.startswith(" "))
    if entry:
        yield entry


def _alike(entries: list[_Entry], safe: bool) -> dict[tuple[str, int], list[int]]:
    """A logger's lines are alike wherever they stand. Others might be quoted code, so only in a run."""
    groups = defaultdict(list)
    previous, run = "", 0
    for index, entry in enumerate(entries):
        first = entry.lines[0]
        if safe:
            shape = TIME.sub("", entry.text) if is_stamped(first) else entry.text
        elif PASSED.match(first):
            shape = _PASSING
        else:
            # Line numbers tell two tracebacks apart.
            trouble = "!" * entry.is_error + "?" * is_warning(first)
            shape = "\n".join(
                [trouble + pattern(first), *entry.lines[1:-1], *map(pattern, entry.lines[1:][-1:])]
            )
        run += shape != previous
        previous = shape
        if any(map(str.isalpha, shape)):
            anywhere = shape == _PASSING or is_stamped(first) or (not safe and first[0].isalpha())
            groups[shape, 0 if anywhere else run].append(index)
    if not safe:
        routine = (shape for (shape, _), group in groups.items() if _is_routine(entries[group[0]]))
        wider = with_words_as_variables(routine)
        for key in [key for key in groups if key[0] in wider]:
            members = groups.pop(key)
            groups[wider[key[0]], 0] += members
    return {key: sorted(group) for key, group in groups.items()}


def _is_routine(entry: _Entry) -> bool:
    return is_stamped(entry.lines[0]) and not entry.is_error and not is_warning(entry.lines[0])


def _fold(entries: list[_Entry], passing: bool, safe: bool) -> None:
    first, last = entries[0], entries[-1]
    kept = [first]
    if first.is_error and not safe:
        different = {TIME.sub("", entry.text): entry for entry in reversed(entries)}
        kept += list(different.values())[-_ERRORS_SHOWN:] if len(first.lines) == 1 else []
    if not (safe or passing):
        kept += _slowest(entries)
    shown = set(map(id, kept))
    hidden = [entry for entry in entries if id(entry) not in shown]
    if len(hidden) < _FEWEST_FOLDED - 1:
        return
    for entry in hidden:
        entry.is_kept = False
    if passing:
        first.note = f"[{len(hidden):,} more lines of passing tests]"
        return
    if TIME.sub("", last.lines[0]) != TIME.sub("", first.lines[0]):
        ending = f"; the last: {last.lines[0].strip()}"
    else:
        ending = f" until {time[0]}" if (time := TIME.search(last.lines[0])) else ""
    first.note = f"[{len(hidden):,} more like this{_ids(hidden, first)}{ending}]"


def _slowest(entries: list[_Entry]) -> list[_Entry]:
    found = ((entry, _DURATION.search(entry.lines[0])) for entry in entries)
    timed = [(float(match[1]) * (1000 if match[2] == "s" else 1), entry) for entry, match in found if match]
    limit = _SLOW * median(time for time, _ in timed) if timed else 0
    return [entry for time, entry in sorted(timed, key=lambda pair: -pair[0])[:3] if time > limit]


def _ids(hidden: list[_Entry], shown: _Entry) -> str:
    """All of them, but for a logger's routine lines, where an id for each request is the bulk."""
    seen = set(_WORD.findall(shown.text))
    ids = []
    for entry in hidden:
        for word in _WORD.findall(TIME.sub("", entry.text)):
            if word not in seen:
                seen.add(word)
                ids += [word] * bool(_ID.fullmatch(word))
        if len(ids) > _IDS_LISTED and not shown.is_error and is_stamped(shown.lines[0]):
            return ", with other ids"
    return f", with {', '.join(ids)}" if ids else ""
