"""What a ledger holds. Every view of it is drawn from these values, and their fields are its JSON."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from compactdiff.context.fact import FactKind
from compactdiff.context.report import Cause, Finding
from compactdiff.context.session import HiddenSummary

Subject = Literal["session", "sessions", "compactor"]
Outcome = Literal["passed", "failed", "void"]
KeywordSource = Literal["planted", "found", "own"]
CheckName = Literal["keywords", "control", "probes", "ratio", "own-keywords", "recall"]

CHECK_TITLES: dict[CheckName, str] = {
    "keywords": "Keywords",
    "control": "Full history",
    "probes": "Probes",
    "ratio": "Ratio",
    "own-keywords": "Your keywords",
    "recall": "Recall",
}
FULL_HISTORY = (
    "“After” is the full history, so survival proves nothing. If the compactor changes only the view, "
    "give what the model is sent, not what is stored."
)
_Z = 1.96


class Rate(Struct, frozen=True, kw_only=True):
    """`count` of `total` decided cases, with a 95% Wilson interval. `unknown` cases are in neither."""

    count: int
    total: int
    unknown: int
    share: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.count:,} of {self.total + self.unknown:,}"


def rate(cases: Iterable[bool | None]) -> Rate | None:
    """None if no case is decided."""
    outcomes = list(cases)
    count, unknown = outcomes.count(True), outcomes.count(None)
    if not (total := len(outcomes) - unknown):
        return None
    low, high = _interval(count / total, total)
    return Rate(count=count, total=total, unknown=unknown, share=count / total, low=low, high=high)


def _interval(share: float, size: float) -> tuple[float, float]:
    """Wilson's, at 95%, for a share of so many cases."""
    centre = (share * size + _Z**2 / 2) / (size + _Z**2)
    margin = _Z * math.sqrt(size * share * (1 - share) + _Z**2 / 4) / (size + _Z**2)
    return abs(round(centre - margin, 6)), round(centre + margin, 6)


class Keyword(Struct, frozen=True, kw_only=True):
    """A keyword in one session or trial.

    `sent` says, for each compaction since it was said, whether the model was still sent it: null where
    the summary cannot be read.
    """

    text: str
    source: KeywordSource
    session: str
    in_history: bool
    sent: tuple[bool | None, ...]
    cause: Cause | None = None

    @property
    def is_lost(self) -> bool:
        return self.sent[-1:] == (False,)


class Probe(Struct, frozen=True, kw_only=True):
    """The answer to the question `text` on one context. `correct` is null if it could not be graded."""

    text: str
    context: Literal["full", "compacted"]
    session: str
    evidence: str
    correct: bool | None


class Fetch(Struct, frozen=True, kw_only=True):
    """An attempt to get something lost back from the originals."""

    text: str
    session: str
    fetched: bool


class Figures(Struct, frozen=True, kw_only=True):
    """One compaction. `index` is null for a prune, and `ratio` where the tokens cannot be compared."""

    session: str
    index: int | None
    tokens_before: int
    tokens_after: int
    tokens_source: Literal["provider", "estimate"]
    ratio: float | None
    loss_rate: float | None
    hidden_summary: HiddenSummary | None
    facts_lost: int = 0
    facts_decided: int = 0
    """These two are the terms of the loss rate."""
    lost_turns: tuple[tuple[int, int], ...] = ()


def none_readable(compactions: Sequence[Figures]) -> bool:
    """Survivors can then be seen and losses cannot, so any share would be 100%."""
    return bool(compactions) and all(figures.hidden_summary for figures in compactions)


class PlacedFinding(Finding, frozen=True, kw_only=True):
    """A finding with where it arose, and whether it fails the gate."""

    session: str | None = None
    path: str | None = None
    line: int | None = None
    compaction: int | None = None
    fails: bool = False


class Check(Struct, frozen=True, kw_only=True):
    """One of the ledger's six measurements. It is the gate that passes or fails."""

    name: CheckName
    status: Literal["measured", "not-run", "void", "unreliable"]
    text: str
    rate: Rate | None = None


class Condition(Struct, frozen=True):
    """One thing that the gate requires."""

    name: str
    status: Outcome | Literal["not-run"]
    text: str


class Generation(Struct, frozen=True):
    """A point of the survival curve: of the keywords that faced this many compactions, those never lost.

    Its `share` also allows for the keywords that faced fewer, so that it never rises.
    """

    generation: int
    rate: Rate


def survival_curve(keywords: Sequence[Keyword]) -> tuple[Generation, ...]:
    """Kaplan and Meier's estimate, as a keyword that was said late faces fewer compactions than the rest."""
    points, share = [], 1.0
    for number in range(max((len(keyword.sent) for keyword in keywords), default=0)):
        faced = [keyword.sent[: number + 1] for keyword in keywords if number < len(keyword.sent)]
        if not (so_far := rate(False not in sent and sent[-1] for sent in faced)):
            continue
        if step := rate(sent[-1] for sent in faced if False not in sent[:-1]):
            share = round(share * step.share, 12)
        elif share:
            break  # Every survivor's session has ended, or cannot be read.
        low, high = _interval(share, so_far.count / share if share else so_far.total)
        points.append(Generation(number + 1, replace(so_far, share=share, low=low, high=high)))
    return tuple(points)


class LostIn(Struct, frozen=True, kw_only=True):
    """A session that lost something. `fact` is the id that it has in that session's report."""

    title: str
    path: str | None
    fact: str | None


class FrequentLoss(Struct, frozen=True, kw_only=True):
    """`project` is the folder in which its sessions ran."""

    text: str
    kind: Literal["instruction", "keyword"]
    sessions: int
    project: str | None
    lost_in: tuple[LostIn, ...]


class KindLoss(Struct, frozen=True):
    """How many facts of a kind were newly lost, of those that faced a compaction."""

    kind: FactKind
    rate: Rate


class Habits(Struct, frozen=True, kw_only=True):
    """What many sessions lose most often, and the lines that would protect it."""

    losses: tuple[FrequentLoss, ...]
    kinds: tuple[KindLoss, ...]
    config_lines: tuple[str, ...]
    prompt_lines: tuple[str, ...]


class Ledger(Struct, frozen=True, kw_only=True):
    """What compaction cost, in six checks, and what the gate made of it."""

    schema: Literal[1] = 1
    title: str
    subject: Subject
    sessions: int
    """For a compactor, the trials."""
    outcome: Outcome
    gate: tuple[Condition, ...]
    checks: tuple[Check, ...]
    curve: tuple[Generation, ...]
    ratio: float | None
    loss_rate: float | None
    """The worst of any compaction."""
    findings: tuple[PlacedFinding, ...]
    compactions: tuple[Figures, ...]
    keywords: tuple[Keyword, ...]
    probes: tuple[Probe, ...]
    recall: tuple[Fetch, ...]
    habits: Habits | None
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """False also where the test is void."""
        return self.outcome == "passed"

    @property
    def loss_terms(self) -> str:
        """Those of the worst loss rate, as "2 of 4"."""
        worst = max(self.compactions, key=lambda c: (c.loss_rate or 0, c.facts_decided), default=None)
        return f"{worst.facts_lost} of {worst.facts_decided}" if worst else ""

    @property
    def reasons(self) -> list[str]:
        """The conditions that gave the outcome, a sentence each."""
        return [condition.text for condition in self.gate if condition.status == self.outcome]

    def check(self, name: CheckName) -> Check:
        return {check.name: check for check in self.checks}[name]

    def to_dict(self) -> dict[str, Any]:
        """The ledger as plain JSON values."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    def __str__(self) -> str:
        lines = [f"{self.title}: {self.outcome}. {' '.join(self.reasons)}".rstrip()]
        lines += [f"  {CHECK_TITLES[check.name]:<15}{check.text}" for check in self.checks]
        lines += [f"  {found.severity:<15}{found.text}" for found in self.findings if found.fails]
        return "\n".join(lines + [f"  {'warning':<15}{warning}" for warning in self.warnings])
