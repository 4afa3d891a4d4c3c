"""A Report as Markdown, for an issue or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from compactdiff.context.report import CompactionReport, JudgedFact, MessageChange, Report
from compactdiff.context.text import one_line
from compactdiff.render import wording
from compactdiff.render.digest import Episode, digest, needs_reading
from compactdiff.render.terminal import harmless

_MOST_LIKELY = 10
_MARKUP = re.compile(r"[\\`*_\[\]|~#$!]|(?<=\w):(?=//)")
# On a forge, a bare @name would notify someone.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200d"})


def render_markdown(report: Report, *, facts: bool = False, messages: bool = False) -> str:
    """`facts` adds a table of every fact, and `messages` one of every message."""
    blocks = [f"# {escape(report.title or report.session)}", escape(wording.overview(report))]
    if damage := wording.damage(report):
        blocks.append(f"**{escape(damage)}**")
    for compaction in report.compactions:
        blocks += _compaction(compaction)
        if facts:
            header = ("Verdict", "Kind", "Text", "Evidence", "Lineage")
            blocks += ["### Facts", table(header, map(_fact, compaction.facts))]
        if messages:
            header = ("Index", "Status", "Role", "Text", "Words")
            blocks += ["### Messages", table(header, map(_message, compaction.messages))]
    if needs_reading(report):
        blocks.append(escape(wording.how_to_read(report)))
    if limits := wording.limits(report):
        blocks += ["## Limits of this log", "\n".join(f"- {escape(limit)}" for limit in limits)]
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    """One line that renders as exactly this text."""
    return _MARKUP.sub(r"\\\g<0>", harmless(one_line(text))).translate(_ENTITIES)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([escape(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _compaction(compaction: CompactionReport) -> Iterator[str]:
    losses = digest(compaction)
    yield f"## {Episode([compaction]).title}"
    yield escape(wording.joined(wording.circumstances(compaction), wording.figures(compaction)))
    if compaction.index:
        yield f"**{losses.headline}**"
    if losses.instructions:
        yield "\n".join(map(_instruction, losses.instructions))
    if losses.turns:
        yield losses.turns
    if losses.likely:
        yield losses.likely_heading
        yield "\n".join(map(_instruction, losses.likely[:_MOST_LIKELY]))
    sections = {
        "Findings": [f"{finding.severity}, {finding.code}: {finding.text}" for finding in losses.findings],
        "Still lost": [f"“{fact.text}”, {wording.lineage(fact)} · {fact.id}" for fact in losses.lost_earlier],
        losses.work_heading.rstrip(":"): [
            f"{label}: {', '.join(map(wording.work, facts))}" for label, facts in losses.work.items()
        ],
        "State": [wording.state_change(change) for change in compaction.state],
    }
    for title, items in sections.items():
        if items:
            yield f"### {title}"
            yield "\n".join(f"- {escape(item)}" for item in items)
    yield " ".join(f"{label}: {text}." for label, text in wording.totals(compaction).items())


def _instruction(fact: JudgedFact) -> str:
    notes = [*filter(None, [wording.answered(fact)]), f"{wording.lineage(fact)} · {fact.id}"]
    if fact.verdict == "altered" and fact.evidence:
        notes.append(f"now “{fact.evidence}”" + (f" ({fact.reason})" if fact.reason else ""))
    repeats = fact.repeats if fact.stands else ()
    notes += [f"you had to repeat it {wording.place(repeat)}: “{repeat.text}”" for repeat in repeats]
    verdict = f"**{wording.verdict(fact)}** " if fact.stands else ""
    return "\n".join([f"- {verdict}{escape(f'“{fact.text}”')}", *(f"  - {escape(note)}" for note in notes)])


def _fact(fact: JudgedFact) -> tuple[str, ...]:
    return wording.verdict(fact), fact.kind, fact.text, fact.evidence or "", wording.lineage(fact)


def _message(message: MessageChange) -> tuple[str, ...]:
    index = "" if message.index is None else str(message.index)
    words = "; ".join(f"“{change.removed}” → “{change.added}”" for change in message.words)
    return index, message.status, message.role, message.preview, words
