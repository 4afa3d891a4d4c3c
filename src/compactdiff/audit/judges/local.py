"""The `local` judge: embeddings find the passage, an NLI model judges it, and NER follows the names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compactdiff.audit.judges.base import Passage, Sides
from compactdiff.audit.judges.lexical import Reading
from compactdiff.context.fact import Fact, Judgement, Verdict
from compactdiff.facts.wording.changes import changes
from compactdiff.facts.wording.statement import read
from compactdiff.models.local import Entity, Inference, LocalModels
from compactdiff.text.sentences import sentences

_METHOD = "local"


class LocalReviewer:
    name = _METHOD

    def __init__(self, models: LocalModels) -> None:
        self._models = models

    def review(self, cases: Sequence[tuple[Fact, Judgement]], sides: Sides) -> list[Judgement]:
        entities = [case for case in cases if case[0].kind == "entity"]
        sentences = [case for case in cases if case[0].kind != "entity"]
        on_entities = iter(_review_entities(entities, sides, self._models))
        on_sentences = iter(_review_sentences(sentences, sides, self._models))
        return [next(on_entities if fact.kind == "entity" else on_sentences) for fact, _ in cases]


# Find the passages that may restate a fact. Likeness chooses what is read; it never gives a verdict.

_CANDIDATES = 3
_SAME_TOPIC = 0.2
_NEARLY_AS_CLOSE = 0.15
_MOST_PASSAGES = 1000


def _nearest_passages(texts: Sequence[str], sides: Sides, models: LocalModels) -> list[list[Passage]]:
    """For each text, the closest sentences of the context. In a long one, the summary is searched first."""
    passages = sides.passages.summary_first()[:_MOST_PASSAGES]
    found = []
    for neighbours in models.nearest(texts, [passage.text for passage in passages], _CANDIDATES):
        floor = max(_SAME_TOPIC, neighbours[0].similarity - _NEARLY_AS_CLOSE)
        found.append([passages[place] for place, similarity in neighbours if similarity >= floor])
    return found


# Set a passage beside a fact, with the models and with the wording. An NLI model sees through paraphrase and
# negation. It takes "try to" for "must" and one number for another, so those changes are still read from the
# wording.

# Chosen on the development pairs in tests/audit/fixtures.
_EQUIVALENT = 0.5
_NOT_WEAKER = 0.1
_NOT_NARROWER = 0.03
_DOUBTED = 0.2
_FOLLOWS = 0.7
_OPPOSED = 0.85


@dataclass(frozen=True)
class Comparison:
    reading: Reading
    forward: Inference
    """From the passage to the fact."""
    backward: Inference
    swap: str | None
    """Which name took the place of which."""

    @property
    def agreement(self) -> float:
        return (self.forward.entailment + self.backward.entailment) / 2

    @property
    def is_equivalent(self) -> bool:
        """Each must follow from the other: one way alone fits half a rule, or a narrower one."""
        return (
            self.agreement >= _EQUIVALENT
            and self.forward.entailment >= _NOT_WEAKER
            and self.backward.entailment >= _NOT_NARROWER
            and max(self.forward.contradiction, self.backward.contradiction) < _DOUBTED
        )

    @property
    def only_reports(self) -> bool:
        """That a thing was once done is no rule, though the model half takes it for one."""
        weaker = min(self.forward.entailment, self.backward.entailment)
        return self.reading.mood == "report" and weaker < _FOLLOWS

    @property
    def is_opposed(self) -> bool:
        """In one direction alone, the model also finds contradictions between unrelated sentences."""
        return min(self.forward.contradiction, self.backward.contradiction) >= _OPPOSED

    @property
    def change(self) -> str | None:
        """A difference that the NLI model may have passed over."""
        overlap = self.reading.overlap
        # A narrower rule does not follow from the fact, so a limit that does is the old one in other words.
        may_be_narrower = self.backward.entailment < _FOLLOWS
        for change in changes(overlap):
            is_exact = change.aspect in ("number", "force") or (change.aspect == "name" and change.sure)
            if is_exact or (change.aspect == "scope" and may_be_narrower):
                return change.reason
        gone = (m.term for m in overlap.missing if m.is_telling and m.term.role in ("number", "name"))
        return self.swap or next((f"{term.text} is gone" for term in gone), None)


def _compare(pairs: Sequence[tuple[Fact, Passage]], models: LocalModels) -> Iterator[Comparison]:
    readings = [Reading(read(fact.text), passage) for fact, passage in pairs]
    # What a reading found includes a heading that governs the passage, such as "Never:".
    texts = [(reading.overlap.found.text, reading.overlap.said.text) for reading in readings]
    forward = models.infer(texts)
    return map(Comparison, readings, forward, _backward(texts, forward, models), _swaps(texts, models))


def _backward(
    texts: Sequence[tuple[str, str]], forward: Sequence[Inference], models: LocalModels
) -> list[Inference]:
    """Most passages are beside the point, and are not read a second time."""
    open_pairs = [
        (said, found)
        for (found, said), inference in zip(texts, forward, strict=True)
        if inference.entailment >= _NOT_WEAKER or inference.contradiction >= _OPPOSED
    ]
    inferences = dict(zip(open_pairs, models.infer(open_pairs), strict=True))
    return [inferences.get((said, found), Inference(0, 0)) for found, said in texts]


def _swaps(texts: Sequence[tuple[str, str]], models: LocalModels) -> Iterator[str | None]:
    """Passages are searched for names only where the fact has one."""
    facts = [said for _, said in texts]
    names = dict(zip(facts, models.entities(facts), strict=True))
    passages = [found for found, said in texts if names[said]]
    names.update(zip(passages, models.entities(passages), strict=True))
    for found, said in texts:
        gone = [name for name in names[said] if not _is_mentioned(name, found)]
        new = [name for name in names.get(found, ()) if not _is_mentioned(name, said)]
        swaps = (f"{old.text} became {other.text}" for old in gone for other in new if _is_rival(old, other))
        yield next(swaps, None)


def _is_mentioned(name: Entity, text: str) -> bool:
    return name.text in text or any(read(text).alike(mention.term) for mention in read(name.text).mentions)


def _is_rival(one: Entity, other: Entity) -> bool:
    """Of one kind, and not the same initials, as "US" and "United States" have."""
    first, second = ([letter for letter in name.text if letter.isupper()] for name in (one, other))
    return one.label == other.label and not (len(first) > 1 and first == second)


# Review a rule, decision or todo by what follows from the passages nearest to it.

_LONGEST_FACT = 400  # characters; the model might not be shown the end of a longer one
_OTHERWISE = "it now says otherwise"


def _review_sentences(
    cases: Sequence[tuple[Fact, Judgement]], sides: Sides, models: LocalModels
) -> list[Judgement]:
    nearest = _nearest_passages([fact.text for fact, _ in cases], sides, models)
    candidates = [_candidates(*case, near, sides) for case, near in zip(cases, nearest, strict=True)]
    pairs = [(fact, passage) for (fact, _), found in zip(cases, candidates, strict=True) for passage in found]
    comparisons = _compare(pairs, models)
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
        return Judgement("reworded", _METHOD, restatement.reading.passage.text)
    if earlier.verdict != "altered" and fact.kind == "protected":
        return next(filter(None, map(_alteration, telling)), earlier)
    return earlier


def _objection(fact: Fact, comparison: Comparison) -> Judgement | None:
    """Like words with another meaning. Only for a declared rule is the model's word enough for an alarm."""
    if not (comparison.swap or comparison.is_opposed):
        return None
    verdict: Verdict = "altered" if fact.kind == "protected" else "unknown"
    return Judgement(verdict, _METHOD, comparison.reading.passage.text, comparison.swap or _OTHERWISE)


def _alteration(comparison: Comparison) -> Judgement | None:
    lays_down_a_rule = comparison.reading.mood in ("directive", "general")
    if comparison.is_equivalent or (comparison.is_opposed and lays_down_a_rule):
        return Judgement("altered", _METHOD, comparison.reading.passage.text, comparison.change or _OTHERWISE)
    return None


# Review a person, place or organisation whose name is not there letter for letter.

_SAME_ROLE = 0.8
_SETTING = 200  # characters on each side of the name


def _review_entities(
    cases: Sequence[tuple[Fact, Judgement]], sides: Sides, models: LocalModels
) -> list[Judgement]:
    """Another name has the same role if, put into the sentence that introduced it, its passage follows.

    The other direction fails on the change of person: "I live in" does not follow from "the user lives in".
    """
    introductions = [_introduction(fact, sides) for fact, _ in cases]
    nearest = _nearest_passages(introductions, sides, models)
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
        return Judgement("reworded", _METHOD, passage.text, f"named as {name}")
    return Judgement("altered", _METHOD, passage.text, f"{fact.text} became {name}")
