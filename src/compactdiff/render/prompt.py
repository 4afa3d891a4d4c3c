"""What the agent lacks, ready to paste back into it."""

from itertools import takewhile

from compactdiff.audit.crossing import cross_all
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.config.settings import Settings
from compactdiff.context.report import JudgedFact, Report
from compactdiff.context.session import Session
from compactdiff.engine.handoff.notes import Note, NoteKind
from compactdiff.engine.session import put_back, put_back_notes, until
from compactdiff.render import wording
from compactdiff.render.digest import lost_instructions
from compactdiff.render.terminal import harmless


def render_prompt(
    session: Session, settings: Settings, masking: Masking = "secrets", *, number: int = 0, recall: str = ""
) -> str:
    """The record for the compaction of this number, or the last; empty if the context lacks nothing.

    Unlike a hook it comes late, so it leaves out what has been said again, put back or taken back since.
    """
    crossings = cross_all(session.compactions)
    places = [place for place, crossing in enumerate(crossings) if crossing.index]
    if not places:
        return ""
    crossing, *later = crossings[places[number - 1] :]
    prunes = takewhile(lambda each: not each.index, later)
    since = [message for each in (crossing, *prunes) for message in each.following]
    originals = [*until(session, crossing.compaction), *since]
    context = [*crossing.sent, *since]
    text = put_back(originals, context, settings, recall=recall, session=session, masking=masking).text
    return text and harmless(Mask(masking)(text)) + "\n"


def prompt_from(report: Report) -> str:
    """For a conversation whose originals are gone: as much of the record as its report quotes."""
    notes = [
        Note(kind=_kind(f), text=f.text + wording.about(f), turn=f.origin.turn or 0, order=(place, 0))
        for place, f in enumerate(lost_instructions(report))
    ]
    text = put_back_notes(notes)
    return text and harmless(text) + "\n"


def _kind(fact: JudgedFact) -> NoteKind:
    if fact.kind == "protected":
        return "pinned"
    return "system" if fact.role == "system" else "rule" if fact.grounds == "unmistakable" else "said"
