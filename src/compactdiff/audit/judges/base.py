"""What every judge is given, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from compactdiff.audit.judges.literals import Literals
from compactdiff.audit.judges.passages import Passages
from compactdiff.context.fact import Fact, Judgement
from compactdiff.context.message import Message


@dataclass
class Sides:
    """The two contexts of one compaction."""

    before: Sequence[Message]
    after: Sequence[Message]
    history: Sequence[Message]
    """All that was said in the session, where a fact's `message` points."""

    def around(self, fact: Fact, reach: int) -> str:
        """The fact where it was said, with so many characters on each side."""
        source = self.history[fact.message].text if 0 <= fact.message < len(self.history) else ""
        start = source.find(fact.text)
        return source[max(0, start - reach) : start + len(fact.text) + reach] if start >= 0 else ""

    @cached_property
    def passages(self) -> Passages:
        """The prose of `after`, indexed once for all judges."""
        return Passages(self.after)

    @cached_property
    def literals(self) -> Literals:
        return Literals(self.after)


class Judge(Protocol):
    """Gives one judgement for each fact, in order: `unknown` where it cannot decide."""

    name: str

    def judge(self, facts: Sequence[Fact], sides: Sides) -> list[Judgement]: ...
