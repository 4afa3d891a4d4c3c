"""A Report for the terminal: one screen a compaction, with the rest behind flags."""

from collections.abc import Iterator, Sequence

from compactdiff.context.report import CompactionReport, Finding, JudgedFact, MessageChange, Report
from compactdiff.context.text import shorten
from compactdiff.render import wording
from compactdiff.render.digest import Digest, digest, episodes, lost_instructions, needs_reading
from compactdiff.render.terminal import Screen, Span, Style, clip

_COLUMN = 16
_MOST_INSTRUCTIONS, _MOST_ITEMS, _MOST_FINDINGS = 5, 3, 3
_QUOTE = 220
_VERDICTS: dict[str, Span] = {
    "lost": ("bad", "✗ lost"),
    "altered": ("bad", "≠ altered"),
    "unknown": ("doubt", "? unknown"),
    "reworded": ("good", "≈ reworded"),
    "kept": ("good", "✓ kept"),
    "superseded": ("faint", "- superseded"),
}
_SEVERITIES: dict[str, Style] = {"error": "bad", "warning": "doubt", "note": "faint"}
_STATUSES: dict[str, Style] = {"kept": "faint", "dropped": "bad", "added": "good"}


def render_text(
    report: Report, screen: Screen, *, facts: bool = False, messages: bool = False, hints: bool = True
) -> str:
    """`facts` lists every fact and finding, and `messages` every message. `hints` name flags of `diff`."""
    return "\n".join(_View(screen, facts, messages).report(report, hints)) + "\n"


class _View:
    def __init__(self, screen: Screen, every_fact: bool, every_message: bool) -> None:
        self._screen = screen
        self._every_fact = every_fact
        self._every_message = every_message
        self._room = screen.width - _COLUMN

    def report(self, report: Report, hints: bool) -> Iterator[str]:
        name = clip(report.title or report.session, self._screen.width)
        yield self._screen.paragraph([("strong", name), ("faint", f"  {wording.overview(report)}")])
        if not any(compaction.index for compaction in report.compactions):
            yield self._screen.paragraph([("good", "No compaction in this session.")])
        if damage := wording.damage(report):
            yield self._screen.paragraph([("doubt", damage)])
        is_open = self._every_fact or self._every_message
        for episode in [[c] for c in report.compactions] if is_open else episodes(report):
            yield ""
            if len(episode) > 1 or (episode[0].index is None and not is_open and not episode[0].findings):
                yield self._routine(episode)
            else:
                yield from self._compaction(episode[0])
        if report.compactions and hints:
            yield from self._footer(report)

    def _routine(self, run: list[CompactionReport]) -> str:
        first, last = run[0], run[-1]
        if first.index:
            title, what = f"Compactions {first.index} to {last.index}", "trims that lost no fact"
        else:
            title = "Prune" if len(run) == 1 else f"{len(run)} prunes"
            what = wording.tool_output(run) or "the log does not hold the cleared results"
        return self._screen.paragraph(
            [("accent", title), ("faint", f"  {wording.joined(wording.moment(first.time), what)}")]
        )

    def _compaction(self, compaction: CompactionReport) -> Iterator[str]:
        title = f"Compaction {compaction.index}" if compaction.index else "Prune"
        yield self._screen.paragraph([("accent", title), ("faint", f"  {wording.circumstances(compaction)}")])
        yield self._screen.paragraph([("plain", wording.figures(compaction))])
        losses = digest(compaction)
        if compaction.index or losses.instructions:
            yield ""
            yield self._screen.paragraph([(losses.tone, losses.headline)], indent=2)
        yield from self._instructions(losses)
        yield from self._findings(losses.findings)
        yield from self._likely(losses)
        yield from self._work(losses)
        yield ""
        yield from self._totals(compaction)
        if self._every_fact:
            yield from self._all_facts(compaction.facts)
        if self._every_message:
            yield ""
            for message in compaction.messages:
                yield from self._message(message)

    def _instructions(self, losses: Digest) -> Iterator[str]:
        shown = losses.instructions if self._every_fact else losses.instructions[:_MOST_INSTRUCTIONS]
        for fact in shown:
            style, mark = _VERDICTS[fact.verdict]
            yield from self._statement(mark, style, fact, f"{wording.lineage(fact)} · {fact.id}")
            for repeat in fact.repeats[:1]:
                again = f"you had to repeat it {wording.place(repeat)}: "
                yield self._row("", [("doubt", again), ("plain", _quote(repeat.text, _QUOTE // 2))])
        yield from self._more(len(losses.instructions) - len(shown))
        for number, fact in enumerate(losses.lost_earlier[:_MOST_ITEMS]):
            quote = f"“{clip(fact.text, self._room - len(fact.id) - 5)}”"
            yield self._row("" if number else "Still lost", [("plain", quote), ("faint", f" · {fact.id}")])
        yield from self._more(len(losses.lost_earlier) - _MOST_ITEMS)

    def _statement(self, mark: str, style: Style, fact: JudgedFact, note: str) -> Iterator[str]:
        turn: Span = ("faint", "" if note or not fact.origin.turn else f" turn {fact.origin.turn}")
        yield self._row(mark, [("strong" if fact.stands else "plain", _quote(fact.text)), turn], style)
        if fact.verdict == "altered" and fact.evidence:
            yield self._row("", [("plain", f"now {_quote(fact.evidence)}"), ("doubt", _aside(fact.reason))])
        yield from (self._row("", [("faint", line)]) for line in (wording.answered(fact), note) if line)

    def _findings(self, findings: Sequence[Finding]) -> Iterator[str]:
        shown = (
            findings if self._every_fact else [f for f in findings if f.severity != "note"][:_MOST_FINDINGS]
        )
        for finding in shown:
            spans: list[Span] = [
                ("plain", shorten(finding.text, 2 * _QUOTE)),
                ("faint", f" [{finding.code}]"),
            ]
            yield self._row(f"! {finding.severity}", spans, _SEVERITIES[finding.severity])
            if finding.quote and not finding.fact and finding.quote not in finding.text:
                yield self._row("", [("faint", _quote(finding.quote))])
        yield from self._more(sum(finding.severity != "note" for finding in findings) - len(shown))

    def _likely(self, losses: Digest) -> Iterator[str]:
        if losses.turns:
            yield ""
            yield self._screen.paragraph([("doubt", losses.turns)], indent=2)
        if losses.likely:
            yield self._screen.paragraph([("faint", losses.likely_heading)], indent=2)
        for fact in losses.likely[:_MOST_INSTRUCTIONS]:
            yield from self._statement(fact.id, "faint", fact, "")
        yield from self._more(len(losses.likely) - _MOST_INSTRUCTIONS)

    def _work(self, losses: Digest) -> Iterator[str]:
        if losses.work:
            yield ""
            yield self._screen.paragraph([("plain", losses.work_heading)], indent=2)
        for label, facts in losses.work.items():
            named = ", ".join(shorten(wording.work(fact), _QUOTE // 2) for fact in facts[:_MOST_ITEMS])
            rest = f" and {len(facts) - _MOST_ITEMS} more" if len(facts) > _MOST_ITEMS else ""
            yield self._row(label, [("plain", named), ("faint", rest)])

    def _totals(self, compaction: CompactionReport) -> Iterator[str]:
        for label, text in wording.totals(compaction).items():
            yield self._row(label, [("faint", text)], "faint")
        changes = compaction.state if self._every_fact else compaction.state[:_MOST_FINDINGS]
        for number, change in enumerate(changes):
            text = clip(wording.state_change(change), self._room)
            yield self._row("" if number else "State", [("plain", text)])
        yield from self._more(len(compaction.state) - len(changes))

    def _all_facts(self, facts: Sequence[JudgedFact]) -> Iterator[str]:
        yield ""
        order = list(_VERDICTS)
        for fact in sorted(
            facts, key=lambda f: (not f.is_instruction, order.index(f.verdict), f.kind, -f.weight)
        ):
            style, mark = _VERDICTS[fact.verdict]
            kind = f"{fact.kind}? {wording.percent(fact.chance)}" if fact.chance else fact.kind
            about = f"  {wording.joined(kind, fact.action, fact.role, fact.reason, fact.id)}"
            yield self._row(mark, [("plain", _quote(fact.text)), ("faint", about)], style)
            if fact.evidence and fact.verdict != "kept":
                yield self._row("", [("faint", f"evidence: {_quote(fact.evidence)}")])
            if fact.is_instruction:
                yield self._row("", [("faint", wording.lineage(fact))])

    def _message(self, message: MessageChange) -> Iterator[str]:
        margin = f"{'+' if message.index is None else message.index:>5} "
        role = "summary" if message.voice == "summary" else message.role
        indent = len(margin) + 20
        yield (
            self._screen.paint("faint", margin)
            + self._screen.paint(_STATUSES.get(message.status, "doubt"), f"{message.status:<10}")
            + f"{role:<10}{clip(message.preview, self._screen.width - indent)}"
        )
        for change in message.words:
            removed, added = (
                change.removed and f"[-{change.removed}-] ",
                change.added and f"{{+{change.added}+}}",
            )
            yield self._screen.paragraph([("bad", removed), ("good", added)], indent=indent)

    def _footer(self, report: Report) -> Iterator[str]:
        yield ""
        if limits := wording.limits(report):
            yield self._screen.paragraph([("faint", f"Limits of this log: {' '.join(limits)}")])
        if needs_reading(report):
            yield self._screen.paragraph([("plain", wording.how_to_read(report))])
        if not (self._every_fact or self._every_message):
            paste = "--format prompt to paste back what was lost" if lost_instructions(report) else ""
            yield self._screen.paragraph(
                [("faint", f"More: {wording.joined('--facts', '--messages', paste)}")]
            )

    def _more(self, hidden: int) -> Iterator[str]:
        if hidden > 0:
            yield self._row("", [("faint", f"and {hidden} more (--facts)")])

    def _row(self, label: str, spans: Sequence[Span], style: Style = "strong") -> str:
        return self._screen.paragraph(spans, (style, f"  {label}" if label else ""), _COLUMN)


def _quote(text: str, limit: int = _QUOTE) -> str:
    return f"“{shorten(text, limit)}”"


def _aside(reason: str | None) -> str:
    return f" ({reason})" if reason else ""
