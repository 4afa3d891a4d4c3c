"""The phrases and choices that every view of a ledger shares."""

from pathlib import PurePath

from msgspec.structs import replace

from compactdiff.evaluate.habits import keep_lines
from compactdiff.evaluate.results import Check, FrequentLoss, Generation, Habits, Ledger, PlacedFinding, Rate
from compactdiff.render.wording import count, joined, percent, turns

VERDICTS = {"passed": "The gate passed.", "failed": "The gate failed.", "void": "The gate could not judge."}
SAFEST = "Rules are safest in AGENTS.md or CLAUDE.md too."
_MOST_POINTS = 10


def overview(ledger: Ledger) -> str:
    if ledger.subject == "sessions" and not ledger.sessions and ledger.warnings:
        return "no compacted log could be read"
    compactions = count(len(ledger.compactions), "compaction") if ledger.compactions else "no compaction"
    runs = count(ledger.sessions, "trial" if ledger.subject == "compactor" else "session")
    rate = ledger.loss_rate
    loss = rate is not None and f"worst loss rate {percent(rate)} ({ledger.loss_terms})"
    gone = ledger.compactions[-1].lost_turns if ledger.compactions and ledger.subject == "session" else ()
    return joined(
        ledger.subject != "session" and runs, compactions, loss, gone and f"{turns(gone)} no longer held"
    )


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
    return joined(
        ledger.sessions > 1 and source,
        finding.compaction and f"compaction {finding.compaction}",
        finding.line and f"line {finding.line}",
    )


def kinds(habits: Habits) -> str:
    return ", ".join(f"{loss.kind} {loss.rate}" for loss in habits.kinds if loss.rate.count) or "nothing"


def by_project(habits: Habits) -> dict[str | None, list[FrequentLoss]]:
    projects: dict[str | None, list[FrequentLoss]] = {}
    for loss in habits.losses:
        projects.setdefault(loss.project, []).append(loss)
    return projects


def project(folder: str | None) -> str:
    return folder or "No known project"


def advice(habits: Habits) -> dict[str, tuple[str, ...]]:
    sections = {
        f"For compactdiff.toml{f' in {folder}' if folder else ''}": keep_lines(losses)
        for folder, losses in by_project(habits).items()
    }
    sections["For the summariser's prompt"] = habits.prompt_lines
    return {title: lines for title, lines in sections.items() if lines}
