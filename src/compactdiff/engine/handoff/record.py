"""The record: a conversation told within a budget, less whatever a given summary already says."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.context.text import well_formed
from compactdiff.engine.handoff.constraints import guidance_notes, protected_notes, rule_notes, system_notes
from compactdiff.engine.handoff.labels import OPENING, labels
from compactdiff.engine.handoff.notes import USER_KINDS, Handoff, Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.references import reference_notes
from compactdiff.engine.handoff.selection import Coverage, Selection
from compactdiff.engine.handoff.state import state_notes
from compactdiff.engine.handoff.story import Story
from compactdiff.engine.handoff.writing import with_folder, write_handoff
from compactdiff.engine.job import Job
from compactdiff.text.terms import terms

Weigh = Callable[[Note], float]

_TERSE_BELOW = 250
_FAVOURED = 4
"""A note that weighs this much, as one in focus does, comes straight after the constraints."""
_IN_FOCUS = 20
_CALLED = {
    "rule": "rules constraints 规则 约束",
    "choice": "decisions 决定",
    "error": "errors failures 错误 报错",
    "todo": "todos tasks steps 待办 任务 下一步",
    "doing": "todos tasks steps 待办 任务 下一步",
    "question": "questions 问题",
}
_WORTH_TELLING = 0.06
"""Gain per token. Below it the story is small talk and repetition, and references are worth more."""
_ESSENTIAL = 0.45
"""The value from which a part of the state, or a line of guidance, comes before the story."""
_A_SHORT_STATE = 280


def record(
    past: Past,
    room: int,
    weigh: Weigh,
    narrative: str = "",
    named: Sequence[Note] = (),
    ended: Sequence[str] = (),
) -> Message | None:
    """A handoff of at most `room` tokens, unless what is protected alone takes more.

    `narrative` is what a model wrote; `named` and `ended` are the statements it found in force, and over.
    """
    protected = protected_notes(past)
    rules = [note for note in rule_notes(past) if note.text not in ended]
    held = "\0".join(note.text for note in (*protected, *rules))
    rules += (note for note in named if note.text not in held or note.source)
    story = Story(past, room, [*protected, *rules], bool(narrative))
    writer = Writer(past, room, weigh, narrative)
    selection, room = writer.selection, writer.selection.left
    state = state_notes(past)
    guidance = [line for file in state if file.kind in ("filed", "skill") for line in guidance_notes(file)]
    state = [note for note in state if note.kind not in ("filed", "skill")]
    told = Coverage(story.worth, base=0.1, fade=0.75, outcome=0 if story.is_chat else 1.5)
    for line in narrative.split("\n"):
        told.tell(Note(kind="summary", text=line, covers=frozenset(terms(line))))

    selection.take(note for note in protected if note.kind == "protected")
    required = len(selection.chosen)
    selection.take_by_value(protected, 0.6 * room)
    selection.take_by_value([*system_notes(past), *rules], max(0.45 * room, 300))
    favoured = [note for note in story.notes if selection.weight(note) >= _FAVOURED]
    selection.take_by_value([note for note in state if selection.weight(note) >= _FAVOURED], 0.3 * room)
    selection.take_by_gain(favoured, 0.6 * room, told)
    opening = [note for note in story.opening if note.value and selection.weight(note)]
    if selection.price(opening) <= min(0.5 * room, 0.8 * selection.left):
        selection.take(opening, told)
    selection.take_by_value(
        [note for note in state if note.value >= _ESSENTIAL], max(0.1 * room, min(0.6 * room, _A_SHORT_STATE))
    )
    selection.take_by_value(
        [n for n in guidance if n.value >= _ESSENTIAL], max(0.08 * room, min(0.3 * room, 150))
    )
    for _ in range(2):
        selection.take_by_gain(story.notes, selection.left, told, _WORTH_TELLING)
        writer.measure()
    selection.take_in_order(opening, selection.left * 2 / 3)
    selection.take_by_value(
        [*rules, *(note for note in state if note.value >= _ESSENTIAL / 3)], selection.left / 3
    )
    selection.take_by_gain([n for n in story.notes if n.kind in USER_KINDS], selection.left / 3, told)
    if selection.left > 20:
        references, worth = reference_notes(past, writer.text())
        shown = Coverage(worth)
        selection.take_by_gain(references, selection.left, shown)
        writer.measure()
        selection.take_by_gain(references, selection.left, shown)
    selection.take_by_value([*protected, *rules, *state, *guidance], selection.left)
    selection.take_by_gain(story.notes, selection.left, told)
    return writer.message(required)


def ranking(job: Job) -> Weigh:
    """What the user's weights and focus make of a note."""
    weights, focus = job.settings.compact.weights, set(terms(job.focus or ""))
    # A focus such as "the open TODOs" names a sort of note, not words that stand in one.
    kinds = {kind for kind, names in _CALLED.items() if focus and focus.intersection(terms(names))}

    def rank(note: Note) -> float:
        is_named = focus and 2 * len(focus.intersection(terms(f"{note.source} {note.text}"))) >= len(focus)
        return weights.get(note.content_type, 1) * (_IN_FOCUS if is_named or note.kind in kinds else 1)

    return rank


class Writer:
    """A selection, and the text that it makes."""

    def __init__(self, past: Past, room: int, weigh: Weigh, narrative: str = "") -> None:
        job = self._job = past.job
        self._room, self._empty = room, replace(past.extent, narrative=narrative)
        self._opening = opening_line(job, self._empty, is_terse=room < _TERSE_BELOW)
        brief = partial(with_folder, folder=self._empty.folder)
        self.selection = Selection(room, lambda text: job.meter.text(brief(text)), weigh)
        self.measure()

    def text(self, notes: Sequence[Note] | None = None) -> str:
        handoff = replace(self._empty, notes=tuple(self.selection.chosen if notes is None else notes))
        return well_formed(write_handoff(handoff, labels(self._job.is_chinese), self._opening))

    def measure(self) -> None:
        """Labels are only estimated while choosing."""
        self.selection.left = -self._excess(self.text())

    def message(self, required: int) -> Message | None:
        """Made to fit exactly, but for the first `required` notes. None if not even the opening line fits."""
        chosen = self.selection.chosen
        while (excess := self._excess(text := self.text(chosen))) > 0 and len(chosen) > required:
            gone: set[Note] = set()
            while len(chosen) > required and excess > 0:
                gone.add(note := chosen.pop())
                excess -= self._job.meter.text(note.text) + 2
            while orphans := {note for note in chosen if not gone.isdisjoint(note.needs)}:
                chosen, gone = [note for note in chosen if note not in orphans], orphans
        return Message("user", text, voice="summary") if chosen or excess <= 0 else None

    def _excess(self, text: str) -> int:
        return self._job.meter.message(Message("user", text)) - self._room


def opening_line(job: Job, handoff: Handoff, *, is_terse: bool) -> str:
    """`is_terse` leaves out the advice to the model, for a budget that has no room for it."""
    words = labels(job.is_chinese)
    advice = [] if is_terse else [words.advice, words.recall] if job.is_recallable else [words.advice]
    return " ".join(
        [OPENING, words.extent.format(messages=handoff.messages, turn=handoff.turns + 1), *advice]
    )
