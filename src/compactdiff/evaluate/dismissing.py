"""Dismiss a line by its id, and take that back."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from compactdiff.audit.dismissals import Line, every_line, is_users, project_of, save
from compactdiff.audit.lineage import fact_id
from compactdiff.audit.privacy import Mask
from compactdiff.audit.trail import Trail
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.session import Session
from compactdiff.context.text import shorten
from compactdiff.engine.session import lines_of, until
from compactdiff.facts.instructions import find_instructions
from compactdiff.facts.reading import originals

_LONGEST = 2000


def dismiss(id: str, sessions: Iterable[Session], settings: Settings) -> Line:
    """In the project of the first session that has it."""
    for session in sessions:
        if line := next((line for line in _lines(session, settings, id) if line.id == id), None):
            mask = Mask("secrets", (message for message in originals(session) if message.user_words))
            text = mask(line.text)
            text = text if len(text) <= _LONGEST else shorten(text, _LONGEST)
            line = replace(line, text=text, project=project_of(session.cwd))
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
    yield from (Line(fact_id(f), f.text, f.role == "user") for f in find_instructions(originals(session)))
    for case in Trail().follow(session.compactions, replace(settings, judge="lexical")):
        if any(fact.id == wanted and fact.kind == "protected" for fact in case.facts):
            raise InputError("that text is pinned or protected; see: compactdiff pin --list")
        yield from (Line(fact.id, fact.text, is_users(fact)) for fact in case.facts)
    for compaction in reversed(session.compactions):
        if compaction.kind != "prune":
            yield from lines_of(until(session, compaction), settings)
