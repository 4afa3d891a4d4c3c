"""A few lines for the console on what one compaction newly lost."""

from compactdiff.context.report import CompactionReport, Report
from compactdiff.render import wording
from compactdiff.render.digest import digest
from compactdiff.render.terminal import Screen, Style, clip

_MOST_MESSAGES = 6
_MOST_LOSSES = 5
_MOST_GUESSES = 3
_MOST_DETAILS = 8
_DETAILS = ("name", "value", "entity")


def headline(report: Report) -> str:
    """One line that quotes nothing of the conversation, so that it can go to any log."""
    [compaction] = report.compactions
    name = f"Compaction {compaction.index} ({compaction.kind})" if compaction.index else "A prune"
    sizes = f"{compaction.tokens_before:,} → {compaction.tokens_after:,} tokens"
    return f"{name} in {report.session}: {sizes}"


def render_notice(report: Report, screen: Screen) -> str:
    [compaction] = report.compactions
    rows: list[tuple[Style, str, str]] = [("faint", *row) for row in _messages(compaction)]
    rows += [("bad", *row) for row in _losses(compaction)]
    lines = [
        f"  {screen.paint(style, f'{label:<9}')} {clip(text, screen.width - 12)}"
        for style, label, text in rows
    ]
    return "\n".join([screen.paint("strong", clip(f"compactdiff: {headline(report)}", screen.width)), *lines])


def _messages(compaction: CompactionReport) -> list[tuple[str, str]]:
    left = [message for message in compaction.messages if message.status in ("dropped", "shortened")]
    rows = [(str(message.status), f"{message.role}: {message.preview}") for message in left[:_MOST_MESSAGES]]
    return rows + _more(len(left) - _MOST_MESSAGES, "more message")


def _losses(compaction: CompactionReport) -> list[tuple[str, str]]:
    found = digest(compaction)
    facts = [fact for fact in found.instructions if fact.newly_lost]
    rows = [(str(fact.verdict), f"“{fact.text}” {wording.lineage(fact)}") for fact in facts[:_MOST_LOSSES]]
    rows += _more(len(facts) - _MOST_LOSSES, "more instruction")
    rows += [("gone", f"“{fact.text}”") for fact in found.likely[:_MOST_GUESSES]]
    if details := [
        f.text for f in compaction.facts if f.newly_lost and f.role == "user" and f.kind in _DETAILS
    ]:
        rows.append(("lost", ", ".join(details[:_MOST_DETAILS])))
    for finding in [finding for finding in found.findings if finding.severity != "note"][:_MOST_LOSSES]:
        rows.append((finding.severity, finding.text))
        if finding.cause:
            rows.append(("", f"cause: {finding.cause}"))
    if compaction.hidden_summary:
        rows.append(("unknown", found.headline))
    return rows


def _more(number: int, noun: str) -> list[tuple[str, str]]:
    return [("", f"and {wording.count(number, noun)}")] if number > 0 else []
