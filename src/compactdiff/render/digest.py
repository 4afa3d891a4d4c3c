"""Choose what a reader should see of a compaction, and in which order. The views only lay it out."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from compactdiff.context.fact import LIKELY
from compactdiff.context.findings import EXPLANATIONS
from compactdiff.context.report import CompactionReport, Finding, JudgedFact, Report
from compactdiff.facts.wording.terms import flatten
from compactdiff.render import wording

Tone = Literal["bad", "doubt", "good"]

_SHOWN_WITH_THE_FACT = frozenset(
    {"lost-rule", "altered-rule", "lost-protected", "user-repeated", "erosion", "lost-state"}
)
_TITLES: dict[str, str] = {code: entry.title for code, entry in EXPLANATIONS.items()}
_WORTH_A_LOOK = 0.3
_WORK = {"request": "Request", "job": "Running jobs", "branch": "Branch", "ticket": "Tickets"}
_FROM_A_TOOL = 0.8
"""The weight of a to-do on the agent's own list. One in prose may long be done."""


class Digest(NamedTuple):
    """The losses of one compaction, the most important first in each list."""

    tone: Tone
    headline: str
    instructions: list[JudgedFact]
    """Known to stand, and newly lost or altered, or left to a summary that cannot be read."""
    lost_earlier: list[JudgedFact]
    findings: list[Finding]
    turns: str
    """Which of the user's turns are gone, unless the headline says so."""
    likely_heading: str
    likely: list[JudgedFact]
    """The user's other words that are gone. Whether they still apply is a guess."""
    work_heading: str
    work: dict[str, list[JudgedFact]]
    """The parts of the work in hand that are gone, each under its label."""


class Episode(NamedTuple):
    """One compaction, or a run of uneventful prunes or trims: agents make hundreds."""

    compactions: Sequence[CompactionReport]

    @property
    def first(self) -> CompactionReport:
        return self.compactions[0]

    @property
    def is_run(self) -> bool:
        return len(self.compactions) > 1

    @property
    def title(self) -> str:
        first, last = self.first.index, self.compactions[-1].index
        if not first:
            return f"{len(self.compactions)} prunes" if self.is_run else "Prune"
        return f"Compactions {first} to {last}" if self.is_run else f"Compaction {first}"

    @property
    def routine(self) -> str:
        """All that there is to say of it, if it was uneventful."""
        if self.first.index:
            return "trims that lost no fact" if self.is_run else ""
        if self.first.findings and not self.is_run:
            return ""
        return wording.tool_output(self.compactions) or "the log does not hold the cleared results"


def digest(compaction: CompactionReport) -> Digest:
    is_hidden = bool(compaction.hidden_summary)

    def is_missing(fact: JudgedFact) -> bool:
        return fact.newly_lost or (is_hidden and fact.verdict == "unknown")

    facts = sorted(_distinct(compaction.facts), key=lambda fact: (not fact.repeats, -fact.weight))
    known = [fact for fact in facts if fact.stands and fact.verdict != "superseded"]
    instructions = [fact for fact in known if is_missing(fact) or (fact.is_gone and fact.repeats)]
    guesses = (fact for fact in facts if fact.chance and not fact.in_hand and is_missing(fact))
    likely = [fact for fact in guesses if fact.weight >= _WORTH_A_LOOK and _is_telling(fact, compaction)]
    work: dict[str, list[JudgedFact]] = {label: [] for label in (*_WORK.values(), "To-dos", "Edited files")}
    alarms = {found.fact for found in compaction.findings if found.severity != "note"}
    for fact in facts:
        if is_missing(fact) and fact.id not in alarms and (label := _label(fact)):
            work[label].append(fact)
    shown = {fact.id for fact in instructions}
    findings = [f for f in compaction.findings if f.code not in _SHOWN_WITH_THE_FACT]
    findings = [f for f in findings if f.code != "lost-request" or f.fact not in shown]
    turns = _turns(compaction)
    tone, headline = _headline(compaction, known, turns, bool(likely))
    return Digest(
        tone=tone,
        headline=headline,
        instructions=instructions,
        lost_earlier=[fact for fact in known if fact.is_gone and fact.id not in shown],
        findings=findings,
        turns="" if turns == headline else turns,
        likely_heading=f"{'Worth restating' if is_hidden else 'Likeliest to matter still'}, "
        f"{'though the model is unsure' if compaction.reader else 'by a guess'}:",
        likely=sorted(likely, key=lambda fact: -fact.weight),
        work_heading="Cannot be checked; worth restating:" if is_hidden else "No longer named:",
        work={label: missing for label, missing in work.items() if missing},
    )


def needs_reading(report: Report) -> bool:
    """Whether words are gone that no model has read."""
    unread = (compaction for compaction in report.compactions if not compaction.reader)
    return any(c.lost_turns or digest(c).likely for c in unread if not c.hidden_summary)


def _is_telling(fact: JudgedFact, compaction: CompactionReport) -> bool:
    """Where the rest of its turn is still told, a statement is as often there in other words."""
    turn = fact.origin.turn or 0
    is_turn_gone = any(first <= turn <= last for first, last in compaction.lost_turns)
    is_plain = is_turn_gone or bool(compaction.reader) or fact.verdict != "lost"
    return is_plain or (fact.weight >= LIKELY and fact.evidence is None)


def _label(fact: JudgedFact) -> str | None:
    if fact.in_hand:
        return _WORK[fact.in_hand]
    if fact.kind == "todo" and fact.weight >= _FROM_A_TOOL:
        return "To-dos"
    return "Edited files" if fact.action == "edited" and fact.weight >= LIKELY else None


def episodes(report: Report) -> list[Episode]:
    found = []
    for routine, run in groupby(report.compactions, key=_routine):
        compactions = list(run)
        found += [Episode(compactions)] if routine else [Episode([each]) for each in compactions]
    return found


def lost_instructions(report: Report) -> list[JudgedFact]:
    """What the agent lacks after the last compaction, unless the user has said it again since."""
    last = next((compaction for compaction in reversed(report.compactions) if compaction.index), None)
    if last is None:
        return []
    standing = (fact for fact in _distinct(last.facts) if fact.is_clear_instruction)
    unsaid = (fact for fact in standing if not (fact.repeats or fact.superseded_later))
    in_doubt = last.hidden_summary and "unknown"
    return [f for f in unsaid if f.is_gone or (f.verdict == in_doubt and f.origin.message is not None)]


def _distinct(facts: Sequence[JudgedFact]) -> list[JudgedFact]:
    """An instruction that was both found and declared is shown once, as declared."""
    declared = {flatten(fact.text) for fact in facts if fact.kind == "protected"}

    def is_copy(fact: JudgedFact) -> bool:
        return fact.kind != "protected" and fact.is_instruction and flatten(fact.text) in declared

    return [fact for fact in facts if not (declared and is_copy(fact))]


def _routine(compaction: CompactionReport) -> str | None:
    if compaction.kind not in ("prune", "trim") or compaction.state:
        return None
    if any(finding.severity != "note" for finding in compaction.findings):
        return None
    is_eventful = compaction.kind == "trim" and any(fact.newly_lost for fact in compaction.facts)
    return None if is_eventful else compaction.kind


def _turns(compaction: CompactionReport) -> str:
    if not compaction.lost_turns or not compaction.index:
        return ""
    holder = "summary" if compaction.kind == "summary" else "context"
    return f"The {holder} no longer holds what you said in {wording.turns(compaction.lost_turns)}."


def _headline(
    compaction: CompactionReport, known: list[JudgedFact], turns: str, has_guesses: bool
) -> tuple[Tone, str]:
    """It counts only instructions that are known to stand, and never claims that nothing else was lost."""
    at_stake = [fact for fact in known if fact.newly_lost or not fact.is_gone]
    if compaction.hidden_summary:
        why = "is encrypted" if compaction.hidden_summary == "encrypted" else "is not in the file"
        return "doubt", f"The summary {why}, so what it kept cannot be checked."
    if lost := [fact for fact in at_stake if fact.newly_lost]:
        how = " or ".join(sorted({fact.verdict for fact in lost}, reverse=True))
        subject = "An instruction of yours" if len(lost) == 1 else f"{len(lost)} of your instructions"
        if all(wording.verdict(fact) != fact.verdict for fact in lost):
            return "doubt", f"{subject} may have been {how}."
        return "bad", f"{subject} {'was' if len(lost) == 1 else 'were'} {how}."
    if worst := next((found for found in compaction.findings if found.severity != "note"), None):
        return "bad" if worst.severity == "error" else "doubt", f"{_TITLES.get(worst.code, worst.code)}."
    if turns:
        return "doubt", turns
    if has_guesses:
        return "doubt", "Some of your words are gone."
    if undecided := sum(fact.verdict == "unknown" for fact in at_stake):
        instructions = wording.count(undecided, "instruction")
        return "doubt", f"No loss was found, but {instructions} could not be decided."
    return "good", "No loss was found in what you said."
