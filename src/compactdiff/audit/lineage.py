"""Follow each fact through successive compactions, always judging it against its original words."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from rapidfuzz import fuzz

from compactdiff.audit.causes import cause_of_loss
from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.audit.judges.base import Judge
from compactdiff.audit.verdicts import Candidate, decide
from compactdiff.context.fact import GONE, SURVIVED, Fact, Judgement
from compactdiff.context.report import JudgedFact, Origin, Repeat, Step
from compactdiff.facts.content_types import content_type
from compactdiff.text.sentences import sentences

_Standing = dict[int, JudgedFact]
"""The latest verdict on each fact that is still followed, by the fact's number."""

_PATIENCE = 10
"""A fact rests after so many compactions with no sign of it, which keeps a sliding window linear."""


@dataclass(frozen=True)
class _Passed:
    """What a compaction hands on to those that descend from it."""

    standing: _Standing
    rested: frozenset[int]
    dropped: frozenset[int]
    horizon: int


def follow_facts(
    facts: Sequence[Fact], crossings: Sequence[Crossing], history: History, judge: Judge
) -> list[list[JudgedFact]]:
    """The facts of each compaction with their verdicts, in the order in which they were said."""
    follower = _Follower(sorted(facts, key=lambda fact: fact.message), history, judge)
    last = next((crossing for crossing in reversed(crossings) if crossing.index), None)
    return [follower.cross(crossing, is_last=crossing is last) for crossing in crossings]


class _Follower:
    def __init__(self, facts: list[Fact], history: History, judge: Judge) -> None:
        self._facts = facts
        self._history = history
        self._judge = judge
        self._passed: list[_Passed] = []
        self._resting: _Standing = {}
        self._last_sign: dict[int, int] = {}
        self._origins: dict[int, Origin] = {}
        self._declared = [number for number, fact in enumerate(facts) if fact.kind == "protected"]
        self._content_type = cache(lambda position: content_type(history.messages[position]))
        self._said_at: dict[int, list[int]] = defaultdict(list)
        for number, fact in enumerate(facts):
            for position in (fact.message, *fact.repeats):
                self._said_at[position].append(number)

    def cross(self, crossing: Crossing, *, is_last: bool) -> list[JudgedFact]:
        positions = [self._history.position(message) for message in crossing.before]
        parent = self._parent(positions)
        woken = self._resting if is_last else self._said_again(crossing, positions)
        parent = replace(parent, standing=woken | parent.standing)
        candidates = self._candidates(crossing, positions, parent)
        judgements = decide(list(candidates.values()), crossing, self._history, self._judge)
        judged = {
            number: self._record(number, candidate, judgement, crossing, parent)
            for (number, candidate), judgement in zip(candidates.items(), judgements, strict=True)
        }
        standing = {
            number: fact for number, fact in (parent.standing | judged).items() if _is_followed_further(fact)
        }
        resting = {number: standing.pop(number) for number in self._long_gone(judged, standing, crossing)}
        self._resting |= resting
        dropped = frozenset(positions) - {self._history.position(message) for message in crossing.after}
        spoken = frozenset(p for p in dropped if self._history.messages[p].role == "assistant")
        self._passed.append(_Passed(standing, frozenset(resting), spoken, self._history.horizon(crossing)))
        return list(judged.values())

    def _parent(self, positions: list[int]) -> _Passed:
        """The last compaction that was not undone by a rewind, which brings back what it dropped."""
        while self._passed and not self._passed[-1].dropped.isdisjoint(positions):
            for number in self._passed.pop().rested:
                self._resting.pop(number, None)
        return self._passed[-1] if self._passed else _Passed({}, frozenset(), frozenset(), 0)

    def _said_again(self, crossing: Crossing, positions: list[int]) -> _Standing:
        """The resting facts that are said on either side of this compaction."""
        if not self._resting:
            return {}
        sequel = self._history.sequel(crossing) if crossing.index else ()
        numbers = (n for position in (*positions, *sequel) for n in self._said_at.get(position, ()))
        return {number: self._resting[number] for number in numbers if number in self._resting}

    def _long_gone(self, judged: _Standing, standing: _Standing, crossing: Crossing) -> list[int]:
        if not (index := crossing.index):
            return []
        for number, fact in judged.items():
            if fact.message is not None or fact.verdict in SURVIVED or fact.kind == "protected":
                self._last_sign[number] = index
        return [
            number for number in standing if index - self._last_sign.setdefault(number, index) >= _PATIENCE
        ]

    def _candidates(self, crossing: Crossing, positions: list[int], parent: _Passed) -> dict[int, Candidate]:
        holders: dict[int, list[int]] = defaultdict(list)
        for index, position in enumerate(positions):
            for number in self._said_at.get(position, ()):
                if self._still_says(crossing, index, position, self._facts[number]):
                    holders[number].append(index)
        if crossing.index:
            numbers = {*holders, *parent.standing}
        else:
            numbers = {n for n, held in holders.items() if any(crossing.status(i) != "kept" for i in held)}
        return {
            number: Candidate(
                self._facts[number],
                tuple(holders.get(number, ())),
                is_known=number in holders
                or _was_known(parent.standing.get(number), self._facts[number], parent),
            )
            for number in sorted(numbers.union(self._declared))
        }

    def _still_says(self, crossing: Crossing, index: int, position: int, fact: Fact) -> bool:
        """A copy that an earlier compaction shortened may have lost the fact."""
        copy, original = crossing.before[index], self._history.messages[position]
        is_whole = copy is original or (copy.text == original.text and copy.calls == original.calls)
        return is_whole or fact.text in copy.text

    def _record(
        self, number: int, candidate: Candidate, judgement: Judgement, crossing: Crossing, parent: _Passed
    ) -> JudgedFact:
        fact, earlier = candidate.fact, parent.standing.get(number)
        message = candidate.holders[0] if candidate.holders else None
        lineage = earlier.lineage if earlier else ()
        newly_lost = judgement.verdict in GONE and (not earlier or not earlier.is_gone or message is not None)
        if newly_lost or not lineage or lineage[-1].verdict != judgement.verdict:
            lineage += (Step(crossing.index, judgement.verdict),)
        return JudgedFact(
            id=_fact_id(fact),
            kind=fact.kind,
            text=fact.text,
            role=fact.role,
            message=message,
            origin=self._origin(number, message, crossing),
            verdict=judgement.verdict,
            evidence=judgement.evidence,
            method=judgement.method,
            reason=judgement.reason,
            context=fact.context if fact.context and fact.kind in ("rule", "decision") else None,
            cause=cause_of_loss(fact, candidate.holders, crossing) if newly_lost else None,
            newly_lost=newly_lost,
            superseded_later=fact.superseded_at is not None and judgement.verdict != "superseded",
            weight=round(fact.weight, 2),
            action=fact.action,
            content_type=self._content_type(fact.message) if fact.message >= 0 else "conversation",
            lineage=lineage,
            repeats=self._repeats(fact, crossing) if fact.role == "user" else (),
        )

    def _origin(self, number: int, message: int | None, crossing: Crossing) -> Origin:
        if number not in self._origins:
            if message is None:
                return Origin()
            place = self._history.place(self._history.position(crossing.before[message]))
            self._origins[number] = Origin(
                compaction=crossing.index, message=message, turn=place.turn, line=place.line, time=place.time
            )
        return self._origins[number]

    def _repeats(self, fact: Fact, crossing: Crossing) -> tuple[Repeat, ...]:
        sequel = self._history.sequel(crossing)
        repeats = []
        for position in fact.repeats:
            if position in sequel and (said := sentences(self._history.messages[position].user_words)):
                place = self._history.place(position)
                text = max(
                    said, key=lambda sentence: fuzz.token_set_ratio(sentence.lower(), fact.text.lower())
                )
                repeats.append(Repeat(text=text, turn=place.turn, line=place.line, time=place.time))
        return tuple(repeats)


def _was_known(earlier: JudgedFact | None, fact: Fact, parent: _Passed) -> bool:
    if earlier is None:
        return False
    said_earlier = 0 <= fact.message < parent.horizon
    return said_earlier or any(step.verdict != "unknown" for step in earlier.lineage)


def _is_followed_further(fact: JudgedFact) -> bool:
    """Instructions are followed to the end; other facts while there is a sign of them."""
    if fact.verdict == "superseded":
        return False
    return (
        fact.is_instruction or fact.verdict in SURVIVED or (fact.verdict == "unknown" and fact.kind == "todo")
    )


def _fact_id(fact: Fact) -> str:
    identity = f"{fact.kind}\0{fact.message}\0{fact.text}".encode("utf-8", "replace")
    return hashlib.blake2b(identity, digest_size=5).hexdigest()
