"""What a handoff is written from, as notes: what binds the agent, how its work stands, what was said."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from operator import itemgetter

from msgspec.structs import replace

from compactdiff.audit.dismissals import Dismissed
from compactdiff.context.message import Message
from compactdiff.engine.handoff.format import MARK, is_bridge, is_handoff, read_handoff
from compactdiff.engine.handoff.notes import FILE_LISTS, SECTIONS, USER_KINDS, Handoff, Note, NoteKind
from compactdiff.engine.job import Job
from compactdiff.engine.plan import Plan, protected_passages
from compactdiff.facts.content_types import content_type
from compactdiff.facts.corrections import withdrawn_rules
from compactdiff.facts.declared import is_noise
from compactdiff.facts.instructions import find_instructions
from compactdiff.facts.reading import Reading, Said, closing_question, is_passed_over, opens_a_turn
from compactdiff.facts.rules import unmistakable_rules
from compactdiff.facts.state import LEADS_TO, checks_in, has_ended, overtakes
from compactdiff.facts.todos import called_off, is_todo_call
from compactdiff.facts.work import find_files
from compactdiff.text.cues import CHANGE

_A_LONG_FOLDER = 16
_MOST_PATHS = 0.4


class Past:
    """`messages` includes the part that is kept, since that shows what is done and what was taken back."""

    def __init__(self, job: Job, plan: Plan, pins: Sequence[str] = ()) -> None:
        self.pins = pins
        self.dismissed = Dismissed()
        self.marks_replies = False
        """Whether a turn is called answered even if no tool was used, lest its request be done again."""
        self.job = job
        self.plan = plan
        last = next(filter(is_handoff, reversed(plan.dropped)), None)
        self.earlier = read_handoff(last.text) if last else Handoff(turns=job.turns_before)
        self.messages = [m for m in job.messages[len(plan.head) :] if not (is_handoff(m) or is_bridge(m))]
        leaving = set(plan.dropped)
        self.dropped = [index for index, message in enumerate(self.messages) if message in leaving]
        self.is_dropped = frozenset(self.dropped).__contains__
        self.reading = Reading(self.messages, job.settings, turns_before=self.earlier.turns, mask=job.mask)

    @cached_property
    def extent(self) -> Handoff:
        """An empty handoff that says how much it stands for. The kept turns go on counting from it."""
        kept = sum(map(opens_a_turn, self.plan.request + self.plan.tail))
        if not self.plan.tail and self.reading.is_unfinished:
            kept = 1  # Its last turn is still to be finished, and is told as such.
        messages = self.earlier.messages + len(self.dropped)
        return Handoff(messages=messages, turns=self.reading.last_turn - kept, folder=self._folder())

    @cached_property
    def typed(self) -> list[tuple[Said, tuple[str, ...]]]:
        """All that the user said, with the unmistakable rules in it."""
        spoken = (said for said in self.reading.said if said.speech in ("said", "chose"))
        return [(said, unmistakable_rules(said.text)) for said in spoken]

    @property
    def has_model(self) -> bool:
        return self.job.summarizer is not None or self.job.settings.model.label is not None

    def warn(self, english: str, chinese: str) -> None:
        self.job.warnings.append(chinese if self.job.is_chinese else english)

    def carried(self, *kinds: NoteKind) -> list[Note]:
        """Notes of the earlier handoff. They are ordered ahead of every new one."""
        offset = len(self.earlier.notes)
        return [replace(n, order=(n.order[0] - offset, 0)) for n in self.earlier.notes if n.kind in kinds]

    def freshness(self, turn: int) -> float:
        """1 for the current turn, falling slowly: old words matter less, but never nothing."""
        return 1 / (1 + max(self.reading.last_turn - turn, 0) / 8)

    def _folder(self) -> str:
        """The one that saves most by being said once."""
        paths = {path for step in self.reading.steps for path in (*step.use.reads, *step.use.edits)}
        paths |= {note.source.partition(" ")[0] for note in self.earlier.notes}
        paths = {path for path in paths if path.startswith("/") and self.job.mask(path) == path}
        folders: Counter[str] = Counter()
        for path in paths:
            while len(path := posixpath.dirname(path)) >= _A_LONG_FOLDER:
                folders[path] += 1
        shared = [folder for folder, count in folders.items() if count >= max(_MOST_PATHS * len(paths), 3)]
        shown = filter(str.isprintable, sorted(shared))
        return max(shown, key=lambda folder: folders[folder] ** 3 * len(folder), default="")


# What binds: what is protected, the user's unmistakable rules, and the rules in files.


def protected_notes(past: Past) -> list[Note]:
    carried = past.carried("pinned", "protected", "preferred")
    pinned = enumerate(map(past.job.mask, past.pins))
    pins = (Note(kind="pinned", text=text, order=(at, 0), value=2) for at, text in pinned)
    notes = {note.text: note for note in (*carried, *pins)}
    held = "\n".join(note.text for note in carried if note.kind == "protected")
    for number, passage in enumerate(protected_passages(past.messages, past.job.settings, held)):
        if past.is_dropped(passage.message):
            message = past.messages[passage.message]
            note = Note(
                kind="protected" if passage.level == "high" else "preferred",
                text=passage.text if passage.level == "high" else past.job.mask(passage.text),
                turn=past.reading.turns[passage.message],
                source="" if passage.text in message.user_words else _speaker(past, passage.message),
                order=(number, 0),
            )
            if note.text not in notes or (note.kind, notes[note.text].kind) == ("protected", "preferred"):
                notes[note.text] = note
    return list(notes.values())


def rule_notes(past: Past) -> list[Note]:
    """The rules that no later words have lifted. Those in kept messages are still in view."""
    notes = {note.text: note for note in past.carried("rule", "standing")}
    for number, (each, rules) in enumerate(past.typed):
        for rule in rules if past.is_dropped(each.message) else ():
            text = past.job.mask(rule)
            new = Note(kind="rule", text=text, turn=each.turn, order=(number, 0))
            notes[text] = replace(notes[text], value=notes[text].value + 1) if text in notes else new
    last_said = {rule: each.turn for each, rules in past.typed for rule in rules}
    later = [(note.turn, note.text) for note in past.carried(*USER_KINDS)]
    later += ((each.turn, each.text) for each, _ in past.typed)
    ended = withdrawn_rules([(last_said.get(text, note.turn), text) for text, note in notes.items()], later)
    return [
        # The opening turns set the terms of all that follows, so they do not fade.
        replace(note, value=note.value * (past.freshness(note.turn) + 3 / (1 + (note.turn / 8) ** 3)))
        for text, note in notes.items()
        if text not in ended and not is_noise(text, past.job.settings.noise)
    ]


def system_notes(past: Past) -> list[Note]:
    """System messages from the middle of the conversation; of those that recur, the latest."""
    notes = {note.text: note for note in past.carried("system")}
    for said in past.reading.said:
        if said.speech == "system" and past.is_dropped(said.message):
            text = past.job.mask(said.text)
            notes[text] = Note(kind="system", text=text, turn=said.turn, order=(said.message, 0), value=2)
    return list(notes.values())


def guidance_notes(file: Note) -> Iterator[Note]:
    """The lines of a rules file or a skill, those with rules first. They keep its name, not the user's."""
    rules = find_instructions([Message("system", file.text)])
    lines = [line for line in file.text.split("\n") if line.strip()] or [""]
    for place, line in enumerate(lines):
        least = 0.1 / (1 + place / 10) if file.kind == "skill" else 0
        value = file.value * max([least, *(rule.weight for rule in rules if rule.text in line)])
        order, is_cut_short = (file.order[0], place), place < len(lines) - 1
        yield replace(file, text=line + "\n", order=order, value=value, is_cut_short=is_cut_short)


def _speaker(past: Past, index: int) -> str:
    """Who said protected words that are not the user's: a tool, by its name, or else the role."""
    message = past.messages[index]
    tools = (step.call.name for step in past.reading.steps if step.result == index)
    unnamed = {"summary": "an earlier summary", "injected": "the agent program"}
    return next(tools, unnamed.get(message.voice, message.role))


# How the work stands: the reading's state, and the earlier handoff's that nothing has overtaken.

_TODOS: tuple[NoteKind, ...] = ("doing", "todo", "finished")
_WEIGHTS = {"doing": 1, "filed": 1, "todo": 0.9, "finished": 0.3, "job": 0.9, "branch": 0.9, "write": 0.7}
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
    is_command = note.source.startswith("$")
    arguments, arrow, outcome = ("", "", note.text) if is_command else note.text.rpartition(LEADS_TO)
    made = replace(note, text="", is_cut_short=False)
    parts = ((arguments, 0.55), (arrow + outcome, 0.7))
    return [made] + [
        replace(note, text=text, value=note.value * share, order=(note.order[0], place), needs=(made,))
        for place, (text, share) in enumerate(filter(itemgetter(0), parts), 1)
    ]


def _ranked(notes: Sequence[Note], past: Past) -> Iterator[Note]:
    """Of many alike, the latest come first. A call of the user's own tools is never like another."""
    alike: Counter[tuple[str, str]] = Counter()
    for number, note in reversed(list(enumerate(notes))):
        shape = note.kind, _SHAPE.match(note.source)[0] if note.kind == "write" else ""  # type: ignore[index]
        is_single = note.kind in _LASTING or shape == ("write", "")
        fade = 1 if is_single or note.kind == "job" else 0.95 if note.kind in FILE_LISTS else _ALIKE
        factor = fade ** alike[shape]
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
            stands = note.kind not in (*FILE_LISTS, "question") and note.source not in sources - {""}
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
    replies = (each for each in said if each.speech == "answer" and past.is_dropped(each.message))
    asked += ((each.turn, closing_question(each.text)) for each in replies)
    for turn, question in reversed(asked):
        later = [each.text for each in said if each.speech == "said" and each.turn > turn]
        if later and past.reading.last_turn - turn <= _QUESTION_LASTS and is_passed_over(question, later):
            return [Note(kind="question", text=past.job.mask(question), turn=turn, value=0.6)]
    return []


def _edited(past: Past) -> Iterator[Note]:
    files = [f for f in find_files(past.reading.steps) if f.action == "edited" and ".git/" not in f.text]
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
            source = past.job.mask(path)
            yield Note(kind="in hand", text="", source=source, turn=past.reading.last_turn, value=0.3)


# What was said, each speech whole.

FIRST_TURNS = 5
_OPENING_READ = 400
_SHORTEST_NAME = 4
_A_REPORT = re.compile(r"\s*<[\w-]*(?:notification|message)")
_TAG = re.compile(r"</?[a-z][\w-]*(?: [^<>\n]{0,200})?>")
_READ_FOR_A_TOKEN = 200
"""Characters that are read for each token of room, the latest first."""
_MOST_READ, _LONGEST_COUNTED = 1200, 40_000
_WORD = re.compile(r"[A-Za-z]+|[^\x00-\x7f]{1,2}")
_MARKUP = re.compile(r"[\n*`\[|─]")
_DECORATION = re.compile(r"^[ \t]*(?:[-*_=─]{3,}|\|[ :|-]+\|)?[ \t]*\n|^#{1,6} (?=.*\*\*)", re.MULTILINE)
_EMPHASIS = re.compile(r"\*\*(?<![A-Za-z0-9(]..)(?=[^\s/*])([^\n]{1,300}?)(?<![\s/])\*\*")
_BOLD_LINE = re.compile(r"\*\*(?<=^..)([^*\n]{1,80}?)[:：]?\*\*[:：]?[ \t]*$", re.MULTILINE)
_A_NAME_IN_TICKS = re.compile(r"`([^`\n]{1,200})`")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?!https?:)[^()\s]{1,300}\)")
_PADDING = re.compile(r"  +(?=\|)| ─{4,}|──{3,}")


def speeches(past: Past, room: int, narrated: bool) -> list[Note]:
    """Carried and new. The request in hand stays out of a handoff, so it may follow its own turn's work."""
    entries = past.carried(*SECTIONS["story"])
    if past.earlier.narrative and not narrated:
        entries.insert(0, Note(kind="summary", text=past.earlier.narrative))
    ends = _turn_endings(past)
    leaving = [said for said in past.reading.said if past.is_dropped(said.message)]
    entries += filter(None, (_entry(said, past, ends) for said in _within_reach(leaving, room)))
    entries.sort(key=lambda entry: (entry.turn, entry.kind not in USER_KINDS - {"choice"}))
    return [replace(entry, order=(number, 0)) for number, entry in enumerate(entries)]


def _turn_endings(past: Past) -> dict[int, NoteKind]:
    """Of each turn in which the agent set to work, whether it came to a reply. Nothing is called done."""
    turns = past.reading.turns
    endings: dict[int, NoteKind] = {turns[step.message]: "interrupted" for step in past.reading.steps}
    working = {step.message for step in past.reading.steps}
    for index, message in enumerate(past.messages):
        is_agents = message.role == "assistant" and message.voice == "own"
        if is_agents and (past.marks_replies or turns[index] in endings):
            endings[turns[index]] = "interrupted" if index in working else "answered"
    return endings


def _entry(said: Said, past: Past, ends: dict[int, NoteKind]) -> Note | None:
    message, text = past.messages[said.message], past.job.mask(said.text)
    kind: NoteKind
    if said.speech == "system" or (said.speech in ("injected", "summary") and MARK in text[:_OPENING_READ]):
        return None
    if said.speech == "said":
        kind = ends.get(said.turn, "said")
    elif said.speech == "chose":
        kind = "choice"
    elif said.speech == "injected":
        kind, text = "injected", undecorated(_TAG.sub("", text)) if _A_REPORT.match(text) else ""
    else:
        kind, text = said.speech, undecorated(text)
    detected = content_type(message) if message.role != "tool" else "conversation"
    return Note(kind=kind, text=text, turn=said.turn, date=said.date, content_type=detected) if text else None


def _within_reach(said: list[Said], room: int) -> list[Said]:
    """Where there is far more than could be kept: the first turns, the latest, and the user's between.

    Of those, corrections come first, and then the ones with most words that were new.
    """
    start = sum(each.turn <= FIRST_TURNS for each in said[:_MOST_READ])
    latest = reversed(said[start:][-_MOST_READ:])
    lengths = accumulate(min(len(each.text), _LONGEST_COUNTED) for each in latest)
    end = len(said) - sum(length <= max(room, 1000) * _READ_FOR_A_TOKEN for length in lengths)
    seen: set[str] = set()
    news: dict[int, tuple[bool, int]] = {}
    for place in range(start, end):
        if said[place].speech in ("said", "chose"):
            words = set(_WORD.findall(text := said[place].text[:_OPENING_READ])) - seen
            news[place] = CHANGE.search(text) is not None, len(words)
            seen |= words
    between = sorted(sorted(news, key=news.__getitem__)[-_MOST_READ // 2 :])
    return [*said[:start], *(said[place] for place in between), *said[end:]]


def undecorated(reply: str) -> str:
    """Without Markdown's emphasis, rules, blank lines and links to files, which only cost tokens."""
    if not _MARKUP.search(reply):
        return reply.strip()
    parts = reply.split("```")
    for at in range(0, len(parts), 2):
        text = _EMPHASIS.sub(r"\1", _BOLD_LINE.sub(r"\1:", parts[at]))
        text = _LINK.sub(r"\1", _A_NAME_IN_TICKS.sub(_without_ticks, text))
        first, newline, rest = _PADDING.sub(" ", text).partition("\n")
        parts[at] = first + newline + _DECORATION.sub("", rest)
    return "```".join(parts).strip()


def _without_ticks(code: re.Match[str]) -> str:
    """Only where it is still plain that it is code, and where it ends."""
    return code[0] if " " in code[1] or len(code[1]) < _SHORTEST_NAME else code[1]
