"""Review a person, place or organisation whose name is not there letter for letter."""

from collections.abc import Sequence

from compactdiff.audit.judges.base import Sides
from compactdiff.audit.judges.local.search import METHOD, nearest_passages
from compactdiff.audit.judges.passages import Passage
from compactdiff.context.fact import Fact, Judgement
from compactdiff.models.local import LocalModels
from compactdiff.text.sentences import sentences

_SAME_ROLE = 0.8
_SETTING = 200  # characters on each side of the name


def review_entities(
    cases: Sequence[tuple[Fact, Judgement]], sides: Sides, models: LocalModels
) -> list[Judgement]:
    """Another name has the same role if, put into the sentence that introduced it, its passage follows.

    The other direction fails on the change of person: "I live in" does not follow from "the user lives in".
    """
    introductions = [_introduction(fact, sides) for fact, _ in cases]
    nearest = nearest_passages(introductions, sides, models)
    near = [(place, passage) for place, passages in enumerate(nearest) for passage in passages]
    names = models.entities([passage.text for _, passage in near])
    trials = [
        (place, passage, name.text)
        for (place, passage), found in zip(near, names, strict=True)
        for name in found
        if _is_short_for(name.text, cases[place][0].text) or _is_new(name.text, sides)
    ]
    inferences = models.infer(
        [(introductions[at].replace(cases[at][0].text, name), passage.text) for at, passage, name in trials]
    )
    judgements = [earlier for _, earlier in cases]
    for (place, passage, name), inference in zip(trials, inferences, strict=True):
        fact = cases[place][0]
        # With no sentence around it, a name has no role for another to take.
        is_telling = _is_short_for(name, fact.text) or introductions[place] != fact.text
        if inference.entailment >= _SAME_ROLE and is_telling and judgements[place].verdict != "reworded":
            judgements[place] = _judgement(fact, name, passage)
    return judgements


def _introduction(fact: Fact, sides: Sides) -> str:
    nearby = sentences(sides.around(fact, _SETTING))
    return next((sentence for sentence in nearby if fact.text in sentence), fact.text)


def _is_short_for(name: str, whole: str) -> bool:
    return set(name.casefold().split()) < set(whole.casefold().split())


def _is_new(name: str, sides: Sides) -> bool:
    """A name that was there before belongs to somebody else."""
    return not any(name in message.text for message in sides.before)


def _judgement(fact: Fact, name: str, passage: Passage) -> Judgement:
    if _is_short_for(name, fact.text):
        return Judgement("reworded", METHOD, passage.text, f"named as {name}")
    return Judgement("altered", METHOD, passage.text, f"{fact.text} became {name}")
