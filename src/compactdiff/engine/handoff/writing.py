"""Write a handoff as text."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise

from compactdiff.context.text import fenced, one_line
from compactdiff.engine.handoff.labels import FOLDER, NARRATIVE, Labels
from compactdiff.engine.handoff.notes import (
    FILE_LISTS,
    SECTIONS,
    USER_KINDS,
    Handoff,
    Note,
    NoteKind,
    Section,
)
from compactdiff.text.records import GAP

_EXACT: frozenset[NoteKind] = USER_KINDS | {*SECTIONS["constraints"], "standing", "excerpt"}
_ALWAYS_FENCED: tuple[NoteKind, ...] = ("summary", "injected", "protected", "preferred", "filed", "skill")
_SECTION_OF = {kind: section for section, kinds in SECTIONS.items() for kind in kinds}
_PLAIN_QUOTES = str.maketrans("“”", '""')


def write_handoff(handoff: Handoff, words: Labels, opening: str) -> str:
    taken = any(FOLDER in note.text or FOLDER in note.source for note in handoff.notes)
    brief = partial(with_folder, folder="" if taken else handoff.folder)
    blocks = []
    by_section: dict[Section, list[Note]] = {section: [] for section in SECTIONS}
    for note in handoff.notes:
        by_section[_section(note, handoff)].append(note)
    for section, kinds in SECTIONS.items():
        if section == "story" and handoff.narrative:
            lines = handoff.narrative.splitlines()
            blocks.append("\n".join(NARRATIVE + line for line in lines if line.strip()))
        notes = by_section[section]
        entries = (
            _references(notes, words, brief) if "name" in kinds else _entries(notes, kinds, words, brief)
        )
        if lines := list(entries):
            blocks.append("\n".join([f"## {words.sections[section]}", *lines]))
    if handoff.narrative:
        opening += f" {words.narrated}"
    if not taken and any(
        brief(note.source) != note.source or _text(note, brief) != note.text for note in handoff.notes
    ):
        opening += f"\n{words.folder}{handoff.folder}"
    return "\n\n".join([opening, *blocks])


def with_folder(text: str, folder: str) -> str:
    return text.replace(f"{folder}/", f"{FOLDER}/") if folder else text


def _text(note: Note, brief: Callable[[str], str]) -> str:
    return note.text if note.kind in _EXACT else brief(note.text)


def _section(note: Note, handoff: Handoff) -> Section:
    section = _SECTION_OF[note.kind]
    return "progress" if section == "story" and note.turn > handoff.turns else section


def _entries(
    notes: Sequence[Note], kinds: Sequence[NoteKind], words: Labels, brief: Callable[[str], str]
) -> Iterator[str]:
    def entry(note: Note) -> tuple[int, int, int]:
        """The story is told in order, and ahead of the lists, which go by kind."""
        if note.kind in SECTIONS["story"]:
            return -1, 0, note.order[0]
        return kinds.index(note.kind), *((0, 0) if note.kind in FILE_LISTS else (note.turn, note.order[0]))

    groups = [
        list(group) for _, group in groupby(sorted(notes, key=lambda n: (entry(n), n.order)), key=entry)
    ]
    replied = {group[0].turn for group in groups if group[0].kind == "answer"}
    turn, date = None, ""
    for pieces in groups:
        first = pieces[0]
        if first.date and first.date != date:
            yield f"### {(date := first.date)}"
        kind = "said" if first.kind == "answered" and first.turn in replied else first.kind
        source = ", ".join(note.source for note in pieces) if kind in FILE_LISTS else first.source
        forms = [form for form in words.kinds[kind].split("|") if ("{source}" in form) == bool(source)]
        form = forms[0] if first.turn == turn else forms[-1]
        label = form.format(
            turn=first.turn,
            source=one_line(source if kind == "in hand" else brief(source)).translate(_PLAIN_QUOTES),
        )
        turn = first.turn if "{turn}" in forms[-1] else turn
        text = _with_gaps(pieces, brief) if any(note.text for note in pieces) else ""
        if not text:
            yield f"- {label}"
        elif text.splitlines() != [text] or (kind in _ALWAYS_FENCED and (source or kind == "summary")):
            yield f"- {label}:\n{fenced(text)}"
        else:
            yield f"- {label}: “{text}”"


def _references(notes: Sequence[Note], words: Labels, brief: Callable[[str], str]) -> Iterator[str]:
    by_source: dict[str, list[Note]] = {}
    for note in sorted(notes, key=lambda note: note.order):
        by_source.setdefault(one_line(brief(note.source)), []).append(note)
    others = []
    for source, group in by_source.items():
        excerpts = [note for note in group if note.kind == "excerpt"]
        names = sorted((brief(note.text) for note in group if note.kind == "name"), key=str.casefold)
        if not excerpts and not names:
            others.append(f"- {source}")
            continue
        yield f"### {source}"
        if excerpts:
            yield fenced(_rejoined(excerpts, brief))
        if names:
            yield words.names + " ".join(names)
    if others:
        yield from (words.others, *others)


def _with_gaps(pieces: Sequence[Note], brief: Callable[[str], str]) -> str:
    text = _rejoined(pieces, brief).removeprefix(f" {GAP}").removeprefix(" " * (not pieces[0].text))
    if pieces[0].order[1] and not text.startswith(GAP):
        text = f"{GAP} {text}"
    return f"{text} {GAP}" if pieces[-1].is_cut_short and not text.endswith(GAP) else text


def _rejoined(pieces: Sequence[Note], brief: Callable[[str], str]) -> str:
    """Each piece ends with the space that followed it, so neighbours join up as they stood."""
    parts = []
    for piece, following in pairwise(pieces):
        text = _text(piece, brief)
        bare = text.rstrip()
        if following.order == (piece.order[0], piece.order[1] + 1):
            parts.append(text)
        else:
            space = "\n" if "\n" in text[len(bare) :] else " "
            is_marked = bare.endswith(GAP) or following.text.startswith(GAP)
            lead = space if piece.kind == "excerpt" else " "
            parts.append(bare + ("" if is_marked else lead + GAP) + space)
    last = _text(pieces[-1], brief)
    return "".join(parts) + (last if pieces[-1].kind == "protected" else last.rstrip())
