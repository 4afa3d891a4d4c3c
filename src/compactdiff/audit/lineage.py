"""Follow each fact through successive compactions, always judging it against its original words."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

from msgspec import structs
from rapidfuzz import fuzz

from compactdiff.audit.case import Case, Opinion, Reader, Told
from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.audit.in_hand import judge_work_in_hand
from compactdiff.audit.judges.base import Judge, Sides
from compactdiff.audit.turns import Turns
from compactdiff.audit.verdicts import Candidate, cause_of_loss, decide, qualified
from compactdiff.config.settings import Settings
from compactdiff.context.fact import GONE, LIKELY, SURVIVED, ContentType, Fact, Judgement
from compactdiff.context.report import JudgedFact, Origin, Repeat, Step
from compactdiff.context.tokens import count_message
from compactdiff.facts.content_types import content_type
from compactdiff.facts.reading import Reading
from compactdiff.text.sentences import sentences

_Standing = dict[int, JudgedFact]
"""The latest verdict on each fact that is still followed, by the fact's number."""

_PATIENCE = 10
"""A fact rests after so many compactions with no sign of it, which keeps a sliding window linear."""
_SAID = ("rule", "decision", "request")
_SHORT_ANSWER = 20
_OLD_NEWS = 0.25


@dataclass(frozen=True)
class Passed:
    """What a compaction hands on to those that descend from it."""

    standing: _Standing
    turns: Turns
    horizon: int
    rested: frozenset[int] = frozenset()
    dropped: frozenset[int] = frozenset()


class Follower:
    """`start` is what earlier compactions handed on, by the places of its facts in `facts`."""

    def __init__(
        self, facts: list[Fact], start: Passed, history: History, settings: Settings, judge: Judge
    ) -> None:
        self.facts: list[Fact] = []
        self.passed = [start]
        self.resting: _Standing = {}
        self._history = history
        self._settings = settings
        self._judge = judge
        self._last_sign: dict[int, int] = {}
        self._adopted: set[int] = set()
        self._origins = {n: f.origin for n, f in start.standing.items() if f.origin.message is not None}
        self._declared = [number for number, fact in enumerate(facts) if fact.kind == "protected"]
        self._content_type = cache(lambda position: content_type(history.messages[position]))
        self._count = cache(count_message)
        self._said_at: dict[int, list[int]] = defaultdict(list)
        for fact in facts:
            self._add(fact)

    def cross(self, crossing: Crossing, *, is_last: bool, with_work: bool) -> Case:
        """The compaction's facts with their verdicts, in the order in which they were said."""
        history = self._history
        positions = [history.position(message) for message in crossing.before]
        parent = self._parent(positions)
        woken = self.resting if is_last else self._said_again(crossing, positions)
        parent = replace(parent, standing=woken | parent.standing)
        candidates = self._candidates(crossing, positions, parent)
        sides = Sides(crossing.before, crossing.sent, history.messages)
        judgements = decide(list(candidates.values()), crossing, history, sides, self._judge)
        judged = {
            number: self._record(number, candidate, judgement, crossing, parent)
            for (number, candidate), judgement in zip(candidates.items(), judgements, strict=True)
        }
        reading = Reading(crossing.before, self._settings, mask=str)
        in_hand = [
            self._record(None, candidate, judgement, crossing, parent)
            for candidate, judgement in (
                judge_work_in_hand(crossing, reading, history, sides) if with_work else ()
            )
        ]
        turns = parent.turns.after(crossing, history, sides, judged.values())
        facts = self._listed(judged, in_hand)
        case = Case(crossing, facts, turns, history, reading, self._settings, self._count)
        if crossing.index and isinstance(self._judge, Reader) and (opinion := self._judge.read(case)):
            read = self._as_read(opinion, judged, crossing, positions, parent)
            case = replace(case, facts=self._listed(read, in_hand), opinion=opinion)
            judged |= read
        standing = {n: fact for n, fact in (parent.standing | judged).items() if _is_followed_further(fact)}
        resting = {number: standing.pop(number) for number in self._long_gone(judged, standing, crossing)}
        self.resting = {n: fact for n, fact in self.resting.items() if n not in judged} | resting
        dropped = frozenset(positions) - {history.position(message) for message in crossing.after}
        spoken = frozenset(p for p in dropped if history.messages[p].role == "assistant")
        self.passed.append(Passed(standing, turns, history.horizon(crossing), frozenset(resting), spoken))
        return case

    def _add(self, fact: Fact) -> int:
        for position in (fact.message, *fact.repeats):
            self._said_at[position].append(len(self.facts))
        self.facts.append(fact)
        return len(self.facts) - 1

    def _listed(self, judged: _Standing, in_hand: list[JudgedFact]) -> list[JudgedFact]:
        """The same words are listed once: as they last stood, or as part of the work in hand."""
        listed: dict[str, JudgedFact] = {}
        for number in sorted(judged, key=lambda number: self.facts[number].message):
            if judged[number].id not in listed or judged[number].verdict != "superseded":
                listed[judged[number].id] = judged[number]
        for fact in in_hand:
            said = listed.get(fact.id)
            if said is None or not (said.is_instruction or said.grounds):
                listed[fact.id] = fact
            elif not said.grounds and said.verdict not in SURVIVED and fact.verdict in ("lost", said.verdict):
                listed[fact.id] = structs.replace(
                    fact, kind=said.kind, weight=said.weight, chance=said.chance
                )
        return list(listed.values())

    def _as_read(
        self, opinion: Opinion, judged: _Standing, crossing: Crossing, positions: list[int], parent: Passed
    ) -> _Standing:
        """The facts with a reader's statements in place of the guesses, and of whatever says the same."""
        followed = {fact.text: n for n, fact in judged.items() if fact.role == "user" and fact.kind in _SAID}
        declared = {fact.text: n for n, fact in judged.items() if fact.grounds == "declared"}
        read: _Standing = {}
        for told in opinion.statements:
            is_declared = told.message is None and told.text in declared
            number = declared[told.text] if is_declared else self._adopt(told, followed.get(told.text))
            if number is not None:
                said = self.facts[number]
                holders = tuple(i for i, at in enumerate(positions) if at in (said.message, *said.repeats))
                judgement = qualified(told.judgement, crossing)
                read[number] = self._record(
                    number, Candidate(said, holders, True), judgement, crossing, parent
                )
        others = {}
        for number, fact in judged.items():
            is_read = any(
                fact.origin.turn == each.origin.turn and (fact.text in each.text or each.text in fact.text)
                for each in read.values()
            )
            if fact.role != "user" or fact.kind not in _SAID or fact.grounds == "declared":
                others[number] = fact
            elif fact.grounds == "read" and fact.newly_lost and not is_read:
                unsure = Judgement("unknown", opinion.reader, reason="the reader left it out")
                candidate = Candidate(self.facts[number], (), True)
                others[number] = self._record(number, candidate, unsure, crossing, parent)
            elif fact.grounds in ("unmistakable", "read") and not is_read:
                others[number] = fact
        return others | read

    def _adopt(self, told: Told, number: int | None) -> int | None:
        if number is None and told.message is not None:
            position = self._history.position(told.message)
            number = self._add(
                Fact(kind=told.kind, text=told.text, role="user", message=position, context=told.context)
            )
        if number is not None:
            self._adopted.add(number)
            fact = self.facts[number]
            self.facts[number] = structs.replace(
                fact,
                kind=told.kind,
                weight=told.weight,
                grounds="read" if told.weight >= LIKELY else None,
                superseded_at=None,
            )
        return number

    def _parent(self, positions: list[int]) -> Passed:
        """The last compaction that was not undone by a rewind, which brings back what it dropped."""
        while not self.passed[-1].dropped.isdisjoint(positions):
            for number in self.passed.pop().rested:
                self.resting.pop(number, None)
        return self.passed[-1]

    def _said_again(self, crossing: Crossing, positions: list[int]) -> _Standing:
        """The resting facts that are said on either side of this compaction."""
        if not self.resting:
            return {}
        sequel = self._history.sequel(crossing) if crossing.index else ()
        numbers = (n for position in (*positions, *sequel) for n in self._said_at.get(position, ()))
        return {number: self.resting[number] for number in numbers if number in self.resting}

    def _long_gone(self, judged: _Standing, standing: _Standing, crossing: Crossing) -> list[int]:
        if not (index := crossing.index):
            return []
        for number, fact in judged.items():
            if fact.message is not None or fact.verdict in SURVIVED or fact.kind == "protected":
                self._last_sign[number] = index
        return [
            number for number in standing if index - self._last_sign.setdefault(number, index) >= _PATIENCE
        ]

    def _candidates(self, crossing: Crossing, positions: list[int], parent: Passed) -> dict[int, Candidate]:
        holders: dict[int, list[int]] = defaultdict(list)
        for index, position in enumerate(positions):
            for number in self._said_at.get(position, ()):
                if self._still_says(crossing, index, position, self.facts[number]):
                    holders[number].append(index)
        if crossing.index:
            numbers = {*holders, *parent.standing}
        else:
            numbers = {n for n, held in holders.items() if any(crossing.statuses[i] != "kept" for i in held)}
        return {
            number: Candidate(
                self.facts[number],
                tuple(holders.get(number, ())),
                is_known=number in holders
                or _was_known(parent.standing.get(number), self.facts[number], parent),
            )
            for number in sorted(numbers.union(self._declared))
        }

    def _still_says(self, crossing: Crossing, index: int, position: int, fact: Fact) -> bool:
        """A copy that an earlier compaction shortened may have lost the fact."""
        copy, original = crossing.before[index], self._history.messages[position]
        is_whole = copy is original or (copy.text == original.text and copy.calls == original.calls)
        return is_whole or fact.text in copy.text

    def _record(
        self,
        number: int | None,
        candidate: Candidate,
        judgement: Judgement,
        crossing: Crossing,
        parent: Passed,
    ) -> JudgedFact:
        """A fact with no number is one of this compaction alone."""
        fact, earlier = candidate.fact, None if number is None else parent.standing.get(number)
        message = candidate.holders[0] if candidate.holders else None
        lineage = earlier.lineage if earlier else ()
        # A loss that was only guessed at is news again once the fact is known to stand.
        was_told = earlier is not None and earlier.is_gone and (fact.grounds != "read" or earlier.grounds)
        newly_lost = judgement.verdict in GONE and (not was_told or message is not None)
        is_guess = fact.role == "user" and fact.kind in ("rule", "decision") and not fact.grounds
        is_old_news = is_guess and judgement.verdict in GONE and not newly_lost
        if newly_lost or not lineage or lineage[-1].verdict != judgement.verdict:
            lineage += (Step(crossing.index, judgement.verdict),)
        return JudgedFact(
            id=fact_id(fact),
            kind=fact.kind,
            text=fact.text,
            role=fact.role,
            message=message,
            origin=self._origin(number, fact, message, crossing),
            verdict=judgement.verdict,
            evidence=judgement.evidence,
            method=judgement.method,
            reason=judgement.reason,
            context=fact.context if fact.context and (fact.kind in _SAID or fact.in_hand) else None,
            cause=cause_of_loss(fact, candidate.holders, crossing) if newly_lost else None,
            newly_lost=newly_lost,
            superseded_later=fact.superseded_at is not None and judgement.verdict != "superseded",
            weight=round(fact.weight * (_OLD_NEWS if is_old_news else 1), 2),
            action=fact.action,
            content_type=earlier.content_type if earlier else self._type_of(fact),
            lineage=lineage,
            repeats=self._repeats(fact, crossing) if fact.role == "user" else (),
            grounds=fact.grounds,
            chance=round(fact.weight, 2) if is_guess else None,
            in_hand=fact.in_hand,
        )

    def _type_of(self, fact: Fact) -> ContentType:
        return self._content_type(fact.message) if fact.message >= 0 else "conversation"

    def _origin(self, number: int | None, fact: Fact, message: int | None, crossing: Crossing) -> Origin:
        if number in self._origins:
            return self._origins[number]
        if message is None and number not in self._adopted:
            return Origin()
        history = self._history
        place = history.place(fact.message if message is None else history.position(crossing.before[message]))
        origin = Origin(
            compaction=None if message is None else crossing.index,
            message=message,
            turn=place.turn,
            line=place.line,
            time=place.time,
        )
        return origin if number is None else self._origins.setdefault(number, origin)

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


def _was_known(earlier: JudgedFact | None, fact: Fact, parent: Passed) -> bool:
    if earlier is None:
        return False
    said_earlier = 0 <= fact.message < parent.horizon
    return said_earlier or any(step.verdict != "unknown" for step in earlier.lineage)


def _is_followed_further(fact: JudgedFact) -> bool:
    """Instructions are followed to the end; other facts while there is a sign of them."""
    if fact.verdict == "superseded":
        return False
    has_a_sign = fact.verdict in SURVIVED or (fact.verdict == "unknown" and fact.kind == "todo")
    return fact.is_instruction or fact.grounds is not None or has_a_sign


def fact_id(fact: Fact | JudgedFact) -> str:
    """The same for the same words, wherever they stand and whatever they are taken for.

    A short answer, such as "the first", is other words each time that it answers something else.
    """
    is_said = fact.kind in _SAID and fact.role != "assistant"
    answered = fact.context if is_said and len(fact.text) <= _SHORT_ANSWER else ""
    identity = f"{'said' if is_said else fact.kind}\0{fact.text}\0{answered or ''}"
    return hashlib.blake2b(identity.encode("utf-8", "replace"), digest_size=5).hexdigest()
