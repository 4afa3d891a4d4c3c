"""Logs and test output. A line has a time, may report trouble, and shares a pattern with its like."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median

from compactdiff.curate.content.base import MATCH, Request, Span, relevance
from compactdiff.curate.content.text import TextReader
from compactdiff.curate.cuts import REACH, Uncut, preview
from compactdiff.curate.result import Fitted, counted

_TIME = re.compile(
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d/[A-Z][a-z]{2}/\d{4}:|\b[A-Z][a-z]{2} [ \d]\d |\b)"
    r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?"
)
_PASSED = re.compile(
    r"\s++[✓✔√] |\s*+(?:--- PASS: |=== (?:RUN|PAUSE|CONT) |ok \d+ |(?:\[gw\d+\] \[ *\d+%\] )?PASSED \S)"
    r"|\S++ PASSED\b|test.{1,300} \.\.\. ok$"
)
_LEVEL = re.compile(r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL)\b|\blevel=\w|^npm \w")
_ERROR = re.compile(
    r"(?i:\b(?:errors?|err|fail(?:ed|ures?|s)?|fatal|critical|panic(?:ked)?|exception|traceback"
    r"|denied|refused|timed out|killed|segmentation fault|out of memory|not ok)\b"
    r"(?![-/.][a-z]|[=:] ?(?:0\b|null|nil|none|false)))"
    r"(?<!\b0 errors)(?<!\b0 failed)"
    r"""|[a-z](?:Error|Exception)\b|^E {2,}|[✗✘×●] |(?:HTTP/[\d.]+"? |status[=: ]+)5\d\d\b"""
    r"|错误|失败|异常|崩溃|超时"
)
_WARNING = re.compile(r"""(?i:\bwarn(?:ing)?\b)|Warning\b|警告|(?:HTTP/[\d.]+"? |status[=: ]+)4\d\d\b""")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*+[A-Za-z]")
_VARIABLE = re.compile(
    r"(?<![0-9A-Za-z])(?:[A-Za-z]*+\d[0-9A-Za-z]*+|[a-f]{4,}+(?=-))"
    r"(?:[-.:,+~](?:[0-9a-f]++\b|[a-z]*+\d[0-9a-z]*+))*+"
)
_MANY_VARIANTS = 20
_HEAD = 80
_LOOKED_AT = 2000


def _visible(line: str) -> str:
    """What a terminal would show: no colour codes, and only the last state of a progress bar."""
    return _COLOUR.sub("", line).rstrip().rpartition("\r")[2]


def _is_stamped(line: str) -> bool:
    """Whether a logger wrote it."""
    return bool(_TIME.search(line, 0, _HEAD) or _LEVEL.search(line, 0, _HEAD))


def is_error(line: str) -> bool:
    return _ERROR.search(line, 0, _LOOKED_AT) is not None


def _is_warning(line: str) -> bool:
    return _WARNING.search(line, 0, _LOOKED_AT) is not None


def pattern(line: str) -> str:
    """The line without its times, numbers and ids."""
    return _VARIABLE.sub("#", line)


def _with_words_as_variables(patterns: Iterable[str]) -> dict[str, str]:
    """Where many patterns differ in just one word, such as a user's name, one pattern for them all."""
    words = {shape: shape.split() for shape in patterns if 3 < shape.count(" ") < 40}

    def openings(shape: str) -> Iterator[str]:
        parts = words[shape]
        return (" ".join([*parts[:place], "*", *parts[place + 1 :]]) for place in range(len(parts)))

    # Hashes, as the texts themselves would take many times the size of the log.
    counts = Counter(hash(opened) for shape in words for opened in openings(shape))
    best = {
        shape: max(openings(shape), key=lambda opened: counts[hash(opened)], default="") for shape in words
    }
    return {shape: opened for shape, opened in best.items() if counts[hash(opened)] >= _MANY_VARIANTS}


def is_log(sample: str) -> bool:
    lines = [line for line in map(_visible, sample.splitlines()[:400]) if line]
    marked = sum(bool(_PASSED.match(line)) or (line[0] != " " and _is_stamped(line)) for line in lines)
    if marked >= max(len(lines) / 3, 2) or ("\x1b[" in sample and len(lines) > 2):
        return True
    # Code repeats itself too, but in indented or short lines.
    repeats = Counter(pattern(line) for line in lines if line[0].isalpha() and line[-1] not in ";{},")
    return "=" not in "".join(repeats) and sum(n for n in repeats.values() if n >= 10) > len(lines) / 2


# Filtering: repeats folded, errors and tracebacks kept.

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


def filter_log(text: str, request: Request) -> Fitted:
    entries = _entries(text)
    scores = relevance(request.query, [entry.text for entry in entries]) if request.query else []
    matches = {index for index, score in enumerate(scores) if score >= MATCH}
    groups = _alike(entries, request.safe)
    first_errors = {group[0] for group in groups.values() if entries[group[0]].is_error}
    # What happened just before an error is often its cause.
    causes = {index - 1 for index in first_errors if not _PASSED.match(entries[index - 1].text)}
    wanted = matches if request.safe else matches | causes
    for key, group in groups.items():
        if len(group) >= _FEWEST_FOLDED:
            foldable = [entries[i] for i in group if i not in wanted or i == group[0]]
            _fold(foldable, key[0] == _PASSING, request.safe)

    lines: list[str] = []
    ranks: list[float] = []
    for index, entry in enumerate(entries):
        if entry.is_kept:
            shown = [*entry.lines, *filter(None, [entry.note])]
            rank = 4 if index in first_errors else 2 if entry.is_error else int(_is_warning(entry.lines[0]))
            rank = max(rank, 5 * (index in matches), 3 * (index >= len(entries) - _ENDING))
            lines += shown
            # A long traceback gives up its middle first.
            ranks += (rank - min(place, len(shown) - 1 - place, 20) / 10 for place in range(len(shown)))
    folded = sum(len(entry.lines) for entry in entries if not entry.is_kept)
    notes = {
        counted(folded, "repeated line"): folded,
        "colour codes": "\x1b[" in text,
        "overwritten progress lines": "\n" in text.rstrip() and _OVERWRITTEN.search(text),
    }
    return Fitted("\n".join(lines), tuple(note for note, applies in notes.items() if applies), ranks)


def _entries(text: str) -> list[_Entry]:
    entries: list[_Entry] = []
    in_traceback = False
    for line in map(_visible, text.rstrip().split("\n" if "\n" in text.rstrip() else "\r")):
        passed = _PASSED.match(line)
        # Python ends a traceback with the one line that is not indented.
        if entries and entries[-1].is_error and not passed and (in_traceback or _CONTINUES.match(line)):
            entries[-1].lines.append(line)
        else:
            entries.append(_Entry([line], not passed and is_error(line)))
        in_traceback = line.startswith("Traceback ") or (in_traceback and line.startswith(" "))
    return entries


def _alike(entries: list[_Entry], safe: bool) -> dict[tuple[str, int], list[int]]:
    """A logger's lines are alike wherever they stand. Others might be quoted code, so only in a run."""
    groups = defaultdict(list)
    previous, run = "", 0
    for index, entry in enumerate(entries):
        first = entry.lines[0]
        if safe:
            shape = _TIME.sub("", entry.text) if _is_stamped(first) else entry.text
        elif _PASSED.match(first):
            shape = _PASSING
        else:
            # Line numbers tell two tracebacks apart.
            trouble = "!" * entry.is_error + "?" * _is_warning(first)
            detail = entry.lines[1:]
            shape = "\n".join([trouble + pattern(first), *detail[:-1], *map(pattern, detail[-1:])])
        run += shape != previous
        previous = shape
        if any(map(str.isalpha, shape)):
            anywhere = shape == _PASSING or _is_stamped(first) or (not safe and first[0].isalpha())
            groups[shape, 0 if anywhere else run].append(index)
    if not safe:
        routine = (shape for (shape, _), group in groups.items() if _is_routine(entries[group[0]]))
        wider = _with_words_as_variables(routine)
        for key in [key for key in groups if key[0] in wider]:
            members = groups.pop(key)
            groups[wider[key[0]], 0] += members
    return {key: sorted(group) for key, group in groups.items()}


def _is_routine(entry: _Entry) -> bool:
    return _is_stamped(entry.lines[0]) and not entry.is_error and not _is_warning(entry.lines[0])


def _fold(entries: list[_Entry], passing: bool, safe: bool) -> None:
    first, last = entries[0], entries[-1]
    kept = [first]
    if first.is_error and not safe:
        different = {_TIME.sub("", entry.text): entry for entry in reversed(entries)}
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
    if _TIME.sub("", last.lines[0]) != _TIME.sub("", first.lines[0]):
        ending = f"; the last: {last.lines[0].strip()}"
    else:
        ending = f" until {time[0]}" if (time := _TIME.search(last.lines[0])) else ""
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
        for word in _WORD.findall(_TIME.sub("", entry.text)):
            if word not in seen:
                seen.add(word)
                ids += [word] * bool(_ID.fullmatch(word))
        if len(ids) > _IDS_LISTED and not shown.is_error and _is_stamped(shown.lines[0]):
            return ", with other ids"
    return f", with {', '.join(ids)}" if ids else ""


# Peeking.

_LEVEL_WORDS = ("FATAL", "CRITICAL", "ERROR", "FAIL")
_ERROR_WORDS = (*_LEVEL_WORDS, "Traceback", "panic:", "error:", "=error", '"error"', "错误")
_COUNTED_WORDS = (*_ERROR_WORDS, "WARN")
_ERRORS_READ = 20
"""How many of a block's errors are read, for each word. The others are only counted."""
_MOST_PATTERNS = 20_000
_END = 4096


@dataclass
class _Pattern:
    line: int
    example: str
    count: int = 0


class LogReader(TextReader):
    """Its time span, its trouble and its patterns, in one pass with bounded memory."""

    def __post_init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._errors: dict[str, tuple[int, str]] = {}
        self._end = ""

    def note(self, block: Uncut, lines: int) -> None:
        text = block.text
        # Searching for a fixed word is dozens of times faster than any pattern.
        counts = {word: count for word in _COUNTED_WORDS if (count := text.count(word))}
        self._counts.update(counts)
        self._end = (self._end + text[-_END - REACH :])[-_END - REACH :]
        for word in _ERROR_WORDS:
            end = 0
            for _ in range(min(counts.get(word, 0), _ERRORS_READ)):
                if len(self._errors) >= _ERRORS_SHOWN or (at := text.find(word, end)) < 0:
                    break
                start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
                stop = min(end, start + _END)
                if (shape := pattern(_visible(text[start:stop]))) not in self._errors:
                    self._errors[shape] = lines - text.count("\n", at) + 1, _visible(block.part(start, stop))

    def structure(self) -> list[str]:
        ending = Uncut(self._end, self.masking).part(max(len(self._end) - _END, 0))
        first, last = _TIME.search(self.file.opening), _TIME.findall(ending)
        counts = ", ".join(f"{word} ×{count:,}" for word, count in self._counts.most_common())
        return [
            *([f"from {first[0]} to {last[-1]}"] if first and last else []),
            *([f"words: {counts}"] if counts else []),
            f"first: {preview(_visible(self.file.opening.lstrip().partition(chr(10))[0]))}",
            *(f"{number}: {preview(line)}" for number, line in sorted(self._errors.values())),
            f"last: {preview(_visible(ending.rstrip().rpartition(chr(10))[2]))}",
        ]

    def summary(self, budget: int | None) -> str:
        """Each pattern with its count and its first line: errors, then warnings, then the commonest."""
        patterns: dict[str, _Pattern] = {}
        number = uncounted = 0
        for line in self.lines(Span()):
            number, shape = line.number, pattern(line.text[:300].rstrip())
            if shape not in patterns:
                if len(patterns) >= _MOST_PATTERNS * (2 if is_error(line.text) else 1):
                    uncounted += 1
                    continue
                patterns[shape] = _Pattern(number, preview(_visible(line.part(0, _END)), 240))
            patterns[shape].count += 1
        routine = [shape for shape in patterns if not (is_error(shape) or _is_warning(shape))]
        for shape, wider in _with_words_as_variables(routine).items():
            each = patterns.pop(shape)
            patterns.setdefault(wider, _Pattern(each.line, each.example)).count += each.count
        found = sorted(
            (found for found in patterns.values() if found.example),
            key=lambda found: (not is_error(found.example), not _is_warning(found.example), -found.count),
        )
        size = f"{counted(number, 'line')} in {counted(len(found), 'pattern')}"
        size += f", and {uncounted:,} lines in others" * bool(uncounted)
        lines = (f"×{each.count:,} from line {each.line}: {each.example}" for each in found)
        return "\n".join([size, *lines])
