"""A Report for the terminal: one screen a compaction, with the rest behind flags."""

from collections.abc import Sequence

from compactdiff.context.report import CompactionReport, Finding, JudgedFact, MessageChange, Report
from compactdiff.context.text import shorten
from compactdiff.render import wording
from compactdiff.render.digest import Digest, Episode, digest, episodes, lost_instructions, needs_reading
from compactdiff.render.terminal import Screen, Sheet, Span, Style, clip

_COLUMN = 16
_MOST_INSTRUCTIONS, _MOST_ITEMS, _MOST_FINDINGS = 5, 3, 3
_QUOTE = 220
_WORST_FIRST = ("lost", "altered", "unknown", "reworded", "kept", "superseded")
_STATUSES: dict[str, Style] = {"kept": "faint", "dropped": "bad", "added": "good"}


def render_text(
    report: Report, screen: Screen, *, facts: bool = False, messages: bool = False, hints: bool = True
) -> str:
    """`facts` lists every fact and finding, and `messages` every message. `hints` name flags of `diff`."""
    view, is_open = _View(screen, every_fact=facts), facts or messages
    view.heading(clip(report.title or report.session, screen.width), wording.overview(report))
    if not any(compaction.index for compaction in report.compactions):
        view.say(("good", "No compaction in this session."))
    if damage := wording.damage(report):
        view.say(("doubt", damage))
    for episode in [Episode([each]) for each in report.compactions] if is_open else episodes(report):
        view.line()
        compaction = episode.first
        if not is_open and (routine := episode.routine):
            view.heading(episode.title, wording.joined(wording.moment(compaction.time), routine), "accent")
            continue
        view.heading(episode.title, wording.circumstances(compaction), "accent")
        view.compaction(compaction)
        if facts:
            view.facts(compaction.facts)
        if messages:
            view.messages(compaction.messages)
    if report.compactions and hints:
        view.line()
        if limits := wording.limits(report):
            view.say(("faint", f"Limits of this log: {' '.join(limits)}"))
        if needs_reading(report):
            view.say(("plain", wording.how_to_read(report)))
        if not is_open:
            paste = "--format prompt to paste back what was lost" if lost_instructions(report) else ""
            view.say(("faint", f"More: {wording.joined('--facts', '--messages', paste)}"))
    return str(view)


class _View(Sheet):
    def __init__(self, screen: Screen, *, every_fact: bool) -> None:
        super().__init__(screen, _COLUMN)
        self._every_fact, self._room = every_fact, screen.width - _COLUMN

    def compaction(self, compaction: CompactionReport) -> None:
        self.say(("plain", wording.figures(compaction)))
        losses = digest(compaction)
        if compaction.index or losses.instructions:
            self._section((losses.tone, losses.headline))
        self._instructions(losses)
        self._findings(losses.findings)
        self._guesses(losses)
        self.line()
        for label, text in wording.totals(compaction).items():
            self.row(label, ("faint", text), style="faint")
        changes = compaction.state if self._every_fact else compaction.state[:_MOST_FINDINGS]
        for number, change in enumerate(changes):
            self.row("" if number else "State", ("plain", clip(wording.state_change(change), self._room)))
        self._more(len(compaction.state) - len(changes))

    def facts(self, facts: Sequence[JudgedFact]) -> None:
        self.line()
        for fact in sorted(
            facts, key=lambda f: (not f.is_instruction, _WORST_FIRST.index(f.verdict), f.kind, -f.weight)
        ):
            style, mark = wording.text_mark(wording.verdict(fact))
            kind = f"{fact.kind}? {wording.percent(fact.chance)}" if fact.chance else fact.kind
            about = f"  {wording.joined(kind, fact.action, fact.role, fact.reason, fact.id)}"
            self.row(mark, ("plain", _quote(fact.text)), ("faint", about), style=style)
            if fact.evidence and fact.verdict != "kept":
                self._note(f"evidence: {_quote(fact.evidence)}")
            if fact.is_instruction:
                self._note(wording.lineage(fact))

    def messages(self, messages: Sequence[MessageChange]) -> None:
        self.line()
        for message in messages:
            margin = f"{'+' if message.index is None else message.index:>5} "
            role, indent = "summary" if message.voice == "summary" else message.role, len(margin) + 20
            status: Span = _STATUSES.get(message.status, "doubt"), f"{message.status:<10}"
            preview = clip(message.preview, self.screen.width - indent)
            self.line(("faint", margin), status, ("plain", f"{role:<10}{preview}"))
            for change in message.words:
                removed = change.removed and f"[-{change.removed}-] "
                self.say(("bad", removed), ("good", change.added and f"{{+{change.added}+}}"), indent=indent)

    def _instructions(self, losses: Digest) -> None:
        shown = losses.instructions if self._every_fact else losses.instructions[:_MOST_INSTRUCTIONS]
        for fact in shown:
            self._statement(*wording.text_mark(wording.verdict(fact)), fact, "")
            self._note(f"{wording.lineage(fact)} · {fact.id}")
            for repeat in fact.repeats[:1]:
                again = f"you had to repeat it {wording.place(repeat)}: "
                self.row("", ("doubt", again), ("plain", _quote(repeat.text, _QUOTE // 2)))
        self._more(len(losses.instructions) - len(shown))
        for number, fact in enumerate(losses.lost_earlier[:_MOST_ITEMS]):
            quote = f"“{clip(fact.text, self._room - len(fact.id) - 5)}”"
            self.row("" if number else "Still lost", ("plain", quote), ("faint", f" · {fact.id}"))
        self._more(len(losses.lost_earlier) - _MOST_ITEMS)

    def _findings(self, findings: Sequence[Finding]) -> None:
        grave = [finding for finding in findings if finding.severity != "note"]
        shown = findings if self._every_fact else grave[:_MOST_FINDINGS]
        for found in shown:
            text, (style, _) = shorten(found.text, 2 * _QUOTE), wording.MARKS[found.severity]
            self.row(f"! {found.severity}", ("plain", text), ("faint", f" [{found.code}]"), style=style)
            if found.quote and not found.fact and found.quote not in found.text:
                self._note(_quote(found.quote))
        self._more(len(grave) - len(shown))

    def _guesses(self, losses: Digest) -> None:
        """The user's other words that are gone, and then the work in hand."""
        if losses.turns:
            self._section(("doubt", losses.turns))
        if losses.likely:
            self.say(("faint", losses.likely_heading), indent=2)
        for fact in losses.likely[:_MOST_INSTRUCTIONS]:
            self._statement("faint", fact.id, fact, f" turn {fact.origin.turn}" if fact.origin.turn else "")
        self._more(len(losses.likely) - _MOST_INSTRUCTIONS)
        if losses.work:
            self._section(("plain", losses.work_heading))
        for label, facts in losses.work.items():
            named = ", ".join(shorten(wording.work(fact), _QUOTE // 2) for fact in facts[:_MOST_ITEMS])
            rest = f" and {len(facts) - _MOST_ITEMS} more" if len(facts) > _MOST_ITEMS else ""
            self.row(label, ("plain", named), ("faint", rest))

    def _statement(self, style: Style, mark: str, fact: JudgedFact, turn: str) -> None:
        quote: Span = "strong" if fact.stands else "plain", _quote(fact.text)
        self.row(mark, quote, ("faint", turn), style=style)
        if fact.verdict == "altered" and fact.evidence:
            reason = f" ({fact.reason})" if fact.reason else ""
            self.row("", ("plain", f"now {_quote(fact.evidence)}"), ("doubt", reason))
        if answered := wording.answered(fact):
            self._note(answered)

    def _section(self, heading: Span) -> None:
        self.line()
        self.say(heading, indent=2)

    def _more(self, hidden: int) -> None:
        if hidden > 0:
            self._note(f"and {hidden} more (--facts)")

    def _note(self, text: str) -> None:
        self.row("", ("faint", text))


def _quote(text: str, limit: int = _QUOTE) -> str:
    return f"“{shorten(text, limit)}”"
