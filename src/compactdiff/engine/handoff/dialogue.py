"""Notes on the conversation: what the user said in each turn, and what the assistant made of it."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from compactdiff.context.text import one_line
from compactdiff.engine.handoff.material import Material, is_injected
from compactdiff.engine.handoff.notes import USER_KINDS, Note, NoteKind
from compactdiff.engine.handoff.pieces import Piece, details_in, leads_in, prose_pieces, size
from compactdiff.engine.handoff.turns import OFFER, goes_unanswered, is_taken_up, outcome
from compactdiff.facts.content_types import content_type
from compactdiff.facts.instructions.replies import chosen_option, closing_question
from compactdiff.text.sentences import sentences

_TYPED = 600
"""A message of the user's up to this long is kept or left out whole."""
_SHORT_REPLY = 40
_FULL_SENTENCE = 120
_A_FEW_WORDS = 30
_SHORT_OPENING = 200
_CLOSING_PIECES = 3
_LAST_ANSWER = 3
_REPLIES_READ = 20
_REMARKS_READ = 40
_ANNOUNCEMENT = re.compile(
    r"(?:(?:^|(?<=[.!?] )|(?<=\n)|(?<=[。！]))\W{0,3}(?:(?:now|next|first|but|so|ok(?:ay)?|good),? )?"
    r"(?:let me|let's|I(?:'ll| will| need to)|让我|现在我|接下来我|我来|我先)[^\n]{0,300}\s*)$",
    re.IGNORECASE,
)


def dialogue_notes(material: Material) -> list[Note]:
    messages = material.messages
    turns = [list(indices) for _, indices in groupby(range(len(messages)), key=material.turns.__getitem__)]
    said = [messages[turn[0]].user_words for turn in turns]
    notes = list(_carried(material))
    answer: list[Note] = []
    for number, turn in enumerate(turns):
        if not material.is_read(turn[0]) and turn[0] not in material.instructions_in:
            notes += _skimmed_notes(material, turn[0])
            answer = []
            continue
        replies = said[number + 1 : number + 1 + _REPLIES_READ]
        notes += _user_notes(material, turn, replies[0] if replies else "", answer)
        if not replies:
            notes += _progress_notes(material, turn)
        else:
            answer = _with_open_question(_answer_notes(material, turn), replies, material)
            notes += answer
    return _with_questions(_without_repeats(notes), notes)


def _user_notes(
    material: Material, turn: Sequence[int], reply: str, answered: Sequence[Note]
) -> Iterator[Note]:
    for index in filter(material.is_dropped, turn):
        message = material.messages[index]
        if message.voice == "summary":
            yield from _split(_note("summary", message.text, index, material), 0.5, material)
        elif is_injected(message.user_words):
            note = _note("injected", message.user_words, index, material)
            yield from _split(note, 0.3 * material.freshness(note.turn), material)
        elif words := message.user_words.strip():
            asked = material.instructions_in.get(index, ())
            kind = outcome([material.messages[i] for i in turn], asked, reply) if reply else "open"
            note = replace(_note(kind, words, index, material), needs=_referred_to(words, answered))
            binds = max((fact.weight for fact in asked if fact.kind != "request"), default=0)
            yield from _split(note, (1 + binds) * material.standing(note.turn), material)


def _skimmed_notes(material: Material, index: int) -> list[Note]:
    """The user's words, if they are short, with no claim about what became of them."""
    words, turn = material.messages[index].user_words.strip(), material.turns[index]
    is_kept = material.is_dropped(index) and 0 < len(words) <= _TYPED
    return [
        Note(kind="said", text=words, turn=turn, order=(index, 0), value=material.standing(turn))
    ] * is_kept


def _referred_to(reply: str, answer: Sequence[Note]) -> tuple[Note, ...]:
    """A "yes" is never kept without its question, nor "the second one" without that option."""
    if not answer or len(reply) > _TYPED:
        return ()
    if option := chosen_option(reply[: 2 * _SHORT_REPLY], "".join(note.text for note in answer)):
        opening = sentences(option)[0][:_SHORT_REPLY]
        return tuple(note for note in answer if opening in one_line(note.text.replace("**", "")))[-1:]
    questions = [note for note in answer[-_CLOSING_PIECES:] if _is_question(note.text)]
    return tuple(questions[-1:]) if size(reply) <= _SHORT_REPLY else ()


def _with_open_question(answer: list[Note], replies: Sequence[str], material: Material) -> list[Note]:
    if answer and _is_question((last := answer[-1]).text):
        question = closing_question(last.text)
        if goes_unanswered(question, replies[0]) and _still_stands(last, replies, material):
            value = material.freshness(last.turn) ** 3
            return [
                *answer[:-1],
                replace(last, kind="question", value=value, order=(last.order[0], 0), needs=()),
            ]
    return answer


def _still_stands(asked: Note, replies: Sequence[str], material: Material) -> bool:
    """A mere offer lapses once the work has gone on; a request for permission does not."""
    question = closing_question(asked.text)
    if OFFER.search(question):
        edits = (step.message for step in material.steps if step.use.edits)
        if any(material.turns[index] > asked.turn for index in edits):
            return False
    return not is_taken_up(question, replies)


def _remarks(material: Material, turn: Sequence[int]) -> list[int]:
    spoken = ((index, material.messages[index]) for index in turn)
    return [index for index, m in spoken if m.role == "assistant" and m.voice == "own" and m.text.strip()]


def _answer_notes(material: Material, turn: Sequence[int]) -> list[Note]:
    """A past turn is told by its last words."""
    for index in filter(material.is_dropped, _remarks(material, turn)[-1:]):
        message = material.messages[index]
        note = _note("answer", _findings(message.text) if message.calls else message.text, index, material)
        # The last answer says how things stand, and may overrule the earlier ones.
        is_last = note.turn >= material.extent.turns
        return _split(note, material.freshness(note.turn) * (_LAST_ANSWER if is_last else 1), material)
    return []


def _progress_notes(material: Material, turn: Sequence[int]) -> Iterator[Note]:
    """The current turn is told by what the assistant has found so far."""
    remarks = _remarks(material, turn)[-_REMARKS_READ:]
    for age, index in enumerate(reversed(remarks)):
        if material.is_dropped(index):
            note = _note("progress", _findings(material.messages[index].text), index, material)
            yield from _split(note, 1 / (1 + age / 4), material)


def _findings(remark: str) -> str:
    """Without a closing "let me look at...", which the calls after it have overtaken."""
    remark = remark.strip()
    announcement = _ANNOUNCEMENT.search(remark, max(len(remark) - _TYPED, 0))
    findings = remark[: announcement.start()] if announcement else remark
    return findings if size(findings) > 2 * _A_FEW_WORDS else ""


def _carried(material: Material) -> Iterator[Note]:
    has_moved_on = material.current_turn > material.earlier.turns + 1
    replies = [message.user_words for message in material.messages if message.user_words][:_REPLIES_READ]
    for note in material.carried(*USER_KINDS, "summary", "injected", "answer", "question", "progress"):
        freshness = material.freshness(note.turn)
        if note.kind == "question":
            if _still_stands(note, replies, material):
                yield replace(note, value=freshness**3)
        elif note.kind in USER_KINDS:
            kind = "said" if note.kind == "open" and has_moved_on else note.kind
            yield from _split(replace(note, kind=kind), material.standing(note.turn), material)
        elif note.kind == "progress":
            yield from (
                () if has_moved_on else _split(replace(note, turn=material.current_turn), 0.3, material)
            )
        else:
            yield from _split(
                note,
                0.5 if note.kind == "summary" else freshness * (1 if note.kind == "answer" else 0.3),
                material,
            )


def _note(kind: NoteKind, text: str, index: int, material: Material) -> Note:
    detected = content_type(material.messages[index])
    return Note(kind=kind, text=text, turn=material.turns[index], order=(index, 0), content_type=detected)


def _split(note: Note, value: float, material: Material) -> list[Note]:
    """Openings and endings say most, and so do sentences with figures or names."""
    by_user = note.kind in USER_KINDS
    if by_user and material.is_withdrawn(note.text, note.turn):
        note = replace(note, kind="revised")
    is_whole = by_user and len(note.text) <= _TYPED
    # Masked before it is cut, while a secret of several lines is still whole.
    pieces = [Piece(note.text)] if is_whole else prose_pieces(material.job.mask(note.text))
    notes: list[Note] = []
    for place, (text, needs) in enumerate(pieces):
        details = [] if "```" in text and not by_user else details_in(text, by_user=by_user)
        length = min(size(text) / _FULL_SENTENCE, 3)
        prominence = 3 if is_whole else 0.4 + 1 / (1 + min(place, 2 * (len(pieces) - place) - 1))
        bare = text.strip("-* \n")
        is_empty = (not details and size(text) < _A_FEW_WORDS) or (
            "\n" not in bare and leads_in(text.strip("- \n"))
        )
        worth = (
            0
            if is_empty and note.kind in ("answer", "progress")
            else value * prominence * (length + min(len(details), 4) / 2)
        )
        if needs is None and place and not by_user and size(pieces[0].text) <= _SHORT_OPENING:
            needs = 0  # It says what the rest is about.
        needed = note.needs if needs is None else (notes[needs],)
        piece = replace(note, text=text, order=(note.order[0], place), is_cut_short=place < len(pieces) - 1)
        notes.append(replace(piece, value=worth, covers=frozenset(details if worth else ()), needs=needed))
    return notes


def _with_questions(notes: Sequence[Note], every: Sequence[Note]) -> list[Note]:
    """An answer is never kept without the opening of what it answers."""
    asked = {note.turn: note for note in reversed(every) if note.kind in USER_KINDS}
    linked: dict[Note, Note] = {}
    for note in notes:
        needs = tuple(linked.get(needed, needed) for needed in note.needs)
        if note.kind == "answer" and not needs and note.turn in asked:
            needs = (linked.get(asked[note.turn], asked[note.turn]),)
        linked[note] = replace(note, needs=needs) if needs else note
    return list(linked.values())


def _without_repeats(notes: Sequence[Note]) -> list[Note]:
    """Of what was said again and again in the same words, the latest time."""
    latest = {(note.kind in USER_KINDS, note.text): note.order[0] for note in notes}
    return [
        note
        for note in notes
        if latest[note.kind in USER_KINDS, note.text] == note.order[0] or note.needs or note.order[1]
    ]


def _is_question(text: str) -> bool:
    return text.rstrip("* \n").endswith(("?", "？"))
