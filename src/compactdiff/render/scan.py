"""A list of sessions for the terminal."""

from collections.abc import Iterator

from compactdiff.context.text import one_line
from compactdiff.evaluate.scan import Scan, ScannedSession
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, clip, pad

_INDENT = " " * 12


def render_scan(scan: Scan, screen: Screen, *, every: bool = False) -> str:
    """`every` lists the sessions that were never compacted too."""
    if not scan.sessions:
        return "No session found.\n"
    compacted = [session for session in scan.sessions if session.compactions]
    rows = [row for session in (scan.sessions if every else compacted) for row in _rows(session, screen)]
    lost, tokens = sum(s.instructions_lost for s in compacted), sum(s.reread_tokens for s in scan.sessions)
    totals = (
        f"{len(compacted):,} of {wording.count(len(scan.sessions), 'session')} compacted",
        f"{wording.count(lost, 'instruction')} lost or altered" if lost else "",
        f"{tokens:,} tokens spent on reading files again" if tokens else "",
    )
    lines = [*rows, *[""] * bool(rows), *(screen.paint("strong", total) for total in totals if total)]
    if not every and len(compacted) < len(scan.sessions):
        lines.append(screen.paint("faint", "--all lists the others too."))
    return "\n".join(lines) + "\n"


def _rows(session: ScannedSession, screen: Screen) -> Iterator[str]:
    title = clip(session.title or session.id, screen.width - len(_INDENT))
    yield pad((session.updated or "")[:10], len(_INDENT)) + screen.paint("strong", title)
    figures = wording.joined(
        wording.agent(session.format),
        wording.count(session.compactions, "compaction"),
        session.reread_tokens and f"{session.reread_tokens:,} tokens read again",
    )
    doubts = wording.joined(
        session.turns_lost and f"{wording.count(session.turns_lost, 'turn')} no longer held",
        session.unreadable_summaries
        and f"{wording.count(session.unreadable_summaries, 'summary')} unreadable",
        session.is_damaged and "log damaged",
    )
    yield screen.paragraph([("plain", figures), ("doubt", doubts and f" · {doubts}")], indent=len(_INDENT))
    # The path is never cut, since it is what the user copies next.
    name = one_line(session.path + (f" --session {session.id}" if session.shares_file else ""))
    yield _INDENT + screen.paint("faint", name)
    for loss in session.worst_losses:
        label = screen.paint("bad", f"{f'{loss.verdict} in {loss.compaction}':<13}")
        yield f"{_INDENT}{label}“{clip(loss.text, screen.width - 27)}”"
