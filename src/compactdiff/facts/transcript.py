"""A lean transcript that keeps who said what, in chunks that fit a model's window.

Sent as messages, an agent's history would need its tool definitions, and would invite the model to carry on.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from compactdiff.context.message import Message
from compactdiff.context.text import fenced, one_line
from compactdiff.context.tokens import TokenCounter
from compactdiff.facts.reading import Reading, Speech, asks_the_user
from compactdiff.facts.shapes import bare_output, decoded, edits_of, title, viewed_file
from compactdiff.facts.tools import Step, is_search
from compactdiff.text.records import GAP

_SPEAKERS: dict[Speech, str] = {
    "said": "user, turn {}",
    "chose": "user, turn {}, answering",
    "answer": "assistant",
    "progress": "assistant",
    "asked": "assistant asks",
    "system": "system",
    "summary": "earlier summary, not the user's words",
    "injected": "added by the agent program, not the user's words",
}
_OUTPUT, _REPORT = 320, 1600
_LEAST_BULK = 8000
"""Tokens. Beyond this, tool traffic gets no more than the conversation itself takes."""
_SHORTEST_CUT = 60  # characters
_LONGEST_COUNTED = 400_000


class Entry(NamedTuple):
    speaker: str
    text: str
    is_bulk: bool = False
    """Tool traffic and notices, which are cut first."""

    @property
    def is_users(self) -> bool:
        return self.speaker.startswith("user")

    def __str__(self) -> str:
        """Text of several lines is fenced, so that none of them can open an entry."""
        is_one_line = len(self.text.splitlines()) < 2
        return (
            f"[{self.speaker}] {self.text}".rstrip()
            if is_one_line
            else f"[{self.speaker}]\n{fenced(self.text)}"
        )


def entries(reading: Reading, mask: Callable[[str], str], is_wanted: Callable[[int], bool]) -> list[Entry]:
    """All that was said, and a glimpse of each call, in the messages whose index is wanted.

    Text is masked before it is cut, since half a key is no longer recognised as one.
    """
    placed: list[tuple[int, Entry]] = []
    date = ""
    for said in reading.said:
        if is_wanted(said.message):
            speaker = _SPEAKERS[said.speech].format(said.turn) + f", {said.date}" * (said.date != date)
            entry = Entry(speaker, mask(said.text), said.speech == "injected")
            placed.append((said.message, abridged(entry, _REPORT) if entry.is_bulk else entry))
            date = said.date
    for step in reading.steps:
        if is_wanted(step.message) and not asks_the_user(step.call):
            placed.append((step.message, _call(step, reading.messages, mask)))
    return [entry for _, entry in sorted(placed, key=itemgetter(0)) if entry.text or entry.is_bulk]


def _call(step: Step, messages: Sequence[Message], mask: Callable[[str], str]) -> Entry:
    """What a file said is evidence, and the agent's remarks hold the conclusion."""
    use, output = step.use, "" if step.result is None else bare_output(messages[step.result].text)
    if step.failed or step.result is None:
        what, length = f"{title(step, mask)} {'failed' if step.failed else 'has not returned'}", _OUTPUT
    elif path := viewed_file(step):
        what, length = f"read {mask(path)}", 0
    elif use.edits and not use.command:
        what, length = f"wrote to {mask(', '.join(use.edits))}", _OUTPUT
        output = "\n".join(edit.new for edit in edits_of(decoded(step.call.arguments)))
    else:
        what, length = title(step, mask), 0 if is_search(step.call, use) and output else _OUTPUT
        length = _REPORT if length and not use.command else length
    text = one_line(mask(output)) if length else ""
    return abridged(Entry(f"tool {one_line(what)}", text, is_bulk=True), length)


def lean(transcript: Sequence[Entry], room: int, count: TokenCounter) -> list[Entry]:
    """With as much of the bulk as fits beside the conversation: first shorter, and then only the latest."""
    spoken = sum(_size(entry, count) for entry in transcript if not entry.is_bulk)
    share = min(max(spoken, _LEAST_BULK), max(room - spoken, room // 8))
    for length in (_REPORT, _OUTPUT * 2, _OUTPUT // 2, _SHORTEST_CUT):
        kept = [abridged(entry, length) if entry.is_bulk else entry for entry in transcript]
        sizes = [_size(entry, count) * entry.is_bulk for entry in kept]
        if sum(sizes) <= share:
            return kept
    to_the_end = list(accumulate(reversed(sizes)))[::-1]
    return [entry for entry, size in zip(kept, to_the_end, strict=True) if not entry.is_bulk or size <= share]


def latest_within(transcript: Sequence[Entry], room: int, count: TokenCounter) -> list[Entry]:
    """Cut an entry that would take most of the room, and if that is not enough leave out the oldest."""
    kept = list(transcript)
    if sum(_size(entry, count) for entry in kept) > room:
        kept = [abridged(entry, room) for entry in kept]
    to_the_end = list(accumulate(_size(entry, count) for entry in reversed(kept)))[::-1]
    return [entry for entry, size in zip(kept, to_the_end, strict=True) if size <= room]


def abridged(entry: Entry, characters: int) -> Entry:
    text, half = entry.text, characters // 2
    if len(text) <= characters:
        return entry
    return entry._replace(text=f"{text[:half]} {GAP} {text[len(text) - half :]}")


def chunks(transcript: Iterable[Entry], room: int, count: TokenCounter) -> list[str]:
    """Texts of at most `room` tokens. A larger entry goes on in the next, under the same speaker."""
    groups: list[list[str]] = []
    left = 0
    for entry in transcript:
        for piece, size in _pieces(entry, room, count):
            if size > left:
                groups.append([])
                left = room
            groups[-1].append(str(piece))
            left -= size
    return ["\n".join(group) for group in groups]


def _pieces(entry: Entry, room: int, count: TokenCounter) -> Iterator[tuple[Entry, int]]:
    text, size = entry.text, _size(entry, count)
    if size <= room or len(text) <= 1:
        yield entry, size
        return
    middle = len(text) // 2
    middle = text.rfind("\n", middle // 2, middle) + 1 or text.rfind(" ", middle // 2, middle) + 1 or middle
    for half in (text[:middle], text[middle:]):
        yield from _pieces(entry._replace(text=half), room, count)


def _size(entry: Entry, count: TokenCounter) -> int:
    """A text far beyond any window is sized from its start: it will be cut or split in any case."""
    text = str(entry)
    sample = text[:_LONGEST_COUNTED]
    return count(sample) * len(text) // len(sample) + 1
