"""A ledger for the terminal: the six checks, the findings, then the gate."""

from collections.abc import Iterator, Sequence

from compactdiff.context.text import shorten
from compactdiff.evaluate.results import CHECK_TITLES, Habits, Ledger
from compactdiff.render import ledger_wording as words
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, Span, Style, clip, harmless

_COLUMN, _BAR, _LONGEST = 19, 20, 300
_MOST_FINDINGS, _MOST_WARNINGS = 10, 5
_STYLES: dict[str, Style] = {"passed": "good", "failed": "bad", "error": "bad", "not-run": "faint"}
_MARKS = {"passed": "✓ passed", "failed": "✗ failed", "void": "? void", "not-run": "- not run"}


def render_ledger(ledger: Ledger, screen: Screen) -> str:
    return "\n".join(_View(screen).ledger(ledger)) + "\n"


class _View:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    def ledger(self, ledger: Ledger) -> Iterator[str]:
        title = clip(ledger.title, self._screen.width)
        yield self._screen.paragraph([("strong", title), ("faint", f"  {words.overview(ledger)}")])
        sections = [self._checks(ledger), self._curve(ledger)] if ledger.compactions else []
        if ledger.habits:
            sections += [self._losses(ledger.habits), self._advice(ledger.habits)]
        for section in [*sections, self._findings(ledger), self._warnings(ledger), self._gate(ledger)]:
            if lines := list(section):
                yield from ["", *lines]

    def _checks(self, ledger: Ledger) -> Iterator[str]:
        for number, check in enumerate(ledger.checks, 1):
            style = "plain" if check.status == "measured" else _STYLES.get(check.status, "doubt")
            share = words.check_share(check, ledger)
            spans: list[Span] = [(style, check.text), ("faint", share and f" ({share})")]
            yield self._row(f"{number} {CHECK_TITLES[check.name]}", spans)

    def _curve(self, ledger: Ledger) -> Iterator[str]:
        if points := words.curve(ledger):
            yield self._screen.paint("accent", "Survival")
        for point in points:
            filled = int(point.rate.share * _BAR)
            spans: list[Span] = [("good", "█" * filled), ("faint", "░" * (_BAR - filled))]
            figures = f" {words.point(point, ledger)}"
            yield self._row(f"generation {point.generation}", [*spans, ("plain", figures)], "plain")

    def _losses(self, habits: Habits) -> Iterator[str]:
        if habits.losses or habits.kinds:
            yield self._screen.paint("accent", "Lost most often")
        for folder, losses in words.by_project(habits).items():
            yield self._screen.paragraph([("faint", words.project(folder))], indent=2)
            for loss in losses:
                quote = f"“{shorten(loss.text, _LONGEST)}”"
                yield self._row(wording.count(loss.sessions, "session"), [("strong", quote)], "plain")
        if habits.kinds:
            yield self._row("By kind", [("plain", words.kinds(habits))])

    def _advice(self, habits: Habits) -> Iterator[str]:
        """These lines are for pasting, so they are not wrapped."""
        for title, lines in words.advice(habits).items():
            yield self._screen.paint("accent", title)
            yield from (f"  {harmless(line)}" for line in lines)
        if habits.config_lines:
            yield self._screen.paint("faint", words.SAFEST)

    def _findings(self, ledger: Ledger) -> Iterator[str]:
        findings = words.worth_showing(ledger)
        if findings:
            yield self._screen.paint("accent", "Findings")
        for found in findings[:_MOST_FINDINGS]:
            label = f"{'✗' if found.fails else '!'} {found.severity}"
            about = f" [{found.code}] {words.where(found, ledger)}"
            spans: list[Span] = [("plain", shorten(found.text, _LONGEST)), ("faint", about)]
            yield self._row(label, spans, "bad" if found.fails else "doubt")
        yield from self._more(len(ledger.findings) - _MOST_FINDINGS if len(findings) > _MOST_FINDINGS else 0)

    def _warnings(self, ledger: Ledger) -> Iterator[str]:
        for warning in ledger.warnings[:_MOST_WARNINGS]:
            yield self._row("! warning", [("plain", warning)], "doubt")
        yield from self._more(len(ledger.warnings) - _MOST_WARNINGS)

    def _gate(self, ledger: Ledger) -> Iterator[str]:
        yield self._screen.paint(_STYLES.get(ledger.outcome, "doubt"), words.VERDICTS[ledger.outcome])
        for condition in ledger.gate:
            style = _STYLES.get(condition.status, "doubt")
            yield self._row(_MARKS[condition.status], [("plain", condition.text)], style)

    def _more(self, hidden: int) -> Iterator[str]:
        if hidden > 0:
            yield self._row("", [("faint", f"and {hidden:,} more (--format json)")])

    def _row(self, label: str, spans: Sequence[Span], style: Style = "strong") -> str:
        return self._screen.paragraph(spans, (style, f"  {label}" if label else ""), _COLUMN)
