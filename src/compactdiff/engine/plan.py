"""Decide what stays: where to cut, and the passages that are protected. No I/O, so that a preview is free."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, takewhile
from operator import attrgetter
from typing import Literal, NamedTuple

from compactdiff.config.patterns import matches
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.context.validity import groups, late_results, steps
from compactdiff.engine.job import Job
from compactdiff.facts.reading import opens_a_turn
from compactdiff.facts.tools import results_of
from compactdiff.formats.providers.attached import held
from compactdiff.text.cues import DEFINES
from compactdiff.text.sentences import sentence_spans

_TAIL_SHARE = 0.1
"""Raw steps are the dearest way to keep anything, so they get little."""
_TURNS_SHARE = 0.35
_BRIDGE_TOKENS = 8
_FILLER_TOKENS = 18
_MOST_UNANSWERED = 4
_INSTRUCTIONS_SHARE, _MOST_INSTRUCTIONS = 0.2, 8
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class Plan:
    """The messages of a job in four parts, each in its order. Only `dropped` does not stay as it is."""

    head: tuple[Message, ...]
    """The system prompt."""
    dropped: tuple[Message, ...]
    request: tuple[Message, ...]
    """The current request and whatever else is pinned, where the tail does not reach back to them."""
    tail: tuple[Message, ...]
    room: int
    """The tokens left for whatever stands in for the dropped messages."""

    @property
    def kept(self) -> tuple[Message, ...]:
        return self.head + self.request + self.tail

    def around(self, *stand_ins: Message) -> list[Message]:
        """The compacted context, with these messages in place of the dropped ones."""
        return [*self.head, *stand_ins, *self.request, *self.tail]


def make_plan(job: Job, *, tail_share: float = _TAIL_SHARE) -> Plan:
    """Keep the newest step, the latest turns if they are small, and more steps up to `tail_share`."""
    messages, size = job.messages, job.meter.total
    start = head_size(messages)
    request, newest = current_request(messages), newest_step(messages)
    staying = {*pinned_indices(messages), *instructions(job)}.difference(range(start))
    apart = staying.difference(newest).union(request)
    gaps = sum(index + 1 not in staying for index in apart.difference(request))
    available = job.budget - size(messages[:start]) - _BRIDGE_TOKENS - _FILLER_TOKENS * gaps
    most = available - size(messages[index] for index in apart)

    cut, used, turns = len(messages), 0, 0
    for candidate in _step_starts(messages, start):
        used += size(messages[index] for index in range(candidate, cut) if index not in apart)
        if cut <= newest.start and used > min(tail_share * available, most):
            break
        cut = candidate
    used = traffic = 0
    for index in reversed(range(start, len(messages))):
        message = messages[index]
        tokens = 0 if index in apart else job.meter.message(message)
        is_talk = opens_a_turn(message) or (message.role == "assistant" and not message.calls)
        used, traffic = used + tokens, traffic + tokens * (not is_talk)
        if used > min(_TURNS_SHARE * available, most) or traffic > tail_share * available:
            break
        if opens_a_turn(message):
            cut, turns = min(cut, index), turns + 1
            if turns >= job.settings.compact.keep_turns:
                break
    # An earlier summary is never kept beside a new one.
    summaries = (index for index in range(cut, len(messages) - 1) if messages[index].voice == "summary")
    cut = max(summaries, default=cut - 1) + 1
    cut = _at_a_turn(messages, cut, request)
    for group in groups(messages) if _has_ties(messages) or not _opens_a_step(messages, cut) else ():
        if group[0] < cut <= group[-1] and group[0] not in staying:
            cut = _at_a_turn(messages, group[-1] + 1, request)

    before = tuple(messages[index] for index in sorted(staying) if index < cut)
    dropped = tuple(messages[index] for index in range(start, cut) if index not in staying)
    return Plan(messages[:start], dropped, before, messages[cut:], available - size(before + messages[cut:]))


def head_size(messages: Sequence[Message]) -> int:
    return next((index for index, message in enumerate(messages) if message.role != "system"), len(messages))


def current_request(messages: Sequence[Message]) -> list[int]:
    """The index of the latest message that the user typed, if there is one."""
    return next(([index] for index in reversed(range(len(messages))) if opens_a_turn(messages[index])), [])


def last_answer(messages: Sequence[Message]) -> int:
    """The index of the model's latest message. It has seen all before that, and nothing after."""
    spoken = (at for at in reversed(range(len(messages))) if messages[at].role == "assistant")
    return next((at for at in spoken if not messages[at].is_opaque), 0)


def newest_step(messages: Sequence[Message]) -> range:
    """The last step, and those before it that the model has not seen: results that a reminder follows."""
    starts = _step_starts(messages)
    start, seen, turns = next(starts, 0), last_answer(messages), 0
    for earlier in starts:
        turns += opens_a_turn(messages[start])
        if not 0 < seen < start - 1 or turns >= _MOST_UNANSWERED or messages[earlier].voice == "summary":
            break
        start = earlier
    return range(start, len(messages))


def pinned_indices(messages: Sequence[Message]) -> list[int]:
    """What every compaction keeps, in order: the current request, the newest step, and all that lasts."""
    newest = _with_groups(messages, newest_step(messages))
    return sorted({*current_request(messages), *newest, *lasting(messages)})


def lasting(messages: Sequence[Message]) -> set[int]:
    """What later requests depend on: the system prompt, changes of tools or settings, and running calls.

    Of a change that recurs, the first stays, as others may refer to it, and the last, which holds.
    """
    changes: dict[tuple[object, ...], list[int]] = {}
    for index, message in enumerate(messages):
        if message.role == "system" and message.attachments:
            changes.setdefault((message.text, *held(message)), []).append(index)
    ends = (index for places in changes.values() for index in (places[0], places[-1]))
    return {*range(head_size(messages)), *ends, *_with_groups(messages, late_results(messages).awaited)}


def instructions(job: Job) -> list[int]:
    """What the program said that stays as it is while small: with the request, or in the system's role.

    Of those that differ only in their numbers, as notes of the time do, the latest. A handoff has the rest.
    """
    messages, room = job.messages, job.budget * _INSTRUCTIONS_SHARE
    following = range(min(current_request(messages), default=len(messages)) + 1, len(messages))
    beside = takewhile(lambda at: (messages[at].role, messages[at].voice) == ("user", "injected"), following)
    later = (at for at in range(len(messages) - 1, head_size(messages), -1) if is_instruction(messages[at]))
    chosen: dict[str, int] = {}
    for index in chain(beside, later):
        form, size = _NUMBER.sub("", messages[index].text), job.meter.message(messages[index])
        if form not in chosen and size <= room and len(chosen) < _MOST_INSTRUCTIONS:
            chosen[form], room = index, room - size
    return list(chosen.values())


def is_instruction(message: Message) -> bool:
    return message.role == "system" and message.voice == "own" and not message.attachments


def _step_starts(messages: Sequence[Message], first: int = 0) -> Iterator[int]:
    """From the end, since most of a long conversation need not be looked at."""
    return (at for at in reversed(range(first, len(messages))) if at == first or _opens_a_step(messages, at))


def _opens_a_step(messages: Sequence[Message], index: int) -> bool:
    return not index or len(next(steps(messages[index - 1 : index + 1]))) == 1


def _has_ties(messages: Sequence[Message]) -> bool:
    return any(message.ties or message.running for message in messages)


def _with_groups(messages: Sequence[Message], indices: Iterable[int]) -> set[int]:
    wanted = set(indices)
    if not wanted or not _has_ties(messages):
        return wanted
    return {index for group in groups(messages) if not wanted.isdisjoint(group) for index in group}


def _at_a_turn(messages: Sequence[Message], cut: int, request: list[int]) -> int:
    """Start with the user, unless the cut is inside the current turn: an answer needs its question."""
    if not request or cut > request[0]:
        return cut
    return next(index for index in range(cut, request[0] + 1) if opens_a_turn(messages[index]))


# Find the passages that the user has protected: by a term, a pattern or a <retain> tag.

_OPENING_TAG = re.compile(r"""<retain(?:\s+level\s*=\s*["'“”]?(high|normal)["'“”]?)?\s*>""", re.IGNORECASE)
_CLOSING_TAG = re.compile("</retain>", re.IGNORECASE)
_TAG = re.compile(f"{_OPENING_TAG.pattern}|{_CLOSING_TAG.pattern}", re.IGNORECASE)
_LONGEST_DISCLOSURE = 2000
_AROUND_A_TERM = 200
_MESSAGE = attrgetter("message")


class Passage(NamedTuple):
    """`high` is kept word for word or the compaction fails; `normal` is ranked first."""

    message: int
    text: str
    level: Literal["high", "normal"]


def protected_passages(messages: Sequence[Message], settings: Settings, held: str = "") -> list[Passage]:
    """In order. `held` is the protected text that an earlier handoff has already."""
    passages: list[Passage] = []
    trusted = results_of(settings.compact.trusted_tools, messages)
    for index, message in enumerate(messages):
        if "<" in message.text:
            is_trusted = message.role == "system" or index in trusted
            passages += _retained(index, message.text if is_trusted else message.user_words)
        if settings.protect and message.user_words:
            passages += _disclosures(index, message.user_words, settings)
    for term in settings.keep:
        passages += _term(term, messages, held)
    by_message = groupby(sorted(dict.fromkeys(passages), key=_MESSAGE), key=_MESSAGE)
    return [passage for _, group in by_message for passage in _outermost(list(group))]


def without_tags(text: str) -> str:
    return _TAG.sub("", text)


def _outermost(passages: list[Passage]) -> Iterator[Passage]:
    """Without those that are part of another, which is kept word for word anyway."""
    exact = [passage for passage in passages if passage.level == "high"]
    return (p for p in passages if not any(p.text in other.text for other in exact if other != p))


def _retained(index: int, text: str) -> Iterator[Passage]:
    position = 0
    while opening := _OPENING_TAG.search(text, position):
        if not (closing := _CLOSING_TAG.search(text, opening.end())):
            return
        if inside := text[opening.end() : closing.start()].strip("\r\n"):
            yield Passage(index, inside, "normal" if (opening[1] or "").lower() == "normal" else "high")
        position = closing.end()


def _disclosures(index: int, text: str, settings: Settings) -> Iterator[Passage]:
    """The whole message, or of a long one the paragraphs that match."""
    pieces = [text] if len(text) <= _LONGEST_DISCLOSURE else text.split("\n\n")
    for piece in pieces:
        levels = [d.level for d in settings.protect if any(matches(f"(?i){p}", piece) for p in d.patterns)]
        if levels:
            yield Passage(index, piece.strip(), "high" if "high" in levels else "normal")


def _term(term: str, messages: Sequence[Message], held: str) -> list[Passage]:
    """The user's latest definition of a term; or their first sentence with it; or anyone's latest."""
    words = r"\s*".join(map(re.escape, term.split()))
    mention, definition = (re.compile(pattern, re.IGNORECASE) for pattern in (words, words + DEFINES))
    newest_first = range(len(messages) - 1, -1, -1)
    searches = [(definition, ((index, messages[index].user_words) for index in newest_first))]
    if not mention.search(held):
        searches.append((mention, ((index, message.user_words) for index, message in enumerate(messages))))
        searches.append((mention, ((index, messages[index].full_text) for index in newest_first)))
    for pattern, texts in searches:
        for index, text in texts:
            if found := pattern.search(text):
                return [Passage(index, _sentence_around(text, *found.span()), "high")]
    return []


def _sentence_around(text: str, start: int, end: int) -> str:
    offset = max(start - _AROUND_A_TERM, 0)
    # A tag ends a sentence, as a line break does.
    window = _TAG.sub(lambda tag: "\n" * len(tag[0]), text[offset : end + _AROUND_A_TERM])
    spans = [(a, b) for a, b in sentence_spans(window) if a < end - offset and b > start - offset]
    first, last = min([start - offset, *(a for a, _ in spans)]), max([end - offset, *(b for _, b in spans)])
    return text[offset + first : offset + last]
