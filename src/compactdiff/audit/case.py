"""What checks and readers are given at each compaction, and what they hand back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

from msgspec import Struct

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.audit.turns import Turns
from compactdiff.config.settings import Settings
from compactdiff.context.fact import SURE, Judgement
from compactdiff.context.findings import EXPLANATIONS, FindingCode
from compactdiff.context.message import Message
from compactdiff.context.report import Finding, JudgedFact, Severity
from compactdiff.facts.reading import Reading


@dataclass(frozen=True)
class Case:
    """One compaction with its verdicts, in its session. Its text is not masked."""

    crossing: Crossing
    facts: Sequence[JudgedFact]
    turns: Turns
    """Which of the user's turns the context still holds after it."""
    history: History
    reading: Reading
    """Of the context before."""
    settings: Settings
    count: Callable[[Message], int]
    """A message's tokens, remembered."""
    opinion: "Opinion | None" = None

    @cached_property
    def originals(self) -> list[Message]:
        """All that was said up to it, in order and without summaries. `history.turn` gives each its turn.

        Of what left a live conversation earlier, only the dialogue is there.
        """
        past = self.history.messages[: self.history.horizon(self.crossing)]
        return sorted((message for message in past if message.voice != "summary"), key=self.history.turn)

    @property
    def after(self) -> Sequence[Message]:
        """All that the model is sent after it."""
        return self.crossing.sent

    @property
    def sequel(self) -> Sequence[Message]:
        """What was said after this compaction and before the next, prunes aside."""
        span = self.history.sequel(self.crossing)
        return self.history.messages[span.start : span.stop]


class Told(Struct, frozen=True, kw_only=True):
    """A statement of the user's that a reader found, and its fate."""

    text: str
    """Exact words. Those of a fact that is followed already give that fact this verdict."""
    message: Message | None
    """The one of the originals that holds them; None will do for a fact that is followed."""
    judgement: Judgement
    kind: Literal["rule", "decision", "request"] = "rule"
    weight: float = SURE
    """Its loss is an error from `SURE`, and a warning from `LIKELY`. Below that it is a guess."""
    context: str = ""


class Opinion(Struct, frozen=True):
    """What a reader made of a compaction. It stands in place of the guesses at what is in force."""

    reader: str
    statements: Sequence[Told] = ()
    findings: Sequence[Finding] = ()


@runtime_checkable
class Reader(Protocol):
    """A judge that also reads the conversation. Where it gives no opinion, the offline result stands."""

    def read(self, case: Case) -> Opinion | None: ...


Check = Callable[[Case], Iterable[Finding]]


def finding(
    code: FindingCode,
    text: str,
    *,
    quote: str | None = None,
    fact: JudgedFact | None = None,
    severity: Severity | None = None,
    tokens: int | None = None,
) -> Finding:
    """`text` is one sentence that can be read alone. `severity` lowers the code's own, in doubt."""
    explanation = EXPLANATIONS[code]
    return Finding(
        code=code,
        severity=severity or explanation.severity,
        text=text,
        quote=quote or (fact.text if fact else None),
        remedy=explanation.remedy,
        fact=fact.id if fact else None,
        tokens=tokens,
        cause=fact.cause if fact else None,
    )
