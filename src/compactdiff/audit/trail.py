"""The trail of a conversation: it takes the next compactions, and carries earlier facts across them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, count
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from compactdiff.audit.alignment import content_key
from compactdiff.audit.case import Case, Reader
from compactdiff.audit.crossing import Crossing, cross_all
from compactdiff.audit.history import History
from compactdiff.audit.judging import choose_judge
from compactdiff.audit.lineage import Follower, Passed, fact_id
from compactdiff.audit.turns import Turns
from compactdiff.config.settings import Settings
from compactdiff.context.fact import Fact
from compactdiff.context.message import Message, original_id
from compactdiff.context.report import JudgedFact
from compactdiff.context.session import Compaction
from compactdiff.facts.declared import find_protected, without_noise
from compactdiff.facts.details import find_details
from compactdiff.facts.instructions import instructions_in
from compactdiff.facts.reading import Reading, opens_a_turn
from compactdiff.facts.relations import link_instructions
from compactdiff.facts.speakers import voices
from compactdiff.facts.work import find_work

_MOST_CARRIED = 200
_MOST_LOST = 20
"""Each fact costs a little at every later compaction, and a sliding window makes one a call."""
_MOST_KNOWN = 2000
_SETTING = 300  # Characters on each side of a fact.
_TURN, _REPLY, _DIALOGUE = 4_000, 600, 200_000  # Characters.
_UNSAID = Message("user", voice="summary")


class Trace(Struct, frozen=True):
    """A fact that is still followed, with its last verdict."""

    fact: JudgedFact
    source: Message | None
    """The words in which it was said, once they have left the context."""


class Trail(Struct):
    """What a conversation's compactions hand on. This is a stored format."""

    version: Literal[1] = 1
    traces: list[Trace] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    """The ids of the messages in the context that stand in for dropped ones."""
    turns: list[int] = field(default_factory=list)
    """The number of each turn that the last compaction kept."""
    last_turn: int = 0
    compactions: int = 0
    """How many there were, prunes aside."""
    told: Turns = Turns()
    dialogue: list[tuple[int, Message]] = field(default_factory=list)
    """What was said in the turns that have left, by turn. It is kept only for a judge that reads."""

    def follow(
        self,
        compactions: Sequence[Compaction],
        settings: Settings,
        *,
        goes_on: bool = False,
        only_instructions: bool = False,
    ) -> list[Case]:
        """Judge the next compactions: all those of a log, or a live conversation's one at a time.

        If the conversation `goes_on`, the trail moves past them. `only_instructions` is much quicker.
        """
        judge = choose_judge(settings)
        crossings = cross_all(self._with_voices(compactions, settings), self.compactions)
        if not crossings:
            return []
        carried = [trace for trace in self.traces if trace.source]
        # As summaries they give no new facts, and nor do they pass for originals.
        sources = [(t.fact.origin.turn or 0, replace(t.source, voice="summary")) for t in carried if t.source]
        earlier = [*sources, *self.dialogue]
        history = History(crossings, earlier=earlier, turns=chain(self.turns, count(self.last_turn + 1)))
        messages = [_UNSAID] * len(earlier) + history.messages[len(earlier) :]
        facts = _facts([trace.fact for trace in carried], messages, settings, only_instructions)
        numbers = {fact_id(fact): number for number, fact in reversed(list(enumerate(facts)))}
        standing = {numbers[key]: t.fact for t in self.traces if (key := fact_id(t.fact)) in numbers}
        follower = Follower(facts, Passed(standing, self.told, len(earlier)), history, settings, judge)
        last = next((crossing for crossing in reversed(crossings) if crossing.index), None)
        cases = [follower.cross(c, is_last=c is last, with_work=not only_instructions) for c in crossings]
        if goes_on:
            self._move_past(cases, follower, history)
            self.dialogue = _dialogue(cases[-1]) if isinstance(judge, Reader) else []
        return cases

    def voiced(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        """With the summaries that it knows marked as such, so that they never pass for the user's words."""
        if not self.summaries:
            return tuple(messages)
        return tuple(
            replace(m, voice="summary") if m.voice == "own" and original_id(m) in self.summaries else m
            for m in messages
        )

    def _with_voices(self, compactions: Sequence[Compaction], settings: Settings) -> list[Compaction]:
        """An agent's log says who spoke. Plain lists of messages have to be read for it."""
        heard = {
            content_key(side[index]): voice
            for compaction in compactions
            if compaction.kind is None
            for side in (compaction.before, compaction.after + compaction.following)
            for index, voice in voices(side, settings.tools).items()
        }
        if not heard:
            return list(compactions)
        copies: dict[Message, Message] = {}

        def marked(side: Sequence[Message]) -> tuple[Message, ...]:
            for message in side:
                if message not in copies and message.user_words and message.role == "user":
                    copies[message] = replace(message, voice=heard.get(content_key(message), message.voice))
            return tuple(copies.get(message, message) for message in side)

        return [
            replace(c, before=marked(c.before), after=marked(c.after), following=marked(c.following))
            for c in compactions
        ]

    def _move_past(self, cases: list[Case], follower: Follower, history: History) -> None:
        crossing, passed = cases[-1].crossing, follower.passed[-1]
        self.compactions += sum(case.crossing.index is not None for case in cases)
        self.told = passed.turns
        self.summaries = [
            original_id(message)
            for index, message in enumerate(crossing.after)
            if index in crossing.summary_indices or message.voice == "summary"
        ]
        kept = (history.messages[history.position(message)] for message in crossing.after)
        self.turns = [history.turn(message) for message in kept if opens_a_turn(message)]
        self.last_turn = max([self.last_turn, *self.turns, *map(history.turn, crossing.before)])
        followed = follower.resting | passed.standing
        self.traces = _bounded(list(_traces(followed, follower.facts, crossing, history)))


def _facts(
    carried: list[JudgedFact], messages: list[Message], settings: Settings, only_instructions: bool
) -> list[Fact]:
    """The carried facts, each placed at its source, with what the messages add to them or take back."""
    old = [_as_fact(fact, position) for position, fact in enumerate(carried)]
    is_said = [fact.is_instruction or fact.kind == "request" for fact in carried]
    said = [fact for fact, keep in zip(old, is_said, strict=True) if keep and fact.kind != "protected"]
    facts = link_instructions(said + instructions_in(Reading(messages, settings)), messages)
    if only_instructions:
        facts = [fact for fact in facts if fact.kind != "request"]
    others = [] if only_instructions else find_work(messages) + find_details(messages)
    found = {fact_id(fact) for fact in others} if old else set()
    others += (
        fact for fact, skip in zip(old, is_said, strict=True) if not skip and fact_id(fact) not in found
    )
    declared = {fact.text: fact for fact in old if fact.kind == "protected"}
    protected = [
        replace(declared[fact.text], repeats=_typed_in(fact, messages)) if fact.text in declared else fact
        for fact in find_protected(settings.keep, messages)
    ]
    return protected + without_noise(facts + others, messages, settings.noise)


def _typed_in(fact: Fact, messages: list[Message]) -> tuple[int, ...]:
    return tuple(
        at for at in (fact.message, *fact.repeats) if at >= 0 and fact.text in messages[at].user_words
    )


def _as_fact(fact: JudgedFact, position: int) -> Fact:
    return Fact(
        kind=fact.kind,
        text=fact.text,
        role=fact.role,
        message=position,
        weight=fact.chance or fact.weight,
        context=fact.context or "",
        # The first release stored no grounds.
        grounds=fact.grounds or ("declared" if fact.stands else None),
        action=fact.action,
    )


def _traces(
    followed: dict[int, JudgedFact], facts: list[Fact], crossing: Crossing, history: History
) -> Iterator[Trace]:
    whole = {history.position(m) for at, m in enumerate(crossing.before) if crossing.statuses[at] == "kept"}
    for number, judged in sorted(followed.items(), key=lambda item: facts[item[0]].message):
        fact = facts[number]
        # A finder gives again what stays in the context, but not what a reader found there.
        if fact.message < 0 or (fact.message in whole and fact.grounds != "read"):
            yield Trace(judged, None)
        else:
            said = history.messages[fact.message]
            words = said.user_words or said.text
            at = words.find(fact.text)
            around = words[max(at - _SETTING, 0) : at + len(fact.text) + _SETTING] if at >= 0 else ""
            yield Trace(judged, Message("user", around))


def _bounded(traces: list[Trace]) -> list[Trace]:
    """Of those that have left the context, keep the instructions first, and the weightiest of each."""
    carried = sorted(
        (trace.fact for trace in traces if trace.source),
        key=lambda fact: (not fact.is_instruction, -(fact.chance or fact.weight)),
    )
    lost = [fact.id for fact in carried if fact.is_gone and fact.kind != "protected"]
    known = [fact.id for fact in carried if not fact.is_gone and fact.grounds]
    others = [fact.id for fact in carried if not fact.is_gone and not fact.grounds]
    excess = {*lost[_MOST_LOST:], *known[_MOST_KNOWN:], *others[_MOST_CARRIED:]}
    return [trace for trace in traces if trace.fact.id not in excess]


def _dialogue(case: Case) -> list[tuple[int, Message]]:
    """The user's words that have left, and the ends of the replies; the latest, if they are too many."""
    kept = set(map(case.history.position, case.crossing.after))
    left = []
    for message in case.originals:
        is_reply = (message.role, message.voice) == ("assistant", "own") and not message.calls
        if case.history.position(message) not in kept and (message.user_words or is_reply):
            words = message.user_words[:_TURN]
            said = Message("user", words) if words else Message("assistant", message.text[-_REPLY:])
            left.append((case.history.turn(message), said))
    sizes = accumulate(len(message.text) for _, message in reversed(left))
    return left[sum(size > _DIALOGUE for size in sizes) :]
