"""The record: a conversation told within a budget, less whatever a given summary already says."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import NamedTuple, Self

from msgspec.structs import replace

from compactdiff.audit.dismissals import Line, id_of
from compactdiff.context.message import Message
from compactdiff.context.text import well_formed
from compactdiff.engine.handoff.format import OPENING, labels, with_folder, write_handoff
from compactdiff.engine.handoff.notes import FILE_LISTS, SECTIONS, USER_KINDS, Handoff, Note
from compactdiff.engine.handoff.past import (
    Past,
    guidance_notes,
    protected_notes,
    rule_notes,
    state_notes,
    system_notes,
    undecorated,
)
from compactdiff.engine.handoff.references import reference_notes
from compactdiff.engine.handoff.selection import Coverage, Selection
from compactdiff.engine.handoff.story import Story
from compactdiff.engine.job import Job
from compactdiff.text.records import GAP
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
_A_SHORT_STATE, _A_FEW_RULES, _A_REFERENCE = 200, 300, 20  # Tokens.
_GUIDANCE = ("filed", "skill")
_DECLARED = ("pinned", "protected", "preferred")
_USERS = (*USER_KINDS, "rule", "standing")


class Narration(NamedTuple):
    """What a model made of the conversation."""

    text: str = ""
    named: Sequence[Note] = ()
    """The statements that it found in force, in the originals' words."""
    ended: Sequence[str] = ()
    """The earlier statements that it found to have ended."""


class Record:
    """Of at most `room` tokens, unless what is protected alone takes more.

    `summary` is what its reader has besides; that is no account of the past if it `is_alone`.
    `opening` takes the place of a handoff's first line.
    """

    def __init__(
        self,
        past: Past,
        room: int,
        weigh: Weigh,
        told: Narration | None = None,
        summary: str = "",
        opening: str = "",
        *,
        is_alone: bool = True,
    ) -> None:
        self._past, self._room, told = past, room, told or Narration()
        self._protected = protected_notes(past)
        self._rules = system_notes(past) + [note for note in rule_notes(past) if note.text not in told.ended]
        held = "\0".join(note.text for note in (*self._protected, *self._rules))
        self._rules += (note for note in told.named if note.text not in held or note.source)
        self._story = Story(past, room, [*self._protected, *self._rules], bool(told.text))
        empty = replace(past.extent, narrative=told.text)
        opening = opening or opening_line(past.job, empty, is_terse=room < _TERSE_BELOW)
        writer = self._writer = _Writer(past, self._story, empty, opening)
        known, brief = Known(summary), partial(with_folder, folder=empty.folder)
        self._known, narrated = known, Known(told.text)

        def weight(note: Note) -> float:
            lacking = known.lacks(note) * (narrated.lacks(note) if note.kind in SECTIONS["story"] else 1)
            return 0 if not lacking or writer.is_dismissed(note) else lacking * weigh(note)

        self._selection = Selection(room, lambda text: past.job.meter.text(brief(text)), weight)
        self._task = [note for note in self._story.opening if note.value and self._selection.weight(note)]
        state = state_notes(past)
        self._guidance = [line for note in state if note.kind in _GUIDANCE for line in guidance_notes(note)]
        self._state = [note for note in state if note.kind not in _GUIDANCE]
        worth = narrated.discounted(known.discounted(self._story.worth))
        outcome = 0 if self._story.is_chat else 3 if is_alone and not told.text else 2
        self._told = Coverage(worth, base=0.1, fade=0.75, outcome=outcome)
        self._required, self._is_alone = 0, is_alone
        self._text = lru_cache(maxsize=1)(writer.text)

    @property
    def notes(self) -> list[Note]:
        return self._selection.chosen

    def lines(self, *, every: bool = False) -> list[Line]:
        """What can be dismissed, in the order told: of what it holds, or of all that it could."""
        notes = [*self._rules, *self._story.notes, *self._guidance, *self._state]
        shown = set(notes if every else filter(lambda note: not self._writer.is_dismissed(note), self.notes))
        return list(dict.fromkeys(self._writer.line(note) for note in notes if note in shown))

    def tell(self, least: float = _WORTH_TELLING) -> Self:
        """Choose what binds, the essentials of the state, and the story down to `least` gain a token."""
        selection, story, told = self._selection, self._story, self._told
        self._measure()
        room, weight = selection.left, selection.weight
        selection.take(n for n in self._protected if n.kind == "protected" and self._known.lacks(n))
        self._required = len(selection.chosen)
        selection.take_by_value(self._protected, 0.6 * room)
        selection.take_by_value(self._rules, max(0.45 * room, _A_FEW_RULES))
        selection.take_by_value([note for note in self._state if weight(note) >= _FAVOURED], 0.3 * room)
        selection.take_by_gain([note for note in story.notes if weight(note) >= _FAVOURED], 0.6 * room, told)
        if self._is_alone and selection.price(self._task) <= min(0.5 * room, 0.8 * selection.left):
            selection.take(self._task, told)
        for notes, share in (
            (self._state, max(0.07 * room, min(0.6 * room, _A_SHORT_STATE))),
            (self._guidance, max(0.08 * room, min(0.3 * room, _A_FEW_RULES / 2))),
        ):
            selection.take_by_value([note for note in notes if note.value >= _ESSENTIAL], share)
        for _ in range(2):
            selection.take_by_gain(story.notes, selection.left, told, least)
            self._measure()
        return self

    def fill(self) -> Self:
        """Give what room is left to the rest of the user's words, to references, and then to anything."""
        selection, story, told = self._selection, self._story, self._told
        selection.take_in_order(self._task, selection.left * 2 / 3)
        lesser = [note for note in self._state if note.value >= _ESSENTIAL / 3]
        selection.take_by_value([*self._rules, *lesser], selection.left / 3)
        selection.take_by_gain([n for n in story.notes if n.kind in USER_KINDS], selection.left / 3, told)
        if selection.left > max(_A_REFERENCE, selection.scraps):
            references, worth = reference_notes(self._past, self._text(*self.notes))
            shown = Coverage(worth)
            for _ in range(2):
                selection.take_by_gain(references, selection.left, shown)
                self._measure()
        selection.take_by_value(self._protected + self._rules + self._state + self._guidance, selection.left)
        selection.take_by_gain(story.notes, selection.left, told)
        return self

    def message(self, *, is_strict: bool = False) -> Message | None:
        """Made to fit exactly. None if not even the opening line does.

        If it `is_strict`, protected text gives way too, and one that holds no note is None.
        """
        chosen, count = self.notes, self._past.job.meter.text
        required = 0 if is_strict else self._required
        while (excess := self._excess(text := self._text(*chosen))) > 0 and len(chosen) > required:
            gone: set[Note] = set()
            while len(chosen) > required and excess > 0:
                gone.add(note := chosen.pop())
                excess -= count(note.text) + 2
            while orphans := {note for note in chosen if not gone.isdisjoint(note.needs)}:
                chosen, gone = [note for note in chosen if note not in orphans], orphans
        return Message("user", text, voice="summary") if chosen or not (is_strict or excess > 0) else None

    def _measure(self) -> None:
        """Labels are only estimated while choosing."""
        self._selection.left = -self._excess(self._text(*self.notes))

    def _excess(self, text: str) -> int:
        return self._past.job.meter.message(Message("user", text)) - self._room


class _Writer:
    """Writes notes out, without those that the user dismissed.

    It stands apart from the record so that no cycle keeps a whole conversation in memory.
    """

    def __init__(self, past: Past, story: Story, empty: Handoff, opening: str) -> None:
        self._past, self._story, self._empty, self._opening = past, story, empty, opening

    def line(self, note: Note) -> Line:
        """A piece goes by its whole speech, and a rule or a file by the id that reports give it."""
        is_users = note.kind in _USERS
        if note.kind in SECTIONS["story"]:
            text = self._story.entries[note.order[0]].text
        else:
            text = note.text if is_users else note.source or note.text
        return Line(id_of(text, "file" if note.kind in FILE_LISTS else "rule"), text, is_users)

    def is_dismissed(self, note: Note) -> bool:
        if not self._past.dismissed or note.kind in _DECLARED:
            return False
        return self._past.dismissed.has(self.line(note).id, note.text if note.kind in _USERS else "")

    def text(self, *notes: Note) -> str:
        if dismissed := self._past.dismissed:  # Another note may have needed one.
            notes = tuple(
                replace(note, text=dismissed.cut_from(note.text)) if note.kind in _USERS else note
                for note in notes
                if not self.is_dismissed(note)
            )
        handoff = replace(self._empty, notes=notes)
        return well_formed(write_handoff(handoff, labels(self._past.job.is_chinese), self._opening))


def ranking(job: Job) -> Weigh:
    """What the user's weights and focus make of a note."""
    weights, focus = job.settings.compact.weights, set(terms(job.focus or ""))
    # A focus such as "the open TODOs" names a sort of note, not words that stand in one.
    kinds = {kind for kind, names in _CALLED.items() if focus and focus.intersection(terms(names))}

    def rank(note: Note) -> float:
        is_named = focus and 2 * len(focus.intersection(terms(f"{note.source} {note.text}"))) >= len(focus)
        return weights.get(note.content_type, 1) * (_IN_FOCUS if is_named or note.kind in kinds else 1)

    return rank


def opening_line(job: Job, handoff: Handoff, *, is_terse: bool) -> str:
    """`is_terse` leaves out the advice to the model, for a budget that has no room for it."""
    words = labels(job.is_chinese)
    advice = [] if is_terse else [words.advice, words.recall] if job.is_recallable else [words.advice]
    extent = words.extent.format(messages=handoff.messages, turn=handoff.turns + 1)
    return " ".join([OPENING, extent, *advice])


# What a summary already says, so that a record beside it need not.

_SAID, _UNSAID = 0.85, 0.45
"""The shares of a reply's terms that, found together, mean that it is told, and that it is not."""

_MENTIONED = 0.35
"""What is left of a term's worth once the summary has it somewhere."""
_EXACT = (*USER_KINDS, *SECTIONS["constraints"], "standing")


class Known:
    def __init__(self, text: str) -> None:
        self._text = _plain(f"{text}\n{undecorated(text)}")
        lines = [set(terms(line)) for line in text.split("\n") if line.strip()]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for place, (first, second) in enumerate(pairwise([*lines, set()])):
            for term in first | second:
                self._holders[term].append(place)

    def lacks(self, note: Note) -> float:
        """How much of a note it does not say, from 0 to 1.

        Of the user's words only a quotation will do: words alone cannot show that a paraphrase is true.
        """
        if not self._text:
            return 1
        if note.kind in FILE_LISTS or note.kind == "source":
            return _plain(note.source.rpartition("/")[2]) not in self._text
        if note.kind in ("branch", "ticket", "commit", "job"):
            return _plain(note.source.rpartition("/" if "://" in note.source else "\n")[2]) not in self._text
        if (words := _plain(note.text)) and words in self._text:
            return 0
        if note.kind in _EXACT:
            return 1
        said = note.covers if note.kind in SECTIONS["story"] else set(terms(f"{note.source} {note.text}"))
        found = Counter(chain.from_iterable(self._holders[term] for term in self._holders.keys() & said))
        share = max(found.values()) / len(said) if found else 0
        return min(max(_SAID - share, 0) / (_SAID - _UNSAID), 1)

    def discounted(self, worth: Mapping[str, float]) -> Mapping[str, float]:
        if not self._holders:
            return worth
        return {term: value * (_MENTIONED if term in self._holders else 1) for term, value in worth.items()}


def _plain(text: str) -> str:
    return " ".join(text.lower().split()).strip(f"{GAP}-*.。 ")
