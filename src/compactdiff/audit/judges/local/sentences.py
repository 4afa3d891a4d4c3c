"""Review a rule, decision or todo by what follows from the passages nearest to it."""

from collections.abc import Sequence

from compactdiff.audit.judges.base import Sides
from compactdiff.audit.judges.local.comparison import Comparison, compare
from compactdiff.audit.judges.local.search import METHOD, nearest_passages
from compactdiff.audit.judges.passages import Passage
from compactdiff.context.fact import Fact, Judgement, Verdict
from compactdiff.models.local import LocalModels
from compactdiff.text.sentences import sentences

_LONGEST_FACT = 400  # characters; the model might not be shown the end of a longer one
_OTHERWISE = "it now says otherwise"


def review_sentences(
    cases: Sequence[tuple[Fact, Judgement]], sides: Sides, models: LocalModels
) -> list[Judgement]:
    nearest = nearest_passages([fact.text for fact, _ in cases], sides, models)
    candidates = [_candidates(*case, near, sides) for case, near in zip(cases, nearest, strict=True)]
    pairs = [(fact, passage) for (fact, _), found in zip(cases, candidates, strict=True) for passage in found]
    comparisons = compare(pairs, models)
    return [
        _decide(fact, earlier, [next(comparisons) for _ in found])
        for (fact, earlier), found in zip(cases, candidates, strict=True)
    ]


def _candidates(fact: Fact, earlier: Judgement, nearest: list[Passage], sides: Sides) -> list[Passage]:
    """One sentence is set beside one sentence, so a declared text with several is left to the wording."""
    if len(fact.text) > _LONGEST_FACT or len(sentences(fact.text)) > 1:
        return []
    cited = next(sides.passages.quoting(earlier.evidence or ""), None)
    if earlier.verdict == "reworded":
        # A todo is rightly retold in the negative: "fix the build" as "the build is not fixed yet".
        return [cited] if cited and fact.kind != "todo" else []
    return list(dict.fromkeys([cited, *nearest] if cited else nearest))


def _decide(fact: Fact, earlier: Judgement, comparisons: list[Comparison]) -> Judgement:
    """That nothing follows proves no loss, as the models often miss what an informal sentence means."""
    if earlier.verdict == "reworded":
        return next(filter(None, (_objection(fact, c) for c in comparisons)), earlier)
    telling = [c for c in comparisons if not c.only_reports or fact.kind in ("decision", "todo")]
    telling.sort(key=lambda comparison: -comparison.agreement)
    if restatement := next((c for c in telling if c.is_equivalent and not c.change), None):
        return Judgement("reworded", METHOD, restatement.reading.passage.text)
    if earlier.verdict != "altered" and fact.kind == "protected":
        return next(filter(None, map(_alteration, telling)), earlier)
    return earlier


def _objection(fact: Fact, comparison: Comparison) -> Judgement | None:
    """Like words with another meaning. Only for a declared rule is the model's word enough for an alarm."""
    if not (comparison.swap or comparison.is_opposed):
        return None
    verdict: Verdict = "altered" if fact.kind == "protected" else "unknown"
    return Judgement(verdict, METHOD, comparison.reading.passage.text, comparison.swap or _OTHERWISE)


def _alteration(comparison: Comparison) -> Judgement | None:
    lays_down_a_rule = comparison.reading.mood in ("directive", "general")
    if comparison.is_equivalent or (comparison.is_opposed and lays_down_a_rule):
        return Judgement("altered", METHOD, comparison.reading.passage.text, comparison.change or _OTHERWISE)
    return None
