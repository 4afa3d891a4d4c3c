"""Notes on how the work stands: the reading's, and the earlier handoff's that nothing has overtaken."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from msgspec.structs import replace

from compactdiff.engine.handoff.notes import FILE_LISTS, SECTIONS, USER_KINDS, Note, NoteKind
from compactdiff.engine.handoff.past import Past
from compactdiff.facts.answers import closing_question, is_passed_over
from compactdiff.facts.declared import is_noise
from compactdiff.facts.state import LEADS_TO, checks_in, has_ended, overtakes
from compactdiff.facts.todos import called_off, is_todo_call
from compactdiff.facts.work import find_files

_TODOS: tuple[NoteKind, ...] = ("doing", "todo", "finished")
_WEIGHTS: dict[NoteKind, float] = {
    "doing": 1,
    "filed": 1,
    "todo": 0.9,
    "finished": 0.3,
    "job": 0.9,
    "branch": 0.9,
    "write": 0.7,
}
_LASTING: tuple[NoteKind, ...] = ("doing", "todo", "branch", "filed")
_TODO_LASTS = 12
"""Turns. A carried to-do cannot be ticked off by an id that only a dropped call knew."""
_QUESTION_LASTS = 40
_SHAPE = re.compile(r"\$ \S+ \S*|")
_ALIKE = 0.6
_IN_HAND = 3


def state_notes(past: Past) -> list[Note]:
    reading = past.reading
    found = [
        Note(
            kind=item.kind,
            text=item.text,
            source=item.source,
            turn=reading.turns[item.message],
            value=max(item.weight, _WEIGHTS[item.kind]) if item.kind in _TODOS else item.weight,
            order=(item.message, 0),
        )
        for item in reading.state
    ]
    notes = [*_carried(past, found), *(note for note in found if past.is_dropped(note.order[0]))]
    notes += *_questions(past), *_edited(past), *_in_hand(past)
    notes = [n for n in notes if not is_noise(f"{n.source} {n.text}", past.job.settings.noise)]
    return [piece for note in _ranked(notes, past) for piece in _pieces(note)]


def _pieces(note: Note) -> list[Note]:
    """That a call was made comes first, then its outcome, and then the rest of its arguments."""
    if note.kind != "write":
        return [note]
    arguments, arrow, outcome = (
        note.text.rpartition(LEADS_TO) if not note.source.startswith("$") else ("", "", note.text)
    )
    made = replace(note, text="", is_cut_short=False)
    parts = ((arguments, 0.55), (arrow + outcome, 0.7))
    return [
        made,
        *(
            replace(note, text=text, value=note.value * share, order=(note.order[0], place), needs=(made,))
            for place, (text, share) in enumerate(filter(itemgetter(0), parts), 1)
        ),
    ]


def _ranked(notes: Sequence[Note], past: Past) -> Iterator[Note]:
    """Of many alike, the latest come first. A call of the user's own tools is never like another."""
    alike: Counter[tuple[str, str]] = Counter()
    for number, note in reversed(list(enumerate(notes))):
        shape = note.kind, _SHAPE.match(note.source)[0] if note.kind == "write" else ""  # type: ignore[index]
        is_single = note.kind in _LASTING or shape == ("write", "")
        factor = (
            1
            if is_single or note.kind == "job"
            else (0.95 if note.kind in FILE_LISTS else _ALIKE) ** alike[shape]
        )
        alike[shape] += 1
        age = 1 if is_single else past.freshness(note.turn) ** (1 if note.kind == "job" else 0.5)
        yield replace(note, value=note.value * factor * age * (1 + number / 1e4), order=(number, 0))


def _carried(past: Past, found: Sequence[Note]) -> Iterator[Note]:
    reading = past.reading
    kinds, sources = {note.kind for note in found}, {note.source for note in found if note.kind != "write"}
    rerun = [check for source in sources for check in checks_in(source.removeprefix("$ "))]
    was_edited = any(step.use.edits for step in reading.steps)
    todos = _still_open(past) if not any(map(is_todo_call, reading.steps)) else []
    for note in past.carried(*SECTIONS["progress"], *SECTIONS["state"], *SECTIONS["next"], "filed"):
        if note.kind in _TODOS:
            stands = note.text in todos or (note.kind == "finished" and bool(todos))
        elif note.kind == "job":
            stands = not has_ended(note.source, past.messages, reading.steps)
        elif note.kind in ("branch", "skill"):
            stands = note.kind not in kinds
        elif note.kind in ("error", "check"):
            checks = checks_in(note.source.removeprefix("$ "))
            stands = not overtakes(rerun, checks, was_edited=was_edited) if checks else not reading.steps
        else:
            stands = note.kind not in (*FILE_LISTS, "question") and not (
                note.source and note.source in sources
            )
        if stands:
            yield replace(note, value=_WEIGHTS.get(note.kind, 0.5))


def _still_open(past: Past) -> list[str]:
    notes = [n for n in past.carried("doing", "todo") if past.reading.last_turn - n.turn <= _TODO_LASTS]
    items, turn = [note.text for note in notes], min((note.turn for note in notes), default=0)
    request = next((note.text for note in past.carried(*USER_KINDS) if note.turn == turn), "")
    for said in past.reading.said if items else ():
        if said.speech == "said" and said.turn == turn:
            request = said.text
        elif said.speech == "said" and said.turn > turn:
            ended = called_off(items, request, said.text, is_next=said.turn == turn + 1)
            items = [item for item in items if item not in ended]
    return items


def _questions(past: Past) -> list[Note]:
    """The latest request for leave or for a choice that the user passed over."""
    said = [each for each in past.reading.said if past.reading.last_turn - each.turn <= _QUESTION_LASTS]
    asked = [(note.turn, note.text) for note in past.carried("question")]
    asked += (
        (s.turn, closing_question(s.text))
        for s in said
        if s.speech == "answer" and past.is_dropped(s.message)
    )
    for turn, question in reversed(asked):
        later = [each.text for each in said if each.speech == "said" and each.turn > turn]
        if later and past.reading.last_turn - turn <= _QUESTION_LASTS and is_passed_over(question, later):
            return [Note(kind="question", text=past.job.mask(question), turn=turn, value=0.6)]
    return []


def _edited(past: Past) -> Iterator[Note]:
    files = [
        fact
        for fact in find_files(past.reading.steps)
        if fact.action == "edited" and ".git/" not in fact.text
    ]
    files.sort(key=lambda fact: max((fact.message, *fact.repeats)))
    carried = [path for note in past.carried("edited") for path in note.source.split(", ") if path != "…"]
    values = dict.fromkeys(carried, 0.7)
    for fact in files:
        path = past.job.mask(fact.text)
        values.pop(path, None)
        values[path] = fact.weight
    for path, value in values.items():
        yield Note(kind="edited", text="", source=path, turn=past.reading.last_turn, value=value)


def _in_hand(past: Past) -> Iterator[Note]:
    """The next call is likely to name one of these, and a tool knows nothing of the folder's short name."""
    heat: dict[str, float] = defaultdict(float)
    for age, step in enumerate(reversed(past.reading.steps)):
        for path in () if step.failed else (*step.use.reads, *step.use.edits):
            heat[path] += 1 / (1 + age / 10)
    folder, kept = past.extent.folder, "\n".join(message.full_text for message in past.plan.kept)
    for path in reversed(sorted(heat, key=heat.__getitem__, reverse=True)[:_IN_HAND]):
        if folder and path.startswith(f"{folder}/") and path not in kept:
            yield Note(
                kind="in hand", text="", source=past.job.mask(path), turn=past.reading.last_turn, value=0.3
            )
