"""The tool with which an agent gets back what left its context."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.message import ID_PATTERN, Message, original_id
from compactdiff.context.offered_tool import RECALL_TOOL, OfferedTool
from compactdiff.context.session import iso_time
from compactdiff.context.text import fenced, shorten, well_formed
from compactdiff.context.tokens import count_text
from compactdiff.store.database import StoreError
from compactdiff.store.search import DATA, RELATIONS, Found, Models, Search
from compactdiff.store.store import StoreOrPlace, archive_of, open_store
from compactdiff.text.ranking import Span, passage

_ARGUMENTS = {
    "query": ("string", "A question, a few distinctive words, a name or a phrase."),
    "id": ("string", "The id of one original, such as m3f9a1c07be42."),
    "offset": ("integer", "With `id`: the character to start at, to read on in a long original."),
}
_ID = re.compile(rf"\b{ID_PATTERN}\b")
_USAGE = (
    "Give `query` (text to search for) or `id` (text, with an optional `offset`). Do not retry as it was."
)
_LONGEST_QUERY = 1_000
_CHARACTERS_A_TOKEN = 6  # A generous first guess at a page, which is then cut to fit.
_WIDER = 1_200
"""The characters on either side of a match, where few matches leave room for them."""
_MOST_MISSES, _LEAST_ROOM = 8, 20

_log = logging.getLogger("compactdiff")


class RecallTool(OfferedTool):
    """Searches and reads one conversation's originals. It answers every call in words, and never raises.

    `max_tokens` caps the recalled text of one answer. With `models`, a search also goes by meaning.
    """

    name = RECALL_TOOL
    description = (
        "Get back the exact text of earlier messages and tool results that were removed from this "
        "conversation to save room. Give `query` to search them, or `id` to read one whose id a marker or a "
        "search showed."
    )

    def __init__(
        self, store: StoreOrPlace, conversation: str, *, max_tokens: int = 2_000, models: Models | None = None
    ) -> None:
        if not isinstance(conversation, str):  # None would search every conversation.
            raise TypeError("a recall tool needs the name of its conversation")
        self._store = open_store(Settings(), store)
        self._conversation = conversation
        self._max_tokens = max_tokens
        self._models = models

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        fields = {name: {"type": kind, "description": text} for name, (kind, text) in _ARGUMENTS.items()}
        return {"type": "object", "properties": fields}

    def __call__(self, /, query: object = None, id: object = None, offset: object = 0, **_: object) -> str:
        query, id, start = query or "", id or "", str(offset or 0).removesuffix(".0")
        if not (isinstance(query, str) and isinstance(id, str) and (query + id).strip()):
            return _USAGE
        if not re.fullmatch("[0-9]{1,12}", start):
            return "`offset` must be a whole number from 0. Do not retry as it was."
        try:
            if id.strip() or _ID.fullmatch(query.strip()):
                return well_formed(self._read(id.strip() or query.strip(), int(start)))
            return well_formed(self._search(query.strip()[:_LONGEST_QUERY]))
        except StoreError:
            return "The store of originals cannot be reached. Do not retry now; go on with what you have."

    def _read(self, id: str, offset: int) -> str:
        found = _ID.search(id.lower())  # A model may copy the marker's brackets along with the id.
        original = found and self._store.fetch(self._conversation, found[0])
        if not original:
            return (
                f"No original has the id {shorten(id, 40)!r}. Do not retry it: search with `query`, "
                "get the content from its source again, or ask the user."
            )
        text = original.message.full_text
        if offset and offset >= len(text):
            return f"{original.id} has only {len(text)} characters, so there is no more. Do not retry."
        page = text[offset : offset + self._max_tokens * _CHARACTERS_A_TOKEN]
        end = offset + len(_fitting(page, self._max_tokens))
        label = _label(original.message, offset, end - offset < len(text))
        parts = [DATA, f"{label}\n{fenced(text[offset:end])}"]
        if end < len(text):
            parts.append(f'To read on, call {self.name} with id="{original.id}" and offset={end}.')
        return "\n\n".join(parts)

    def _search(self, query: str) -> str:
        archive = archive_of(self._store, self._conversation)
        try:
            search = Search(archive, query, self._models)
        except InputError as error:
            if not self._models:
                raise
            _log.warning("recall goes by words alone, as its model cannot be used: %s", error)
            self._models, search = None, Search(archive, query)
        if not search.matches:
            return (
                f"Nothing removed from this conversation matches {shorten(query, 80)!r}. Do not retry these "
                "words: try fewer or other ones once, then go on without it or ask the user."
            )
        more = f"To read more of one, call {self.name} with its id, and an offset if it is long."
        reply = _Reply(search, archive.saved, self._max_tokens - count_text(f"{DATA}\n\n{more}"))
        return f"{DATA}\n{reply}\n\n{more}"


class _Shown(NamedTuple):
    date: str
    block: str
    correction: tuple[int, str] | None = None


class _Reply:
    """As many of a search's results as the room takes, in stretches of conversation with the best first."""

    def __init__(self, search: Search, saved: Callable[[int], float], room: int) -> None:
        self._search, self._saved, self._room = search, saved, room
        self._shown: dict[int, _Shown] = {}
        fitted: dict[str, Found] = {}
        misses = 0
        for found in search.found:
            said = found.text[slice(*found.passage)]
            if said not in fitted and misses < _MOST_MISSES:
                if self._add(found, found.passage):
                    fitted[said] = found
                else:
                    misses += 1
        for found in fitted.values():
            if found.is_match and (wider := passage(found.text, found.span, _WIDER)) != found.passage:
                self._add(found, wider)
        if not any(found.is_match for found in fitted.values()):
            best = search.matches[0]
            start, _ = best.span or best.passage
            end = start + len(_fitting(best.text[start : best.passage[1]], max(room, _LEAST_ROOM)))
            self._shown = self._entries(best, (start, end))

    def __str__(self) -> str:
        """A blank line stands for whatever is left out."""
        lines, last_date, beside = [], None, set[int]()
        for stretch in self._stretches():
            if not beside.issuperset(stretch):
                lines.append("")
                # One correction of several turns follows the last of them.
                last = {later[0]: at for at in stretch if (later := self._shown[at].correction)}
                for place in stretch:
                    date, block, later = self._shown[place]
                    lines += [block] if date == last_date else [f"## {date}", block]
                    last_date = date
                    if later and last[later[0]] == place and not (place + 1 == later[0] in stretch):
                        beside.add(later[0])
                        lines.append(later[1] + "\n" * (place != stretch[-1]))
        return "\n".join(lines)

    def _stretches(self) -> Iterator[range]:
        done: set[int] = set()
        for place in self._shown:
            if place not in done:
                start = next(at for at in count(place, -1) if at - 1 not in self._shown)
                stretch = range(start, next(at for at in count(place) if at not in self._shown))
                done.update(stretch)
                yield stretch

    def _add(self, found: Found, span: Span) -> bool:
        """Whether there was room. A statement is never shown without its correction."""
        before = self._shown
        self._shown = before | self._entries(found, span)
        if count_text(str(self)) > self._room:
            self._shown = before
        return self._shown is not before

    def _entries(self, found: Found, span: Span) -> dict[int, _Shown]:
        later, last = dict(self._search.later(found)), found.place
        entries = {last: _Shown(self._date(found), _block(found, span, with_id=found.is_match))}
        if answer := later.get("answer"):
            notes = [RELATIONS["answer"]] * (answer.place != last + 1)
            last = answer.place
            entries[last] = self._shown.get(last) or _Shown(self._date(answer), _block(answer, notes=notes))
        if correction := later.get("correction"):
            notes = [RELATIONS["correction"], *{self._date(correction)} - {entries[last].date}]
            block = _block(correction, notes=notes)
            entries[last] = entries[last]._replace(correction=(correction.place, block))
        return entries

    def _date(self, found: Found) -> str:
        return self._search.date(found) or f"undated, stored {iso_time(self._saved(found.place))[:10]}"


def speaker(message: Message) -> str:
    """Who a message is from. Summaries and injected text have the user's role, but not the user's voice."""
    if message.voice != "own":
        return "summary" if message.voice == "summary" else f"{message.voice} text"
    if message.role == "tool":
        return "tool error" if message.is_error else "tool result"
    return message.role


def _block(
    found: Found, span: Span | None = None, notes: Sequence[str] = (), *, with_id: bool = False
) -> str:
    start, end = span or found.passage
    label = _label(found.message, start, end - start < len(found.text), notes, with_id=with_id)
    return "\n".join([label, fenced(found.text[start:end].strip("\n"))])


def _label(
    message: Message, start: int, is_cut: bool, notes: Sequence[str] = (), *, with_id: bool = True
) -> str:
    about = [speaker(message)]
    if with_id or is_cut:
        about.append(f"id {original_id(message)}")
    if is_cut:
        about.append(f"from character {start} of {len(message.full_text)}")
    if kinds := sorted({attachment.kind for attachment in message.attachments} - {"reasoning"}):
        about.append(f"{' and '.join(kinds)} content not shown")
    return f"[{', '.join([*about, *notes])}]"


def _fitting(text: str, room: int) -> str:
    while len(text) > 1 and (tokens := count_text(text)) > room:
        text = text[: max(len(text) * room // tokens, 1)]
    return text
