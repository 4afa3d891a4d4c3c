"""Follow keywords through the compactions of a session."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.judges.literals import Literals
from compactdiff.context.fact import SURVIVED
from compactdiff.context.message import Message
from compactdiff.context.report import Cause, CompactionReport, JudgedFact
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


def holds(text: str, words: str) -> bool:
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
