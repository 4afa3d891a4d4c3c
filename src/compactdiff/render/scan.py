"""A list of sessions for the terminal."""

from compactdiff.context.text import one_line
from compactdiff.evaluate.scan import Scan, ScannedSession
from compactdiff.render.terminal import Screen, Sheet, clip, pad
from compactdiff.render.wording import agent, count, joined

_INDENT = 12


def render_scan(scan: Scan, screen: Screen, *, every: bool = False) -> str:
    """`every` lists the sessions that were never compacted too."""
    if not scan.sessions:
        return "No session found.\n"
    compacted, sheet = [session for session in scan.sessions if session.compactions], Sheet(screen)
    for session in scan.sessions if every else compacted:
        _session(session, sheet)
    if sheet.lines:
        sheet.line()
    sheet.line(("strong", f"{len(compacted):,} of {count(len(scan.sessions), 'session')} compacted"))
    if lost := sum(session.instructions_lost for session in compacted):
        sheet.line(("strong", f"{count(lost, 'instruction')} lost or altered"))
    if tokens := sum(session.reread_tokens for session in scan.sessions):
        sheet.line(("strong", f"{tokens:,} tokens spent on reading files again"))
    if not every and len(compacted) < len(scan.sessions):
        sheet.line(("faint", "--all lists the others too."))
    return str(sheet)


def _session(session: ScannedSession, sheet: Sheet) -> None:
    title = clip(session.title or session.id, sheet.screen.width - _INDENT)
    sheet.line(("plain", pad((session.updated or "")[:10], _INDENT)), ("strong", title))
    rereads = session.reread_tokens and f"{session.reread_tokens:,} tokens read again"
    figures = joined(agent(session.format), count(session.compactions, "compaction"), rereads)
    doubts = joined(
        session.turns_lost and f"{count(session.turns_lost, 'turn')} no longer held",
        session.unreadable_summaries and f"{count(session.unreadable_summaries, 'summary')} unreadable",
        session.is_damaged and "log damaged",
    )
    sheet.say(("plain", figures), ("doubt", doubts and f" · {doubts}"), indent=_INDENT)
    # The path is never cut, since it is what the user copies next.
    name = one_line(session.path + (f" --session {session.id}" if session.shares_file else ""))
    sheet.line(("plain", " " * _INDENT), ("faint", name))
    for loss in session.worst_losses:
        label, quote = f"{loss.verdict} in {loss.compaction}", clip(loss.text, sheet.screen.width - 27)
        sheet.line(("plain", " " * _INDENT), ("bad", f"{label:<13}"), ("plain", f"“{quote}”"))
