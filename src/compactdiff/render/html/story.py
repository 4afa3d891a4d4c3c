"""A session as its page tells it: in episodes, with each fact followed through them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from compactdiff.context.report import CompactionReport, Finding, JudgedFact, Report
from compactdiff.render import wording
from compactdiff.render.digest import Digest, digest, episodes


@dataclass(frozen=True)
class Episode:
    """One compaction, or a run of uneventful prunes or trims."""

    compactions: Sequence[CompactionReport]
    name: str
    """For an address: the number of its first compaction, or for prunes their place in the story."""

    @property
    def first(self) -> CompactionReport:
        return self.compactions[0]

    @property
    def is_run(self) -> bool:
        return len(self.compactions) > 1

    @property
    def title(self) -> str:
        if not self.first.index:
            return f"{len(self.compactions)} prunes" if self.is_run else "Prune"
        if self.is_run:
            return f"Compactions {self.first.index} to {self.compactions[-1].index}"
        return f"Compaction {self.first.index}"

    @property
    def label(self) -> str:
        """The title where there is little room."""
        if not self.first.index:
            return "prune"
        return f"#{self.first.index}" + f"–{self.compactions[-1].index}" * self.is_run

    @cached_property
    def facts(self) -> list[JudgedFact]:
        return _at_their_worst(self.compactions)


def tell(report: Report) -> list[Episode]:
    return [Episode(run, str(run[0].index or f"prune-{n}")) for n, run in enumerate(episodes(report), 1)]


def session_digest(report: Report) -> Digest | None:
    """The whole session taken as one compaction, so that its headline is worded like any other."""
    numbered = [compaction for compaction in report.compactions if compaction.index]
    if not numbered:
        return None
    facts = tuple(_at_their_worst(report.compactions))
    findings = sorted(
        (f for c in report.compactions for f in c.findings), key=lambda f: f.severity != "error"
    )
    whole = replace(numbered[-1], facts=facts, findings=tuple(findings))
    readable = digest(replace(whole, hidden_summary=None))
    hidden = next((c.hidden_summary for c in reversed(numbered) if c.hidden_summary), None)
    if readable.tone == "bad" or not hidden:
        return readable
    return digest(replace(whole, hidden_summary=hidden))


def consequences(report: Report) -> dict[str, list[Finding]]:
    """By fact, the findings that say more of it than its verdict does."""
    found: dict[str, list[Finding]] = {}
    for compaction in report.compactions:
        for finding in digest(compaction).findings:
            if finding.fact:
                found.setdefault(finding.fact, []).append(finding)
    return found


def repeated(fact: JudgedFact) -> list[tuple[str, str]]:
    """Only a known instruction that was gone had to be repeated. People say much twice."""
    repeats = fact.repeats if fact.stands and fact.is_gone else ()
    return [(f"You had to repeat it {wording.place(again)}: ", again.text) for again in repeats]


def _at_their_worst(compactions: Iterable[CompactionReport]) -> list[JudgedFact]:
    """Each fact once: as it was last lost, or else as it last stood, with every time that it was repeated."""
    facts: dict[str, JudgedFact] = {}
    for fact in (fact for compaction in compactions for fact in compaction.facts):
        if earlier := facts.get(fact.id):
            stands = earlier.newly_lost and not fact.newly_lost
            fact = replace(earlier if stands else fact, repeats=earlier.repeats + fact.repeats)
        facts[fact.id] = fact
    return list(facts.values())
