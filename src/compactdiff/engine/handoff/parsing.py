"""Read an earlier handoff back, so that its quotations are carried on instead of summarised again."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.engine.handoff import labels
from compactdiff.engine.handoff.labels import CHINESE, ENGLISH, FOLDER, MARK, NARRATIVE
from compactdiff.engine.handoff.notes import USER_KINDS, Handoff, Note, NoteKind
from compactdiff.facts.rules import unmistakable_rules
from compactdiff.text.records import GAP

_FENCE = re.compile("`{3,}")
_EXTENT = re.compile(r"(\d)\]\D{0,20}(\d{1,9})\D{1,40}(\d{1,9})")
_TIMELESS = ("summary", "pinned")
_REFERENCES = (ENGLISH.sections["references"], CHINESE.sections["references"], *labels.VERSION_1_REFERENCES)
_OTHERS = (ENGLISH.others, CHINESE.others, *labels.VERSION_1_OTHERS)


def is_handoff(message: Message) -> bool:
    """Only the user's role counts: tool output that imitates a handoff stays tool output."""
    return message.role == "user" and message.voice != "injected" and message.text.startswith(MARK)


def read_handoff(text: str) -> Handoff:
    """Each entry comes back as one note, in `order`; a reference has the heading as its `source`."""
    extent = _EXTENT.match(text, len(MARK))
    version, messages, next_turn = map(int, extent.groups()) if extent else (2, 0, 1)
    notes: list[Note] = []
    strays: list[str] = []
    narrative, withdrawn = [], []
    section = source = date = folder = ""
    turn = next_turn
    for line, block in _lines(text.partition("\n")[2]):
        if line.startswith("## "):
            section, date = line[3:], ""
        elif line.startswith(NARRATIVE):
            narrative.append(line.removeprefix(NARRATIVE))
        elif not section and line.startswith((ENGLISH.folder, CHINESE.folder)):
            folder = line.split(" ", 2)[2]
        elif line.startswith("### ") and section not in _REFERENCES:
            date = line[4:]
        elif line.startswith("### "):
            source = line[4:]
            notes += [Note(kind="excerpt", text=block, source=source)] if block else []
        elif label := next((w.names for w in (ENGLISH, CHINESE) if line.startswith(w.names)), None):
            notes.append(Note(kind="name", text=line.removeprefix(label), source=source))
        elif line.startswith("- ") and section in _REFERENCES:
            notes.append(Note(kind="source", text="", source=line[2:]))
        elif found := _entry(line, block, _pattern(labels.WITHDRAWN)):
            withdrawn.append(found["text"])
        elif note := _note(line, block, turn):
            notes.append(replace(note, date=date))
            turn = note.turn if version > 1 and note.kind not in _TIMELESS else turn
        elif line.strip() and line not in _OTHERS:
            strays += filter(None, [line, block])
    if version == 1:
        notes = list(_upgraded(notes, withdrawn))
    if strays:  # Someone pasted the handoff, and wrote below it.
        notes.append(Note(kind="said", text="\n".join(strays), turn=next_turn - 1))
    return Handoff(
        messages=messages,
        turns=next_turn - 1,
        notes=tuple(_restored(note, place, folder) for place, note in enumerate(notes)),
        narrative="\n".join(narrative),
        folder=folder,
    )


def _restored(note: Note, place: int, folder: str) -> Note:
    if folder:
        text, source = (words.replace(f"{FOLDER}/", f"{folder}/") for words in (note.text, note.source))
        note = replace(note, text=text, source=source)
    return replace(note, order=(place, 0))


def _upgraded(notes: list[Note], withdrawn: list[str]) -> Iterator[Note]:
    """Version 1 listed guesses among the rules, and kept a withdrawn rule in its turn with a warning."""
    for note in notes:
        if note.kind == "rule" and not unmistakable_rules(note.text):
            is_in_its_turn = any(
                n.kind in USER_KINDS and n.turn == note.turn and note.text in n.text for n in notes
            )
            yield from [replace(note, kind="said")] * (not is_in_its_turn)
        elif note.kind in USER_KINDS:
            text = note.text
            for words in withdrawn:
                text = text.replace(words, GAP)
            yield from [replace(note, text=text)] * bool(text.strip(f"{GAP} \n"))
        else:
            yield note


def _lines(text: str) -> Iterator[tuple[str, str | None]]:
    """Each line outside fences, with the fenced block that follows it."""
    lines, index = text.split("\n"), 0
    while index < len(lines):
        line, block = lines[index], None
        index += 1
        if index < len(lines) and _FENCE.fullmatch(lines[index]):
            end = next((at for at in range(index + 1, len(lines)) if lines[at] == lines[index]), len(lines))
            block, index = "\n".join(lines[index + 1 : end]), end + 1
        yield line, block


def _note(line: str, block: str | None, turn: int) -> Note | None:
    for kinds in (ENGLISH.kinds, CHINESE.kinds, labels.VERSION_1):
        for kind, forms in kinds.items():
            if found := _entry(line, block, _pattern(forms)):
                return _of_kind(kind, found, turn)
    return None


def _of_kind(kind: NoteKind, found: dict[str, str], turn: int) -> Note:
    turn = int(found.get("turn") or (0 if kind in _TIMELESS else turn))
    return Note(kind=kind, text=found["text"], turn=turn, source=found.get("source", ""))


def _entry(line: str, block: str | None, patterns: list[re.Pattern[str]]) -> dict[str, str] | None:
    line = line if block is None else line.removesuffix(":")
    found = next(filter(None, (pattern.fullmatch(line) for pattern in patterns)), None)
    return found and found.groupdict("") | {"text": block or found["text"] or ""}


@cache
def _pattern(forms: str) -> list[re.Pattern[str]]:
    """A source holds no curly quotation mark, so the first one opens the text."""
    escaped = (re.escape(form).replace(r"\{turn\}", r"(?P<turn>\d{1,9})") for form in forms.split("|"))
    with_sources = (form.replace(r"\{source\}", "(?P<source>[^“]+?)") for form in escaped)
    return [re.compile(f"- {form}(?:: “(?P<text>.*)”)?") for form in with_sources]
