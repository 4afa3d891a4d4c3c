"""A ledger for the terminal, and the phrases and choices that its other views share."""

from pathlib import PurePath

from msgspec.structs import replace

from compactdiff.context.text import shorten
from compactdiff.evaluate.habits import keep_lines
from compactdiff.evaluate.results import (
    CHECK_TITLES,
    Check,
    FrequentLoss,
    Generation,
    Habits,
    Ledger,
    PlacedFinding,
    Rate,
)
from compactdiff.render.terminal import Screen, Sheet, Span, Style, clip
from compactdiff.render.wording import MARKS, count, joined, percent, text_mark, turns

VERDICTS = {"passed": "The gate passed.", "failed": "The gate failed.", "void": "The gate could not judge."}
SAFEST = "Rules are safest in AGENTS.md or CLAUDE.md too."
NO_PROJECT = "No known project"
_MOST_POINTS = 10
_COLUMN, _BAR, _LONGEST = 19, 20, 300
_MOST_FINDINGS, _MOST_WARNINGS = 10, 5


def overview(ledger: Ledger) -> str:
    if ledger.subject == "sessions" and not ledger.sessions and ledger.warnings:
        return "no compacted log could be read"
    compactions = count(len(ledger.compactions), "compaction") if ledger.compactions else "no compaction"
    runs = count(ledger.sessions, "trial" if ledger.subject == "compactor" else "session")
    rate = ledger.loss_rate
    loss = rate is not None and f"worst loss rate {percent(rate)} ({ledger.loss_terms})"
    gone = ledger.compactions[-1].lost_turns if ledger.compactions and ledger.subject == "session" else ()
    turns_lost = gone and f"{turns(gone)} no longer held"
    return joined(ledger.subject != "session" and runs, compactions, loss, turns_lost)


def share(rate: Rate, ledger: Ledger) -> str:
    """One session is no sample, so it gets no interval. Unknown cases leave a range."""
    if rate.unknown:
        cases = rate.total + rate.unknown
        return f"between {percent(rate.count / cases)} and {percent((rate.count + rate.unknown) / cases)}"
    interval = f", CI {percent(rate.low)[:-1]}-{percent(rate.high)}" if ledger.subject != "session" else ""
    return percent(rate.share) + interval


def check_share(check: Check, ledger: Ledger) -> str:
    """The control is always 100% in a valid test, which says nothing of the compaction."""
    return share(check.rate, ledger) if check.rate and check.name != "control" else ""


def point(generation: Generation, ledger: Ledger) -> str:
    rate = generation.rate
    unknown = f"; {rate.unknown:,} unknown" if rate.unknown else ""
    return f"{share(replace(rate, unknown=0), ledger)} ({count(rate.total, 'keyword')} faced it{unknown})"


def curve(ledger: Ledger) -> list[Generation]:
    """Nothing for a single point; of a long curve, the start and the end."""
    points = list(ledger.curve) if len(ledger.curve) > 1 else []
    return points[: _MOST_POINTS - 1] + points[_MOST_POINTS - 1 :][-1:]


def worth_showing(ledger: Ledger) -> list[PlacedFinding]:
    """`full-history` stands among the warnings already."""
    return [f for f in ledger.findings if f.fails or (f.severity != "note" and f.code != "full-history")]


def where(finding: PlacedFinding, ledger: Ledger) -> str:
    source = PurePath(finding.path).name if finding.path else finding.session
    compaction = finding.compaction and f"compaction {finding.compaction}"
    return joined(ledger.sessions > 1 and source, compaction, finding.line and f"line {finding.line}")


def kinds(habits: Habits) -> str:
    return ", ".join(f"{loss.kind} {loss.rate}" for loss in habits.kinds if loss.rate.count) or "nothing"


def by_project(habits: Habits) -> dict[str | None, list[FrequentLoss]]:
    projects: dict[str | None, list[FrequentLoss]] = {}
    for loss in habits.losses:
        projects.setdefault(loss.project, []).append(loss)
    return projects


def advice(habits: Habits) -> dict[str, tuple[str, ...]]:
    sections = {
        f"For compactdiff.toml{f' in {folder}' if folder else ''}": keep_lines(losses)
        for folder, losses in by_project(habits).items()
    }
    sections["For the summariser's prompt"] = habits.prompt_lines
    return {title: lines for title, lines in sections.items() if lines}


def render_ledger(ledger: Ledger, screen: Screen) -> str:
    """The six checks, the findings, then the gate."""
    sheet = Sheet(screen, _COLUMN)
    sheet.heading(clip(ledger.title, screen.width), overview(ledger))
    if ledger.compactions:
        _measurements(ledger, sheet)
    if ledger.habits:
        _habits(ledger.habits, sheet)
    if findings := worth_showing(ledger):
        _section(sheet, "Findings")
    for found in findings[:_MOST_FINDINGS]:
        label, about = f"{'✗' if found.fails else '!'} {found.severity}", where(found, ledger)
        spans: list[Span] = [("plain", shorten(found.text, _LONGEST)), ("faint", f" [{found.code}] {about}")]
        sheet.row(label, *spans, style="bad" if found.fails else "doubt")
    if findings[_MOST_FINDINGS:]:
        _more(sheet, len(ledger.findings) - _MOST_FINDINGS)
    if ledger.warnings:
        sheet.line()
    for warning in ledger.warnings[:_MOST_WARNINGS]:
        sheet.row("! warning", ("plain", warning), style="doubt")
    _more(sheet, len(ledger.warnings) - _MOST_WARNINGS)
    _section(sheet, VERDICTS[ledger.outcome], MARKS[ledger.outcome][0])
    for condition in ledger.gate:
        style, mark = text_mark(condition.status)
        sheet.row(mark, ("plain", condition.text), style=style)
    return str(sheet)


def _measurements(ledger: Ledger, sheet: Sheet) -> None:
    sheet.line()
    for number, check in enumerate(ledger.checks, 1):
        style: Style = "plain" if check.status == "measured" else MARKS[check.status][0]
        part = check_share(check, ledger)
        sheet.row(
            f"{number} {CHECK_TITLES[check.name]}", (style, check.text), ("faint", part and f" ({part})")
        )
    if points := curve(ledger):
        _section(sheet, "Survival")
    for each in points:
        filled = int(each.rate.share * _BAR)
        bar: list[Span] = [("good", "█" * filled), ("faint", "░" * (_BAR - filled))]
        sheet.row(f"generation {each.generation}", *bar, ("plain", f" {point(each, ledger)}"), style="plain")


def _habits(habits: Habits, sheet: Sheet) -> None:
    if habits.losses or habits.kinds:
        _section(sheet, "Lost most often")
    for folder, losses in by_project(habits).items():
        sheet.say(("faint", folder or NO_PROJECT), indent=2)
        for loss in losses:
            quote = f"“{shorten(loss.text, _LONGEST)}”"
            sheet.row(count(loss.sessions, "session"), ("strong", quote), style="plain")
    if habits.kinds:
        sheet.row("By kind", ("plain", kinds(habits)))
    if sections := advice(habits):
        sheet.line()
    for title, lines in sections.items():
        sheet.line(("accent", title))
        for line in lines:  # They are for pasting, so they are not wrapped.
            sheet.line(("plain", f"  {line}"))
    if habits.config_lines:
        sheet.line(("faint", SAFEST))


def _section(sheet: Sheet, title: str, style: Style = "accent") -> None:
    sheet.line()
    sheet.line((style, title))


def _more(sheet: Sheet, hidden: int) -> None:
    if hidden > 0:
        sheet.row("", ("faint", f"and {hidden:,} more (--format json)"))
