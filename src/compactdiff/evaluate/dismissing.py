"""Dismiss a line by its id, and take that back."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from compactdiff.audit.dismissals import Line, every_line, id_of, is_users, project_of, save
from compactdiff.audit.lineage import fact_id
from compactdiff.audit.privacy import Mask
from compactdiff.audit.trail import Trail
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.session import Session
from compactdiff.engine.session import lines_of, until
from compactdiff.facts.instructions import instructions_in
from compactdiff.facts.reading import Reading, originals
from compactdiff.text.sentences import sentence_spans

_LONGEST = 2000


def dismiss(id: str, sessions: Iterable[Session], settings: Settings) -> Line:
    """In the project of the first session that has it."""
    for session in sessions:
        if line := next((line for line in _lines(session, settings, id) if line.id == id), None):
            mask = Mask("secrets", (message for message in originals(session) if message.user_words))
            line = replace(line, text=mask(line.text)[:_LONGEST], project=project_of(session.cwd))
            save(dict.fromkeys([*every_line(), line]))
            return line
    raise InputError(
        f"no line has the id {id!r}; copy one from diff, rules or hook preview --ids, and give the same log"
    )


def undo(id: str) -> Line:
    """In this project, or else in the one that dismissed it last."""
    lines, here = every_line(), project_of(None)
    found = sorted((line for line in lines if line.id == id), key=lambda line: line.project == here)
    if not found:
        raise InputError(f"{id!r} is not dismissed; see what is with: compactdiff dismiss --list")
    save(line for line in lines if line != found[-1])
    return found[-1]


def _lines(session: Session, settings: Settings, wanted: str) -> Iterator[Line]:
    """All that any command may show, what is quickest to find first."""
    reading = Reading(originals(session), settings)
    facts = instructions_in(reading)
    yield from (Line(fact_id(fact), fact.text, fact.role == "user") for fact in facts)
    typed = (said.text for said in reading.said if said.speech in ("said", "chose"))
    quoted = [words[start:end] for words in typed for start, end in sentence_spans(words)]
    yield from (Line(id_of(text), text, True) for text in (*quoted, *(fact.text for fact in facts)))
    for case in Trail().follow(session.compactions, replace(settings, judge="lexical")):
        if any(fact.id == wanted and fact.kind == "protected" for fact in case.facts):
            raise InputError("that text is pinned or protected; see: compactdiff pin --list")
        yield from (Line(fact.id, fact.text, is_users(fact)) for fact in case.facts)
    for compaction in reversed(session.compactions):
        if compaction.kind != "prune":
            yield from lines_of(until(session, compaction), settings)
