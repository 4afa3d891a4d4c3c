"""Findings about what a compaction went on to cost, from the rest of the log."""

import re
from collections.abc import Iterator, Sequence

from compactdiff.audit.case import Case, finding
from compactdiff.context.message import Message
from compactdiff.context.report import Finding, JudgedFact
from compactdiff.context.text import deferred, shorten
from compactdiff.facts.tools import Step, tool_steps
from compactdiff.text.cues import DONT

_ALIKE = 0.5
_LEAST_LINE = 8
_LEAVE_ALONE = deferred(
    rf"""(?:\b(?:never|not|{DONT})(?:\ ever)?\ (?:touch|edit|modify|change|overwrite)
          \ (?:(?:the|anything|any|files?|in|under)\ )*
        | (?:不[要许准得能]?|别|禁止|严禁)再?(?:动|碰|修?改动?|编辑|覆盖)\ ?)
    `?((?=[\w-]*[./])[\w./-]*[\w/])`?
    (?!.*\b(?:unless|until|without|except|if|by\ hand|manually|directly)\b)""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def check_consequences(case: Case) -> Iterator[Finding]:
    gone = [fact for fact in case.facts if fact.grounds and fact.is_gone and case.crossing.index]
    sequel = case.sequel
    steps = [step for step in tool_steps(sequel) if step.use.edits] if gone else ()
    for fact in gone:
        if fact.repeats:
            text = f"The user had to repeat “{fact.text}” in turn {fact.repeats[0].turn}."
            yield finding("user-repeated", text, fact=fact)
        if act := _breach(fact, steps, sequel):
            yield finding(
                "rule-broken", f"Told “{shorten(fact.text, 120)}”, the agent then {act}.", fact=fact
            )
    for path, tokens in sorted(rereads(case).items(), key=lambda item: -item[1]):
        text = f"The agent read {path} again, at a cost of {tokens:,} tokens."
        yield finding("file-reread", text, quote=path, tokens=tokens)


def _breach(fact: JudgedFact, steps: Sequence[Step], sequel: Sequence[Message]) -> str | None:
    """The first edit of a path that was to be left alone. Once the user names it, they may have asked."""
    if not (ban := _LEAVE_ALONE.search(fact.text)):
        return None
    name = ban[1].removeprefix("./").strip("/")
    for step in steps:
        for path in step.use.edits:
            if f"/{name}/" in f"/{path}/".replace("\\", "/"):
                if any(name in message.user_words for message in sequel[: step.message + 1]):
                    return None
                line = sequel[step.message].line
                act = f"{'tried to edit' if step.failed else 'edited'} {shorten(path, 120)}"
                return f"{act} (line {line})" if line else act
    return None


def rereads(case: Case) -> dict[str, int]:
    """The tokens spent on each file that was read again, unchanged, after the compaction took it away."""
    sequel = case.sequel
    steps = tool_steps(sequel)
    if not any(step.use.reads for step in steps):
        return {}
    removed = _removed_reads(case)
    costs: dict[str, int] = {}
    for step in steps:
        for path in step.use.edits:
            removed.pop(path, None)
        path = next((path for path in step.use.reads if path in removed), "")
        if path and step.result is not None and not step.failed:
            lines = _lines(sequel[step.result])
            if len(lines & removed[path]) >= _ALIKE * len(lines):
                costs[path] = costs.get(path, 0) + case.count(sequel[step.result])
                removed[path] -= lines  # A third reading is not the compaction's doing.
    return costs


def _removed_reads(case: Case) -> dict[str, set[str]]:
    """The lines of each file that the model had read, and that the compaction took away."""
    crossing = case.crossing
    removed: dict[str, set[str]] = {}
    for step in case.reading.steps:
        if step.result is not None and not step.failed and crossing.statuses[step.result] != "kept":
            for path in step.use.reads:
                removed.setdefault(path, set()).update(_lines(crossing.before[step.result]))
    return removed


def _lines(result: Message) -> set[str]:
    """Without their numbers, which an edit higher up would shift."""
    bare = (line.lstrip("0123456789 \t:|→") for line in result.text.splitlines())
    return {line for line in bare if len(line) >= _LEAST_LINE} or {result.text}
