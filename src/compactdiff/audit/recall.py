"""Find the original text of anything that was said, in a log or in the store, and mask it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.audit.crossing import cross_all
from compactdiff.audit.history import History
from compactdiff.audit.privacy import Mask
from compactdiff.config.settings import Settings
from compactdiff.context.errors import MissingExtraError
from compactdiff.context.masking import Masking
from compactdiff.context.message import Message, Role, Voice
from compactdiff.context.report import Status
from compactdiff.context.session import Session
from compactdiff.store.originals import Batch, Original
from compactdiff.store.recall_tool import RecallTool
from compactdiff.store.search import (
    MOST_SPOKEN,
    Archive,
    Candidates,
    Found,
    Models,
    Relation,
    Search,
    precedence,
)
from compactdiff.store.store import Store, archive_of
from compactdiff.store.words import searchable
from compactdiff.text.ranking import Query, excerpt, passage, rank

_ESCAPE = re.compile(r'\\(["\\/nrt])')
_ESCAPED = {"n": "\n", "r": "", "t": "\t"}


class Later(Struct, frozen=True):
    """A turn that answered a passage, or seems to correct it."""

    relation: Relation
    role: Role
    text: str
    time: str | None


class Passage(Struct, frozen=True, kw_only=True):
    """A part of an original, masked."""

    role: Role
    voice: Voice
    text: str
    time: str | None
    later: tuple[Later, ...] = ()


class Stored(Passage, frozen=True, kw_only=True):
    """A passage in the store. Where the message has no time, `time` is the date stamped on a turn before."""

    id: str
    conversation: str


class Recalled(Passage, frozen=True, kw_only=True):
    """A passage in a log, and what last happened to its message, at which compaction."""

    session: str
    turn: int | None
    line: int | None
    status: Status
    compaction: int | None


class Spot(Struct, frozen=True, array_like=True):
    """Where a message stands whole: at `message` on one side of the report's `compactions[step]`.

    Prunes are steps too. With no step, `message` counts in the context at the end of the log.
    """

    step: int | None
    side: Literal["before", "after", "following"]
    message: int


class Fate(Struct, frozen=True, array_like=True):
    """What a log tells of a message besides its words."""

    turn: int | None
    status: Status
    compaction: int | None
    spot: Spot


class Results(Struct, frozen=True):
    """The best passages, of `count` matches. The best is weak if it has under half of the query."""

    passages: Sequence[Passage]
    count: int
    is_weak: bool = False


def models_of(settings: Settings) -> Models | None:
    """Recall goes by meaning too where the local models are turned on."""
    if settings.judge != "local":
        return None
    from compactdiff.models.local import LocalModels

    return LocalModels(settings.local)


def recall_tool(store: Store, conversation: str, settings: Settings) -> RecallTool:
    """For a running agent, which a missing extra must not stop. Its audits tell of that."""
    try:
        return RecallTool(store, conversation, models=models_of(settings))
    except MissingExtraError:
        return RecallTool(store, conversation)


def recall_from_store(
    query: str,
    store: Store,
    conversation: str | None,
    top: int,
    *,
    whole: bool = False,
    masking: Masking = "secrets",
    models: Models | None = None,
) -> Results:
    archive = archive_of(store, conversation)
    search = Search(archive, query, models)
    best = search.matches[:top]
    matches, masks = archive.matches(best), _masks(store, masking)
    passages = []
    for found in (each for each in best if each.place in matches):
        original = matches[found.place].original
        mask = masks(original.conversation)
        shown = _stored(original, original.message.full_text, mask, None if whole else query)
        time = shown.time or search.date(found)
        passages.append(replace(shown, time=time, later=later_of(search, found, mask)))
    return Results(passages, len(search.matches), not best or best[0].score < 0.5)


def passages_of(
    originals: Sequence[Original], store: Store, query: str | None, masking: Masking
) -> list[Stored]:
    """The part of each that answers the query, for a person to read; with no query, all of it as it is."""
    masks, passages = _masks(store, masking), []
    for original in originals:
        mask = masks(original.conversation)
        message = unescaped(masked(original.message, mask)) if query else original.message
        passages.append(_stored(original, message.full_text, mask, query))
    return passages


def recall_from_log(
    query: str,
    session: Session,
    top: int | None = None,
    *,
    whole: bool = False,
    masking: Masking = "secrets",
    models: Models | None = None,
) -> Results:
    """The best matches first; among equals the user's words, then what has left the context."""
    originals, fates = originals_of(session)
    mask = Mask(masking, originals)
    search = Search(_Listed([masked(message, mask) for message in originals]), query, models)
    matches = sorted(search.matches, key=lambda found: (-found.score, fates[found.place].status == "kept"))
    passages = []
    for found in matches[:top]:
        text = mask(originals[found.place].full_text) if whole else None
        passages.append(recalled(found, mask(session.id), fates[found.place], text, later_of(search, found)))
    return Results(passages, len(matches))


def originals_of(session: Session) -> tuple[list[Message], list[Fate]]:
    """Everything that was said, once each and in order, and what became of it."""
    crossings = cross_all(session.compactions)
    history = History(crossings, session.messages)
    spots: dict[int, Spot] = {}
    changes: dict[int, tuple[Status, int | None]] = {}
    for step, crossing in enumerate(crossings):
        for index, message in enumerate(crossing.before):
            position, status = history.position(message), crossing.statuses[index]
            if position not in changes:
                spots[position] = Spot(step, "before", index)
            if status != "kept":
                changes[position] = status, crossing.index
    for step, crossing in enumerate(crossings):
        for index, message in enumerate(crossing.after):
            spots.setdefault(history.position(message), Spot(step, "after", index))
        for index, message in enumerate(crossing.following):
            spots.setdefault(history.position(message), Spot(step, "following", index))
    for index, message in enumerate(session.messages):
        spots.setdefault(history.position(message), Spot(None, "following", index))
    return history.messages, [
        Fate(history.place(position).turn, *changes.get(position, ("kept", None)), spots[position])
        for position in range(len(history.messages))
    ]


def masked(message: Message, mask: Mask) -> Message:
    """With JSON's escapes spelled out, as it is searched."""
    text = _spelled(message.text, mask)
    calls = tuple(replace(call, arguments=_spelled(call.arguments, mask)) for call in message.calls)
    typed = message.typed and _spelled(message.typed, mask)
    return replace(message, text=text, calls=calls, typed=typed, attachments=(), raw=None)


def unescaped(message: Message) -> Message:
    """With line breaks and quotation marks as themselves, in its calls and in a result that is JSON."""

    def plain(text: str) -> str:
        return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), text)

    is_json = message.role == "tool" and message.text.startswith(('{"', '[{"'))
    calls = tuple(replace(call, arguments=plain(call.arguments)) for call in message.calls)
    return replace(message, text=plain(message.text) if is_json else message.text, calls=calls)


def recalled(
    found: Found, session: str, fate: Fate, text: str | None = None, later: tuple[Later, ...] = ()
) -> Recalled:
    """Of a masked message. `text` stands in for its passage."""
    return Recalled(
        role=found.message.role,
        voice=found.message.voice,
        text=text or excerpt(found.text, found.passage),
        time=found.message.time,
        later=later,
        session=session,
        turn=fate.turn,
        line=found.message.line,
        status=fate.status,
        compaction=fate.compaction,
    )


def later_of(search: Search, found: Found, mask: Mask | None = None) -> tuple[Later, ...]:
    def text(each: Found) -> str:
        shown = _spelled(each.message.full_text, mask) if mask else each.text
        return excerpt(shown, passage(shown, each.span if each.span and each.span[1] <= len(shown) else None))

    return tuple(
        Later(relation, each.message.role, text(each), each.message.time or search.date(each))
        for relation, each in search.later(found)
    )


class _Listed(Archive):
    """One conversation, all of which is read."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages

    def candidates(self, query: Query) -> Candidates:
        return Candidates(range(len(self._messages)), len(self._messages))

    def read(self, places: Iterable[int]) -> dict[int, Message]:
        return {place: self._messages[place] for place in places if 0 <= place < len(self._messages)}

    def spoken(self, conversation: int | None) -> Sequence[int]:
        return [at for at, message in enumerate(self._messages) if precedence(message) < 2][-MOST_SPOKEN:]


def _masks(store: Store, masking: Masking) -> Callable[[str], Mask]:
    @cache
    def mask(conversation: str) -> Mask:
        return mask_of(store.batches(conversation) if masking != "none" else [], masking)

    return mask


def mask_of(batches: Sequence[Batch], masking: Masking) -> Mask:
    return Mask(masking, (original.message for batch in batches for original in batch.originals))


def _stored(original: Original, text: str, mask: Mask, query: str | None) -> Stored:
    # Masked before it is cut, as half a secret is no longer known for one.
    text = mask(text) if query is None else _spelled(text, mask)
    if query is not None:
        text = excerpt(text, passage(text, next((hit.span for hit in rank(query, [text])), None)))
    said, name = original.message, mask(original.conversation)
    return Stored(
        role=said.role, voice=said.voice, text=text, time=said.time, id=original.id, conversation=name
    )


def _spelled(text: str, mask: Mask) -> str:
    """A secret may be known in either spelling."""
    text = mask(text)
    spelled = searchable(text)
    return text if spelled == text else mask(spelled)
