"""Notes from tool traffic: the files and commands in hand, excerpts of them, and the names in them.

An agent goes on with what it touched last and most. So a line or a name is worth the more, the more
recently, the more often and the more deliberately the agent dealt with it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.engine.handoff.format import with_folder
from compactdiff.engine.handoff.notes import Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.sources import TELLING_LINE, Sighting, Source, SourceKind, Way, gather_sources
from compactdiff.facts.content_types import content_type
from compactdiff.facts.declared import is_noise
from compactdiff.text.names import names_in
from compactdiff.text.records import parsed, record_lines

_WAYS: dict[Way, float] = {
    "edit": 3,
    "near": 0.4,
    "write": 1,
    "argument": 1.5,
    "read": 0.4,
    "carried": 0.5,
    "record": 2,
    "diff": 0.3,
    "match": 0.25,
    "result": 0.15,
    "output": 0.1,
}
_OUTPUT: tuple[Way, ...] = ("record", "result", "output")
_KINDS: dict[SourceKind, float] = {"file": 32, "command": 7, "tool": 5, "search": 0}
"""What it is worth to know only that the agent touched it."""
_HALF_LIFE = 80  # Tool calls.
_A_GLANCE = 20
"""The more lines a text has beyond this, the less any one of them was the point."""
_A_LINE = 80
_EDITED = 1.5
_NAME, _PATH = 0.8, 2
"""Beside a line. A path is where the agent may go next."""
_SATURATION = 0.5
_DEFINED = 3
_SPOKEN_OF = 1.0
_ON_TOPIC = 3
_MESSAGES_HEARD = 600
_LONGEST_LOOKUP = 400
_MOST_NAMES = 80
_MOST_ALIKE = 2
_MOST_BARE_IDS = 4
_DIGITS = re.compile(r"\d+")
_BARE_ID = re.compile(r"[\da-f-]+")
_KEY = re.compile(r'"[A-Za-z_]{1,40}\d?":')
"""The keys of a record are the same in every record; only the values need remembering."""
_PLACES = 1 << 20


def reference_notes(past: Past, told: str) -> tuple[list[Note], dict[str, float]]:
    """The notes, and the worth of each name and line that neither `told` nor a kept message has."""
    sources = gather_sources(past)
    sources.sort(key=lambda source: (source.state != "edited", source.kind != "file", -_heat(source)))
    worth, homes = _appraise(sources, _spoken_names(past))
    kept = "\n".join([told, *(message.full_text for message in past.plan.kept)])
    for key in [*names_in(kept), *map(str.strip, kept.replace("\\n", "\n").split("\n"))]:
        worth.pop(key, None)
    notes: list[Note] = []
    alike: Counter[str] = Counter()
    for number, source in enumerate(sources):
        # Of calls that differ only in a number, a few show the pattern.
        shape = source.title if source.kind == "file" else _DIGITS.sub("", source.title)
        alike[shape] += 1
        title = Note(
            kind="source",
            text="",
            source=source.heading,
            order=(number * _PLACES, 0),
            covers=frozenset([f"\0{source.title}", *names_in(source.title)]),
        )
        if alike[shape] <= _MOST_ALIKE and with_folder(source.title, past.extent.folder) not in told:
            worth[f"\0{source.title}"] = _heat(source) * _KINDS[source.kind]
        names = sorted((name for name in homes[source] if name in worth), key=lambda name: -worth[name])
        notes += title, *_excerpt_notes(source, title), *_name_notes(names, title)
    noise = past.job.settings.noise
    return [n for n in notes if not is_noise(n.text, noise)] if noise.patterns else notes, worth


def _recency(age: int) -> float:
    return 1 / (1 + age / _HALF_LIFE)


def _heat(source: Source) -> float:
    """How much the agent has been at it lately."""
    return sum(map(_recency, source.ages)) * (_EDITED if source.state == "edited" else 1)


def _attention(source: Source, sighting: Sighting) -> float:
    lines = max(sighting.text.count("\n") + 1, len(sighting.text) / _A_LINE)
    focus: float = min(1, _A_GLANCE / lines) ** 0.5
    return _WAYS[sighting.way] * _recency(sighting.age) * focus * (_EDITED if source.state == "edited" else 1)


def _appraise(
    sources: list[Source], spoken: dict[str, float]
) -> tuple[dict[str, float], dict[Source, list[str]]]:
    """The worth of each line and name, and the source under which each name stands: its definition's."""
    worth: dict[str, float] = defaultdict(float)
    names = defaultdict(float, spoken)
    claims: dict[str, tuple[bool, float, Source]] = {}
    for source in sources:
        heat = _heat(source)
        for sighting in source.sightings:
            attention = _attention(source, sighting)
            defined, lines = _lines_by_topic(sighting.text, spoken)
            for line, topic in lines.items():
                # Lines go out of use sooner than names do.
                worth[line] += attention * (1 + _ON_TOPIC * topic) * _recency(sighting.age)
            for name in names_in(_KEY.sub(" ", sighting.text) if sighting.way in _OUTPUT else sighting.text):
                names[name] += attention * (_DEFINED if name in defined else 1)
                claim = (name in defined and source.kind == "file", attention + heat)
                if name not in claims or claim > claims[name][:2]:
                    claims[name] = (*claim, source)
    # A name that keeps coming up is needed more surely, but it can only be needed once.
    for name, attention in names.items():
        worth[name] = (_PATH if "/" in name else _NAME) * attention**_SATURATION
    homes = defaultdict(list)
    for name, (_, _, source) in claims.items():
        homes[source].append(name)
    return worth, homes


def _lines_by_topic(text: str, spoken: dict[str, float]) -> tuple[set[str], dict[str, float]]:
    """The names that a text defines, and for each telling line how much its definition was spoken of."""
    lines: dict[str, float] = {}
    defined, topic = set(), 0.0
    if parsed(text) is not None:
        return set(), {part.text.strip(): topic for part in _excerpts(text)}
    for line in text.split("\n"):
        if found := _DEFINITION.match(line):
            defined.add(found[1])
            topic = min(spoken.get(found[1], 0), 1)
        if len(line) > _LONGEST_LINE:
            lines.update((part.text.strip(), topic) for part in _excerpts(line))
        elif len(bare := line.strip()) >= TELLING_LINE:
            lines[bare] = topic
    return defined, lines


def _told(text: str) -> frozenset[str]:
    """The names and the telling lines."""
    lines = (line for line in map(str.strip, text.split("\n")) if len(line) >= TELLING_LINE)
    return frozenset([*names_in(text), *lines])


def _spoken_names(past: Past) -> dict[str, float]:
    """What the user or the agent names in words, or looks up, is what the work is about."""
    spoken: dict[str, float] = defaultdict(float)
    age = 0
    for message in reversed(past.messages[-_MESSAGES_HEARD:]):
        if message.role != "tool":
            lookups = (call.arguments for call in message.calls if len(call.arguments) < _LONGEST_LOOKUP)
            for name in names_in(" ".join([message.text[:8000], *lookups])):
                spoken[name] += _SPOKEN_OF * _recency(age)
            age += len(message.calls)
    return spoken


def _excerpt_notes(source: Source, title: Note) -> Iterator[Note]:
    for entry, passage in enumerate(source.distinct_passages(), title.order[0] + 1):
        detected = content_type(Message("tool", passage.text))
        is_code = source.kind == "file" and detected == "tool output"
        blank = replace(title, kind="excerpt", needs=(title,), content_type="code" if is_code else detected)
        parts = _excerpts(passage.text)
        notes = [
            replace(blank, text=text, order=(entry, place), covers=_told(text))
            for place, (text, _) in enumerate(parts)
        ]
        for note, part in zip(notes, parts, strict=True):
            if not part.is_lead_in:
                yield note if part.under is None else replace(note, needs=(notes[part.under],))


def _name_notes(names: list[str], title: Note) -> Iterator[Note]:
    """The best come first. A row of hashes or numbers says nothing, so beyond a few they need an excerpt."""
    surplus = set(list(filter(_BARE_ID.fullmatch, names))[_MOST_BARE_IDS:])
    for name in [name for name in names if name not in surplus][:_MOST_NAMES]:
        yield replace(title, kind="name", text=name, covers=frozenset([name]), needs=(title,))


# Cut a file or an output into excerpts that make sense alone.

_DEFINITION = re.compile(
    r"[ \t]{0,16}(?:(?:export|default|pub|public|private|protected|static|async|abstract) ){0,4}"
    r"(?:func|def|class|function|fn|type|interface|struct|impl|enum|trait) (?:\([^)\n]{0,80}\) )?(\w+)"
)
_OPENS_A_BLOCK = re.compile(r"(?:import|const|var) \($|(?:export )?const \w.{0,200}[{(\[]$|#{2,4} \w")
_SENTENCES = re.compile(r".{1,300}$|.{1,300}(?:\. |。|\\n)|.{1,300}\s|.{1,300}")
_BRACKET = re.compile(r"[{}]|</|\), ")
_FIELD = re.compile(r"""^[ \t]*["']?[\w -]{1,40}["']?: \S""", re.MULTILINE)
_CLOSERS = ("}", ")", "]", "end", "else", "elif", "except")
_COMMENTS = ("//", "#", "*", "/*", "@")
_ENOUGH_LINES = 4
_MOST_LINES = 10
_LONGEST_LINE = 400


class Excerpt(NamedTuple):
    """Each ends with the space that followed it.

    `under` is the place of its signature, or of the start of its line.
    """

    text: str
    under: int | None = None

    @property
    def is_lead_in(self) -> bool:
        """It says nothing alone, as `import (` does; a signature has parameters to tell."""
        line = self.text.strip()
        opens_a_block = line.endswith(("{", "(", "[")) and ")" not in line
        return "\n" not in line and (opens_a_block or line.startswith("##"))


def _excerpts(text: str) -> list[Excerpt]:
    """Signatures, and whole statements or paragraphs of a few lines. Of data, whole records."""
    if (value := parsed(text)) is not None:
        return [Excerpt(line.text + "\n", line.under) for line in record_lines(value)]
    found: list[Excerpt] = []
    lines: list[str] = []
    signature: tuple[int, int] | None = None

    def close(under: int | None = None) -> None:
        if lines:
            if signature and _indent(lines[0]) > signature[1]:
                under = signature[0]
            elif under is None and found and _continues_a_record(lines[0], found[-1].text):
                under = len(found) - 1
            found.append(Excerpt("".join(lines), under))
            lines.clear()

    for line in _whole_statements(text.split("\n")):
        if _DEFINITION.match(line) or _OPENS_A_BLOCK.match(line):
            is_documented = bool(lines) and lines[-1].lstrip().startswith(_COMMENTS)
            close(len(found) + 1 if is_documented else None)
            signature = (len(found), -1 if line.startswith("#") else _indent(line))
            found.append(Excerpt(line[:_LONGEST_LINE] + "\n"))
        elif len(line) > _LONGEST_LINE:
            close()
            found += _of_a_long_line(line, len(found))
        elif not lines and found and not line.strip():
            found[-1] = found[-1]._replace(text=found[-1].text + "\n")
        else:
            if lines and _starts_afresh(line, lines):
                close()
            lines.append(line + "\n")
    close()
    return found


def _of_a_long_line(line: str, place: int) -> list[Excerpt]:
    if (value := parsed(line)) is not None:
        return [Excerpt(text + "\n", None if at is None else place + at) for text, at in record_lines(value)]
    *parts, last = _SENTENCES.findall(line)
    # Data that cannot be parsed is only ever kept from its start, or a cut could join two of its records.
    is_data = len(_BRACKET.findall(line)) > len(parts)
    places = (None, *(range(place, place + len(parts)) if is_data else [place] * len(parts)))
    return [Excerpt(*pair) for pair in zip([*parts, last + "\n"], places, strict=True)]


def _continues_a_record(line: str, before: str) -> bool:
    """Whether a field follows a field, so that only the lines above say whose it is."""
    return bool(_FIELD.match(line)) and not before.endswith("\n\n") and bool(_FIELD.search(before))


def _whole_statements(lines: list[str]) -> list[str]:
    """Without the loose ends where a window onto a file cut through a block."""
    start, end = 0, len(lines)
    while start < end and not lines[start].strip(" \t})];,"):
        start += 1
    while start < end and lines[end - 1].rstrip()[-1:] in "{(" and not _DEFINITION.match(lines[end - 1]):
        end -= 1
    return lines[start:end]


def _starts_afresh(line: str, lines: list[str]) -> bool:
    bare, previous = line.strip(), lines[-1].strip()
    if not bare or (bare.startswith(_CLOSERS) and len(lines) < 2 * _MOST_LINES):
        return False
    if not previous or len(lines) >= _MOST_LINES:
        return True
    is_continued = previous.startswith(_COMMENTS) or _indent(line) > _indent(lines[0])
    return len(lines) >= _ENOUGH_LINES and not is_continued


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
