"""What tools showed and wrote, by file and command: its text as it now stands, and when it was dealt with."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from compactdiff.context.text import one_line, shorten
from compactdiff.engine.cutting import is_marker
from compactdiff.engine.handoff.notes import Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.job import is_media
from compactdiff.facts.reading import asks_the_user
from compactdiff.facts.shapes import (
    bare_output,
    decoded,
    edits_of,
    hunks,
    search_hits,
    title,
    viewed_file,
    without_numbers,
    without_plumbing,
)
from compactdiff.facts.todos import is_todo_call
from compactdiff.facts.tools import Step, is_search
from compactdiff.text.records import GAP, parsed, record_lines

Way = Literal[
    "edit", "near", "write", "read", "match", "diff", "argument", "record", "result", "output", "carried"
]
SourceKind = Literal["file", "command", "search", "tool"]

TELLING_LINE = 24
"""A shorter line, such as `return nil`, says nothing of where it stands."""
_NEAR_AN_EDIT = 400  # Characters.
_MOST_PASSAGES = 60


class Sighting(NamedTuple):
    """Text that the agent saw or wrote, `age` tool calls ago."""

    text: str
    way: Way
    age: int


class Passage(NamedTuple):
    """Lines that stand together."""

    text: str
    first_line: int | None = None


@dataclass(eq=False)
class Source:
    title: str
    kind: SourceKind
    ages: list[int] = field(default_factory=list)
    """Each time that the agent itself named it."""
    sightings: list[Sighting] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    state: Literal["", "edited", "failed"] = ""
    recall_id: str | None = None

    @property
    def heading(self) -> str:
        remarks = "; ".join(filter(None, [self.state, self.recall_id and f"recall id {self.recall_id}"]))
        return f"{self.title} ({remarks})" if remarks else self.title

    def show(self, text: str, way: Way, age: int, first_line: int | None = None) -> None:
        if text.strip():
            self.sightings.append(Sighting(text, way, age))
            self.passages = [*self.passages[-_MOST_PASSAGES:], Passage(text, first_line)]

    def edit(self, old: str, new: str, age: int) -> None:
        """Make the edit in every passage, so that no line is shown as current once it is gone."""
        gone = {line.strip() for line in old.split("\n")} - {line.strip() for line in new.split("\n")}
        passages, surroundings = [], None
        for passage in self.passages:
            if old.strip() and (at := passage.text.find(old)) >= 0:
                text = passage.text.replace(old, new)
                surroundings = _lines_around(text, at, at + len(new))
                passages.append(passage._replace(text=text))
            else:
                passages += _without(passage, gone)
        self.passages = passages
        if surroundings is None:
            self.show(new, "edit", age)
        else:
            self.sightings += Sighting(new, "edit", age), Sighting(surroundings, "near", age)

    def distinct_passages(self) -> list[Passage]:
        """In the order of the file. What several reads showed stands once, in the longest."""
        if len(self.passages) < 2:
            return self.passages
        distinct: list[Passage] = []
        shown: set[str] = set()
        for passage in sorted(self.passages, key=lambda passage: -len(passage.text)):
            distinct += _without(passage, shown)
            shown.update(line.strip() for line in passage.text.split("\n"))
        return sorted(distinct, key=lambda passage: (passage.first_line is None, passage.first_line))


def _lines_around(text: str, start: int, end: int) -> str:
    """Whole lines, or half a word at the edge would pass for a name."""
    first = text.rfind("\n", 0, max(start - _NEAR_AN_EDIT, 0)) + 1
    last = text.find("\n", end + _NEAR_AN_EDIT)
    return text[first:] if last < 0 else text[first:last]


def _without(passage: Passage, unwanted: set[str]) -> list[Passage]:
    """The runs of a passage between those of its telling lines that are unwanted, scraps aside."""
    lines = passage.text.split("\n")
    bare = [line.strip() for line in lines]
    cuts = [at for at, line in enumerate(bare) if len(line) >= TELLING_LINE and line in unwanted]
    if not cuts:
        return [passage]
    return [
        Passage("\n".join(lines[start + 1 : end]), passage.first_line and passage.first_line + start + 1)
        for start, end in zip([-1, *cuts], [*cuts, len(lines)], strict=True)
        if sum(len(line) >= TELLING_LINE for line in bare[start + 1 : end]) > 1
    ]


# Sort what tools showed and wrote by the file or command that it belongs to.

_CALLS_READ = 400
_CARRIED_AGE = 12
_LONG_ARGUMENT = 120
_COMMAND_IN_A_TITLE = 40
_LONGEST_OUTPUT = 60_000
_LONGEST_SECRET = 16_000
_HEADING = re.compile(r"(.*?)(?: \((edited|failed)?(?:; )?(?:recall id (\w+))?\))?")


def gather_sources(past: Past) -> list[Source]:
    traffic, steps = _Traffic(past), past.reading.steps[-_CALLS_READ:]
    for note in past.carried("source", "excerpt", "name"):
        traffic.add_carried(note, len(steps) + _CARRIED_AGE)
    for number, step in enumerate(steps, 1):
        if step.call.name not in past.job.settings.noise.tools:
            traffic.add_step(step, len(steps) - number)
    return list(dict.fromkeys(traffic.by_title.values()))


class _Traffic:
    """Text is masked as it comes in, while a secret of several lines is still whole."""

    def __init__(self, past: Past) -> None:
        self.by_title: dict[str, Source] = {}
        self._files_by_name: dict[str, list[Source]] = {}
        self._past = past
        self._mask = past.job.mask

    def add_carried(self, note: Note, age: int) -> None:
        name, state, recall_id = _HEADING.fullmatch(note.source).groups()  # type: ignore[union-attr]
        is_file = state == "edited" or name.startswith("/") or not (" " in name or name.endswith(")"))
        source = self._source(name, "file" if is_file else "command" if name.startswith("$ ") else "tool")
        source.ages, source.state, source.recall_id = [age], state or "", recall_id  # type: ignore[assignment]
        if note.kind == "name":
            source.sightings.append(Sighting(note.text, "carried", age))
        else:
            for part in note.text.split(f"\n{GAP}\n"):
                source.show(part, "carried", age)

    def add_step(self, step: Step, age: int) -> None:
        use, arguments = step.use, decoded(step.call.arguments)
        if is_todo_call(step) or asks_the_user(step.call):
            return  # These are told elsewhere.
        if step.failed and not use.command and (use.reads or use.edits):
            return
        for path in () if step.failed else (*use.reads, *use.edits):
            file = self._source(path, "file")
            file.ages.append(age)
            if path in use.edits:
                file.state, file.recall_id = "edited", None
        result = None if step.result is None else self._past.messages[step.result]
        output = "" if result is None or is_marker(result.text) else self._start(bare_output(result.text))
        if result and not output:
            output = " ".join(f"[{item.kind}]" for item in result.attachments if is_media(item))
        if use.edits and not use.command:
            self._add_edits(use.edits[0], arguments, age)
            return
        if viewed := viewed_file(step):
            source = self._add_read(viewed, output, age)
        else:
            source = self._add_call(step, arguments, age)
            self._add_output(source, output, age)
        source.recall_id = self._past.job.recall_id(result) if result else None

    def _source(self, title: str, kind: SourceKind) -> Source:
        """Runs of a command that differ only in how much they show are one source, named by the last."""
        title = one_line(title)
        if (key := without_plumbing(title)) not in self.by_title:
            self.by_title[key] = self._file(title) if kind == "file" else Source(title, kind)
        if kind != "file":
            self.by_title[key].title = title
        return self.by_title[key]

    def _file(self, path: str) -> Source:
        """A relative path is the same file as an absolute one that ends with it."""
        namesakes = self._files_by_name.setdefault(path.rpartition("/")[2], [])
        bare = path.removeprefix("./")
        for file in namesakes:
            if f"/{file.title}".endswith(f"/{bare}") or bare.endswith(f"/{file.title.removeprefix('./')}"):
                file.title = max(file.title, path, key=len)
                return file
        namesakes.append(Source(path, "file"))
        return namesakes[-1]

    def _start(self, text: str) -> str:
        """Masked, and no more than is worth reading."""
        if len(text) <= _LONGEST_OUTPUT:
            return self._mask(text)
        if (value := parsed(text)) is not None:
            text = "\n".join(line.text for line in record_lines(value))
        start = self._mask(text[: _LONGEST_OUTPUT + _LONGEST_SECRET])[:_LONGEST_OUTPUT]
        return start.rpartition("\n")[0] or start

    def _add_read(self, path: str, output: str, age: int) -> Source:
        file = self._source(path, "file")
        text, first_line = without_numbers(output)
        if first_line == 1 and all(len(text) * 1.2 >= len(passage.text) for passage in file.passages):
            # Read again from the top: whatever it covers may have been changed by other hands.
            last_line = text.count("\n")
            file.passages = [p for p in file.passages if (p.first_line or last_line + 1) > last_line]
        file.show(text, "read", age, first_line)
        return file

    def _add_edits(self, path: str, arguments: dict[str, Any], age: int) -> None:
        for edit in edits_of(arguments):
            file = self._source(edit.path or path, "file")
            if edit.old is None:
                file.passages = []
                file.show(self._mask(edit.new), "write", age, 1)
            else:
                file.edit(self._mask(edit.old), self._mask(edit.new), age)

    def _add_call(self, step: Step, arguments: dict[str, Any], age: int) -> Source:
        kind: SourceKind = "command" if step.use.command else "tool"
        source = self._source(title(step, self._mask), "search" if is_search(step.call, step.use) else kind)
        source.ages.append(age)
        source.state = "failed" if step.failed else ""
        source.passages = []  # Only the latest run still says how things stand.
        for text in arguments.values():
            if isinstance(text, str) and len(text) > _LONG_ARGUMENT and GAP in source.title:
                source.show(self._start(text), "argument", age)
        for path in () if step.failed else step.use.edits:
            self._source(path, "file").passages = []  # What the command did to it is unknown.
        return source

    def _add_output(self, source: Source, output: str, age: int) -> None:
        changes, output = hunks(output)
        for change in changes:
            # A diff may be of any revision, so it does not pass for the file as it stands.
            where = f"{change.path} in {shorten(source.title, _COMMAND_IN_A_TITLE)}"
            self._source(where, "search").show(change.new, "diff", age)
        if source.kind == "search":
            hits, output = search_hits(output)
            for hit in hits:
                self._source(hit.path, "file").show(hit.text, "match", age, hit.first_line)
        text, first_line = without_numbers(output)
        if source.kind == "tool":
            source.show(text, "record" if text.startswith(("{", "[{")) else "result", age)
        else:
            source.show(text, "match" if first_line else "output", age)
