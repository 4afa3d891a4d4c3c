"""Put together the judge that the settings ask for."""

from collections.abc import Sequence
from typing import Protocol

from compactdiff.audit.judges.base import Judge, Sides
from compactdiff.audit.judges.lexical import LexicalJudge
from compactdiff.config.settings import AGENT_JUDGES, Settings
from compactdiff.context.errors import InputError
from compactdiff.context.fact import LOSS_RATE_KINDS, Fact, Judgement
from compactdiff.facts.wording.statement import read
from compactdiff.plugins import load_plugins


class Reviewer(Protocol):
    """A model that takes a second look. It gives back the earlier judgement where it cannot do better."""

    name: str

    def review(self, cases: Sequence[tuple[Fact, Judgement]], sides: Sides) -> list[Judgement]: ...


class Reviewed:
    """The lexical judge, then a model on the facts that wording alone does not settle."""

    def __init__(self, reviewer: Reviewer) -> None:
        self.name = reviewer.name
        self._reviewer = reviewer

    def judge(self, facts: Sequence[Fact], sides: Sides) -> list[Judgement]:
        cases = list(zip(facts, LexicalJudge().judge(facts, sides), strict=True))
        doubtful = [case for case in dict.fromkeys(cases) if _is_open_to_review(*case)]
        if not doubtful or not sides.passages.sentences:
            return [earlier for _, earlier in cases]
        reviewed = dict(zip(doubtful, self._reviewer.review(doubtful, sides), strict=True))
        return [reviewed.get((fact, earlier), earlier) for fact, earlier in cases]


def choose_judge(settings: Settings) -> Judge:
    # The model judges are imported late, so that the default one starts quickly.
    if settings.judge == "local":
        from compactdiff.audit.judges.local import LocalReviewer
        from compactdiff.models.local import LocalModels

        return Reviewed(LocalReviewer(LocalModels(settings.local)))
    if settings.judge in ("chat", "cached", *AGENT_JUDGES):
        from compactdiff.audit.reader import ModelReader

        return ModelReader(settings)
    if settings.judge == "lexical":
        return LexicalJudge()
    if make := load_plugins("judges", only=settings.judge).get(settings.judge):
        judge: Judge = make(settings)
        return judge
    raise InputError(f"the judge {settings.judge!r} did not load; update its package, or choose another")


def _is_open_to_review(fact: Fact, earlier: Judgement) -> bool:
    """Files, names, values and keywords are many, and are either there or not."""
    if earlier.verdict in ("kept", "superseded"):
        return False
    if fact.kind == "protected":
        said = read(fact.text)
        return len(said.mentions) + len(said.operators) > 1
    return fact.kind in LOSS_RATE_KINDS or fact.kind == "entity"
