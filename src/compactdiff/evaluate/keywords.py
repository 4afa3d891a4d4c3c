"""Follow keywords through the compactions of a session, and try to get the lost ones back."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec.structs import replace

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.judges.literals import Literals
from compactdiff.audit.recall import recall_from_log
from compactdiff.context.fact import SURVIVED
from compactdiff.context.message import Message
from compactdiff.context.report import Cause, CompactionReport, JudgedFact
from compactdiff.context.session import Session
from compactdiff.context.text import one_line
from compactdiff.evaluate.results import Keyword, KeywordSource
from compactdiff.evaluate.stand_in import is_by_stand_in

_DETAILS = ("name", "value", "entity")


@dataclass(frozen=True)
class Step:
    """A compaction with its report."""

    crossing: Crossing
    report: CompactionReport

    @property
    def sent(self) -> tuple[Message, ...]:
        return (*self.crossing.reloaded, *self.crossing.compaction.after)

    @cached_property
    def before(self) -> Literals:
        return Literals(self.crossing.before)

    @cached_property
    def after(self) -> Literals:
        return Literals(self.sent)


def follow_keyword(text: str, source: KeywordSource, steps: Sequence[Step], session: str) -> Keyword:
    """Look for the words themselves, in any case but not inside a longer word."""
    start = next((number for number, step in enumerate(steps) if step.before.find(text)), len(steps))
    faced = steps[start:]
    sent = tuple(_is_sent(text, step) for step in faced)
    cause = _cause(faced[sent.index(False)]) if sent[-1:] == (False,) else None
    return Keyword(text=text, source=source, session=session, in_history=bool(faced), sent=sent, cause=cause)


def follow_facts(steps: Sequence[Step], session: str) -> Iterator[Keyword]:
    """The protected texts, and the names and values that the user typed, by the audit's verdicts."""
    verdicts: dict[str, dict[int, JudgedFact]] = defaultdict(dict)
    for number, step in enumerate(steps):
        for fact in step.report.facts:
            if fact.kind == "protected" or (fact.kind in _DETAILS and fact.role == "user"):
                verdicts[fact.id][number] = fact
    for by_step in verdicts.values():
        facts = list(by_step.values())
        if all(fact.verdict != "superseded" for fact in facts):
            sent = tuple(_verdicts_since_said(by_step, len(steps)))
            yield Keyword(
                text=facts[0].text,
                source="own" if facts[0].kind == "protected" else "found",
                session=session,
                in_history=bool(sent),
                sent=sent,
                cause=next(filter(None, (f.cause for f in facts)), None) if sent[-1:] == (False,) else None,
            )


def surroundings(text: str, messages: Sequence[Message], width: int) -> tuple[str, str]:
    """The characters on either side of a keyword, in the line that first said it."""
    wanted = re.compile(re.escape(text), re.IGNORECASE)
    for message in messages:
        said = message.full_text
        if match := wanted.search(said):
            left, right = said[max(match.start() - width, 0) : match.start()], said[match.end() :][:width]
            return left.rpartition("\n")[2], right.partition("\n")[0]
    return "", ""


def _holds(text: str, words: str) -> bool:
    return one_line(words).casefold() in one_line(text).casefold()


def _is_sent(text: str, step: Step) -> bool | None:
    if step.after.find(text):
        return True
    return None if step.report.hidden_summary else False


def _cause(step: Step) -> Cause | None:
    """With any other summariser, nothing here can tell what it was shown."""
    if is_by_stand_in(step.report.summary):
        return "never-shown"
    return "cut" if step.report.kind in ("trim", "clear") else None


def _verdicts_since_said(by_step: dict[int, JudgedFact], steps: int) -> Iterator[bool | None]:
    """The audit stops following a detail once it is gone, so the last verdict stands."""
    said = (n for n, fact in by_step.items() if fact.message is not None or fact.verdict != "unknown")
    verdict = "unknown"
    for number in range(next(said, steps), steps):
        verdict = by_step[number].verdict if number in by_step else verdict
        yield None if verdict == "unknown" else verdict in SURVIVED


# Try to get lost items back, instead of taking it on trust that the originals exist.

Recall = Callable[[str], Any]
_WITNESS, _MOST_SEARCHED = 12, 3


class LogRecall:
    """Asks the `recall` command's search, over only the messages that could answer, to stay quick."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __call__(self, text: str) -> bool:
        wanted = one_line(text).casefold()
        holders = islice((message for message, words in self._originals if wanted in words), _MOST_SEARCHED)
        narrowed = replace(self._session, compactions=(), messages=tuple(holders))
        found = recall_from_log(text, narrowed, masking="none")
        return any(_holds(passage.text, text) for passage in found.passages)

    @cached_property
    def _originals(self) -> list[tuple[Message, str]]:
        messages = dict.fromkeys(m for compaction in self._session.compactions for m in compaction.before)
        return [(message, one_line(message.full_text).casefold()) for message in messages]


def is_recalled(text: str, recall: Recall, history: Sequence[Message]) -> bool:
    """The reply must hold more of the original than the query does, as "no match for X" holds X too."""
    left, right = surroundings(text, history, _WITNESS)
    witnesses = [words for words in (left + text, text + right) if len(words.strip()) > len(text) + 1]
    query = text if witnesses else text.rpartition(" ")[0] or text[:-1] or text
    return any(_holds(found, words) for found in _passages(recall(query)) for words in witnesses or [text])


def _passages(reply: Any) -> Iterator[str]:
    """The text in whatever a store returns: a string, messages, records or objects."""
    if isinstance(reply, str):
        yield reply
    elif fields := [getattr(reply, name) for name in ("text", "content") if hasattr(reply, name)]:
        yield from _passages(fields)
    elif isinstance(reply, Iterable):
        for item in reply.values() if isinstance(reply, Mapping) else reply:
            yield from _passages(item)
    else:
        yield str(reply)
