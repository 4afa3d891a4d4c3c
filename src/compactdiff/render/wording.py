"""The phrases that every view shares."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import get_args

from compactdiff.audit.measures import loss_terms
from compactdiff.context.report import (
    CompactionReport,
    JudgedFact,
    Origin,
    Place,
    Report,
    StateChange,
    Status,
)
from compactdiff.context.text import shorten
from compactdiff.render.terminal import Style

# Each state has a sign and a word as well as a colour.
MARKS: dict[str, tuple[Style, str]] = {
    "lost": ("bad", "✗"),
    "altered": ("bad", "≠"),
    "unknown": ("doubt", "?"),
    "reworded": ("good", "≈"),
    "kept": ("good", "✓"),
    "superseded": ("faint", "–"),
    "repeated": ("doubt", "↻"),
    "dropped": ("bad", "−"),
    "shortened": ("doubt", "≺"),
    "changed": ("doubt", "≠"),
    "added": ("good", "+"),
    "error": ("bad", "!"),
    "warning": ("doubt", "!"),
    "note": ("faint", "i"),
    "passed": ("good", "✓"),
    "failed": ("bad", "✗"),
    "void": ("doubt", "?"),
    "unreliable": ("doubt", "?"),
    "not-run": ("faint", "–"),
}
_DOUBTED = {"lost": "may be lost", "altered": "may differ"}
_AGENTS = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini-cli": "Gemini CLI",
    "hermes": "Hermes",
    "openclaw": "OpenClaw",
    "opencode": "OpenCode",
    "copilot-cli": "Copilot CLI",
    "kimi-code": "Kimi Code",
}
# The usual causes, being dropped by the summariser or cut, go without saying.
_CAUSES: dict[str | None, str] = {
    "never-shown": " (never shown to the summariser)",
    "cleared-unread": " (cleared before the model read it)",
    "offloaded": " (offloaded: the agent was told where a copy is)",
}
_SHORT_ANSWER = 30
_RUNS_NAMED = 4
_LIVE = ("compactdiff", "watched")
_AGENTS_THAT_READ = {"codex": "codex", "gemini-cli": "gemini", "opencode": "opencode", "pi": "pi"}
_STEPS = {"lost": "lost in", "superseded": "superseded before", "unknown": "unknown after"}


def count(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def percent(share: float) -> str:
    """A share that is not quite nothing or everything is never rounded to it."""
    rounded = round(share * 100)
    return f"{min(max(rounded, 1), 99) if 0 < share < 1 else rounded}%"


def moment(time: str | None) -> str:
    return f"{time[:10]} {time[11:16]} UTC" if time else ""


def agent(format_name: str) -> str:
    return _AGENTS.get(format_name, format_name)


def joined(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def mark(state: str) -> tuple[Style, str, str]:
    """Its tone, sign and word."""
    return *MARKS.get(state, MARKS["unknown"]), state.replace("-", " ")


def text_mark(state: str) -> tuple[Style, str]:
    tone, sign, word = mark(state)
    return tone, f"{sign.replace('–', '-')} {word}"


def verdict(fact: JudgedFact) -> str:
    """Words that were only firm, or said twice, may not have been meant to stand. Then no loss is certain."""
    is_doubted = fact.grounds in ("firm", "repeated")
    return _DOUBTED.get(fact.verdict, fact.verdict) if is_doubted else fact.verdict


def event(compaction: int | None) -> str:
    return f"compaction {compaction}" if compaction else "a prune"


def fate(status: Status, compaction: int | None) -> str:
    return "still in the context" if status == "kept" else f"{status} by {event(compaction)}"


def overview(report: Report) -> str:
    prunes = sum(compaction.index is None for compaction in report.compactions)
    compactions = len(report.compactions) - prunes
    counted = count(compactions, "compaction") if compactions else "no compaction"
    if report.chosen_from:
        counted = f"compaction {report.compactions[0].index} of {report.chosen_from}"
    return joined(agent(report.format), report.model, counted, prunes and count(prunes, "prune"))


def limits(report: Report) -> list[str]:
    """What the log cannot show, each sentence once."""
    return list(dict.fromkeys([*report.limits, *(limit for c in report.compactions for limit in c.limits)]))


def circumstances(compaction: CompactionReport) -> str:
    kind = compaction.kind if compaction.index else None
    line = compaction.line and f"line {compaction.line}"
    reader = compaction.reader and f"read by the {compaction.reader} judge"
    return joined(kind, compaction.trigger, moment(compaction.time), line, reader)


def size(compaction: CompactionReport) -> str:
    """The tokens on either side, with where the figures come from."""
    is_estimate = compaction.tokens_source == "estimate"
    source = "estimate" if is_estimate else "provider's count"
    if is_estimate and compaction.provider_tokens_before:
        source += f"; provider: {compaction.provider_tokens_before:,} before"
    if is_estimate and compaction.hidden_summary:
        source += "; without the summary"
    ratio = compaction.ratio
    change = "" if ratio is None else f", {ratio:.1f}× smaller" if ratio >= 1.05 else ", hardly smaller"
    if compaction.tokens_after >= compaction.tokens_before:
        change = ", no smaller"
    return f"{compaction.tokens_before:,} → {compaction.tokens_after:,} tokens{change} ({source})"


def figures(compaction: CompactionReport) -> str:
    rate = compaction.loss_rate
    lost, decided = loss_terms(compaction.facts)
    return joined(size(compaction), rate is not None and f"loss rate {percent(rate)} ({lost} of {decided})")


def turns(runs: Sequence[tuple[int, int]]) -> str:
    """Such as "turns 1 to 14 and 17". Many short runs are counted instead."""
    if len(runs) > _RUNS_NAMED:
        return f"{sum(last - first + 1 for first, last in runs)} turns between {runs[0][0]} and {runs[-1][1]}"
    named = [
        name
        for first, last in runs
        for name in ([f"{first} to {last}"] if last - first > 1 else map(str, range(first, last + 1)))
    ]
    listed = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    return f"turn {listed}" if runs[0][0] == runs[-1][1] else f"turns {listed}"


def damage(report: Report) -> str:
    """What must be said beside any verdict on a log that was not read whole."""
    if not report.warnings or report.format in _LIVE:
        return ""
    rest = f" (and {len(report.warnings) - 1} more)" if len(report.warnings) > 1 else ""
    return f"Part of the log could not be read, so this may be incomplete: {report.warnings[0]}{rest}."


def how_to_read(report: Report) -> str:
    agent = _AGENTS_THAT_READ.get(report.format, "claude")
    return f"To have a model read which of your words still apply: --judge {agent}, or --judge chat."


def work(fact: JudgedFact) -> str:
    """A part of the work in hand, in a few words."""
    if fact.kind in ("request", "todo"):
        return f"“{fact.text}”{about(fact)}"
    if fact.kind == "file":
        return "/".join(fact.text.replace("\\", "/").split("/")[-2:])
    return f"{fact.text} ({fact.context})" if fact.context else fact.text


def place(where: Place) -> str:
    if where.turn is None:
        return f"on line {where.line}" if where.line else "at the start"
    return f"in turn {where.turn}" + (f" (line {where.line})" if where.line else "")


def about(fact: JudgedFact) -> str:
    """What a short answer such as "the second one" refers to, to follow its quotation."""
    is_short = len(fact.text.encode("utf-8", "replace")) <= _SHORT_ANSWER
    return f" (→ {shorten(fact.context, 100)})" if fact.context and is_short else ""


def answered(fact: JudgedFact, cut: Callable[[str, int], str] = shorten) -> str:
    """The question or option that it answered, or the words from which it goes on."""
    return f"about “{cut(fact.context, 160)}”" if fact.context else ""


def lineage(fact: JudgedFact) -> str:
    """Such as "said in turn 12, reworded by compaction 1, lost in compaction 2"."""
    told, previous = [], None
    for step in fact.lineage:
        is_again = step.verdict == previous == "lost"
        what = "lost again in" if is_again else _STEPS.get(step.verdict, f"{step.verdict} by")
        told.append(f"{what} {event(step.compaction)}")
        previous = step.verdict
    steps = ", ".join(told) + _CAUSES.get(fact.cause, "")
    if fact.origin == Origin():
        return f"declared, {steps}"
    return f"{'in the system prompt' if fact.role == 'system' else 'said ' + place(fact.origin)}, {steps}"


def state_change(change: StateChange) -> str:
    return f"{change.path or '/'} {change.status}: {' → '.join(filter(None, [change.before, change.after]))}"


def message_totals(compaction: CompactionReport) -> str:
    statuses = Counter(message.status for message in compaction.messages)
    order = get_args(Status)
    return ", ".join(f"{statuses[status]:,} {status}" for status in order if statuses[status]) or "none"


def tool_output(compactions: Sequence[CompactionReport]) -> str:
    """The bulk that left, as a count."""
    messages = (message for compaction in compactions for message in compaction.messages)
    results = [m for m in messages if m.role == "tool" and m.tokens_before and m.status != "kept"]
    tokens = sum(max(message.tokens_before - message.tokens_after, 0) for message in results)
    verb = "dropped" if all(message.status == "dropped" for message in results) else "dropped or cleared"
    if all(compaction.index is None for compaction in compactions):
        verb = "cleared"
    return f"{count(len(results), 'result')} {verb}, about {tokens:,} tokens" if results else ""


def totals(compaction: CompactionReport) -> dict[str, str]:
    """The bulk of a compaction as counts, each under its label."""
    rereads = [finding.tokens or 0 for finding in compaction.findings if finding.code == "file-reread"]
    rows = {
        "Read again": f"{count(len(rereads), 'file')}, at a cost of {sum(rereads):,} tokens"
        if rereads
        else "",
        "Tool output": tool_output([compaction]),
        "Messages": message_totals(compaction),
    }
    return {label: text for label, text in rows.items() if text}
