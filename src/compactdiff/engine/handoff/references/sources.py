"""What is known of each file and command: its text as it now stands, and when the agent dealt with it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from compactdiff.context.text import one_line
from compactdiff.facts.tools.shapes import without_plumbing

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


class Sources:
    def __init__(self) -> None:
        self._by_title: dict[str, Source] = {}
        self._files_by_name: dict[str, list[Source]] = {}

    def get(self, title: str, kind: SourceKind) -> Source:
        """Runs of a command that differ only in how much they show are one source, named by the last."""
        title = one_line(title)
        if (key := without_plumbing(title)) not in self._by_title:
            self._by_title[key] = self._file(title) if kind == "file" else Source(title, kind)
        if kind != "file":
            self._by_title[key].title = title
        return self._by_title[key]

    def all(self) -> list[Source]:
        return list(dict.fromkeys(self._by_title.values()))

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


def _lines_around(text: str, start: int, end: int) -> str:
    """Whole lines, or half a word at the edge would pass for a name."""
    first = text.rfind("\n", 0, max(start - _NEAR_AN_EDIT, 0)) + 1
    last = text.find("\n", end + _NEAR_AN_EDIT)
    return text[first:] if last < 0 else text[first:last]


def _without(passage: Passage, unwanted: set[str]) -> list[Passage]:
    """The runs of a passage between those of its telling lines that are unwanted, scraps aside."""
    lines = passage.text.split("\n")
    cuts = [
        at for at, line in enumerate(lines) if len(bare := line.strip()) >= TELLING_LINE and bare in unwanted
    ]
    if not cuts:
        return [passage]
    return [
        Passage("\n".join(lines[start + 1 : end]), passage.first_line and passage.first_line + start + 1)
        for start, end in zip([-1, *cuts], [*cuts, len(lines)], strict=True)
        if sum(len(line.strip()) >= TELLING_LINE for line in lines[start + 1 : end]) > 1
    ]
