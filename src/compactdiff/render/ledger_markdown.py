"""A ledger as Markdown, for a pull request or a job summary."""

from collections.abc import Iterator

from compactdiff.context.text import fenced
from compactdiff.evaluate.results import CHECK_TITLES, Habits, Ledger
from compactdiff.render import ledger_wording as words
from compactdiff.render.markdown import escape, table
from compactdiff.render.terminal import harmless


def render_ledger_markdown(ledger: Ledger) -> str:
    return "\n\n".join(filter(None, _blocks(ledger))) + "\n"


def _blocks(ledger: Ledger) -> Iterator[str]:
    yield f"# {escape(ledger.title)}"
    yield f"**{words.VERDICTS[ledger.outcome]}** {escape(words.overview(ledger))}"
    yield "\n".join(f"- **{c.status.replace('-', ' ')}** {escape(c.text)}" for c in ledger.gate)
    yield from (f"> {escape(warning)}" for warning in ledger.warnings)
    checks = [(CHECK_TITLES[c.name], c.text, words.check_share(c, ledger)) for c in ledger.checks]
    yield table(("Check", "Result", "Share"), checks)
    if points := [(str(p.generation), words.point(p, ledger)) for p in words.curve(ledger)]:
        yield from ("## Survival", table(("Generation", "Never lost"), points))
    if ledger.habits:
        yield from _habits(ledger.habits)
    findings = [
        ("yes" if found.fails else "no", found.severity, found.code, found.text, words.where(found, ledger))
        for found in words.worth_showing(ledger)
    ]
    if findings:
        yield from ("## Findings", table(("Fails", "Severity", "Code", "Finding", "Where"), findings))


def _habits(habits: Habits) -> Iterator[str]:
    yield "## Lost most often"
    if habits.losses:
        losses = [(str(loss.sessions), loss.text, loss.project or "") for loss in habits.losses]
        yield table(("Sessions", "Lost", "Project"), losses)
    yield f"By kind: {words.kinds(habits)}."
    for title, lines in words.advice(habits).items():
        yield from (f"### {escape(title)}", fenced(harmless("\n".join(lines))))
    if habits.config_lines:
        yield words.SAFEST
