"""Audit one compaction at a time, carrying over only what is needed to follow facts to the next."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate

from msgspec import Struct, field
from msgspec.structs import replace

from compactdiff.audit.privacy import Masking
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.fact import SURVIVED
from compactdiff.context.message import Message
from compactdiff.context.report import CompactionReport, JudgedFact, Origin, Report, Step
from compactdiff.context.session import Compaction, Session
from compactdiff.store.originals import original_id
from compactdiff.text.sentences import sentences

_MOST_CARRIED = 200
_MOST_LOST = 20
"""Each costs a little at every later compaction, and a sliding window makes one a call."""
_CARRIED_WHOLE = 1_000


class Trace(Struct, frozen=True):
    """A fact that is still followed, with its last verdict."""

    fact: JudgedFact
    source: Message | None
    """The words in which it was said, once they have left the context."""


class Missing(Struct, frozen=True):
    """Words of the user's that the context lacks. A higher rank, and then weight, is put back first."""

    fact: str
    text: str
    rank: int
    weight: float
    turn: int


class Lineage(Struct):
    """What a conversation's compactions hand on. This is part of a stored format."""

    traces: list[Trace] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    """The ids of the messages in the context that stand in for dropped ones."""
    turns: list[int] = field(default_factory=list)
    """The number of each turn that the last compaction kept."""
    last_turn: int = 0
    compactions: int = 0
    """How many there were, prunes aside."""
    missing: list[Missing] = field(default_factory=list)
    """Filled in only where they are to be put back."""

    def voiced(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        """Summaries marked as such, so that they never pass for the user's words."""
        if not self.summaries:
            return tuple(messages)
        return tuple(
            replace(m, voice="summary") if m.voice == "own" and original_id(m) in self.summaries else m
            for m in messages
        )

    def audit(self, session: Session, settings: Settings, masking: Masking) -> Report:
        """The report of the session's one compaction, as the next of its conversation."""
        [compaction] = session.compactions
        compactions = (*self._past(compaction.before), compaction)
        report = audit_session(replace(session, compactions=compactions), settings, masking)
        turns = self._turns_of(compaction.before)
        audited = self._continued(report.compactions[-1], turns)
        self._hand_on(audited, compaction, turns)
        return replace(report, compactions=(audited,))

    def _past(self, before: Sequence[Message]) -> tuple[Compaction, ...]:
        """All earlier compactions as one: from the words that left, to what still stands for them."""
        carried = [trace for trace in self.traces if trace.source]
        sources = {trace.source.text: trace.source for trace in carried if trace.source}
        evidence = {trace.fact.evidence or "" for trace in carried if trace.fact.verdict in SURVIVED}
        bearers = (m for m in before if m.voice == "summary" or any(map(m.full_text.__contains__, evidence)))
        return (Compaction(before=(*sources.values(),), after=(*bearers,), kind="trim"),) if sources else ()

    def _turns_of(self, before: Sequence[Message]) -> list[int]:
        """For each message its turn in the whole conversation, or 0 ahead of the first."""
        counts = list(accumulate(int(bool(message.user_words)) for message in before))
        numbers = [0, *self.turns, *range(self.last_turn + 1, self.last_turn + len(before) + 1)]
        return [numbers[count] for count in counts]

    def _continued(self, audited: CompactionReport, turns: list[int]) -> CompactionReport:
        """Give the facts the ids, origins and lineages that they have in the whole conversation."""
        index = audited.index and self.compactions + 1
        earlier = {_key(trace.fact): trace.fact for trace in self.traces}
        facts = {
            fact.id: _continued_fact(fact, earlier.get(_key(fact)), index, turns) for fact in audited.facts
        }
        findings = (
            replace(finding, fact=facts[finding.fact].id) if finding.fact in facts else finding
            for finding in audited.findings
        )
        once = {fact.id: fact for fact in facts.values()}
        return replace(audited, index=index, facts=tuple(once.values()), findings=tuple(findings))

    def _hand_on(self, audited: CompactionReport, compaction: Compaction, turns: list[int]) -> None:
        before, changes = compaction.before, audited.messages
        self.compactions = audited.index or self.compactions
        self.traces = self._followed(audited, before)
        self.last_turn = max(self.last_turn, *turns)
        self.turns = [
            turns[change.index]
            for change in changes
            if change.index is not None and change.status != "dropped" and before[change.index].user_words
        ]
        self.summaries = [
            original_id(compaction.after[change.after_index])
            for change in changes
            if change.voice == "summary" and change.after_index is not None
        ]

    def _followed(self, audited: CompactionReport, before: Sequence[Message]) -> list[Trace]:
        left = {change.index for change in audited.messages if change.status not in ("kept", "added")}
        facts = [fact for fact in audited.facts if _is_followed(fact)]
        leaving: dict[int, list[JudgedFact]] = defaultdict(list)
        for fact in facts:
            if fact.message is not None and fact.message in left:
                leaving[fact.message].append(fact)
        sources: dict[str, Message] = {}
        for index, said in leaving.items():
            sources |= dict.fromkeys((fact.id for fact in said), _source(before[index], said))
        # The words in which a fact was first said prevail over a later mention.
        sources |= {trace.fact.id: trace.source for trace in self.traces if trace.source}
        traces = [Trace(fact, sources.get(fact.id)) for fact in facts]
        if audited.index is None:  # A prune judges only the facts that it touches.
            judged = {fact.id for fact in audited.facts}
            traces = [trace for trace in self.traces if trace.fact.id not in judged] + traces
        return _bounded(traces)


def _key(fact: JudgedFact) -> tuple[str, str]:
    return fact.kind, fact.text


def _continued_fact(
    fact: JudgedFact, earlier: JudgedFact | None, index: int | None, turns: list[int]
) -> JudgedFact:
    lineage = earlier.lineage if earlier else ()
    if fact.newly_lost or not lineage or lineage[-1].verdict != fact.verdict:
        lineage += (Step(index, fact.verdict),)
    origin = earlier.origin if earlier else Origin()
    if origin.message is None and fact.message is not None:
        origin = Origin(compaction=index, message=fact.message, turn=turns[fact.message] or None)
    identity = blake2b(repr((_key(fact), origin.turn)).encode(), digest_size=5).hexdigest()
    return replace(fact, id=earlier.id if earlier else identity, origin=origin, lineage=lineage)


def _is_followed(fact: JudgedFact) -> bool:
    """Instructions are followed to the end; other facts while there is a sign of them."""
    return fact.verdict in SURVIVED or (fact.is_instruction and fact.verdict != "superseded")


def _source(message: Message, facts: Sequence[JudgedFact]) -> Message:
    """Enough of a message for its facts to be found in it again."""
    text = message.user_words or message.text
    if len(text) > _CARRIED_WHOLE:
        text = "\n".join(dict.fromkeys(sentence_of(fact, text) for fact in facts))
    return Message(
        "user" if message.user_words else "system" if message.role == "system" else "assistant", text
    )


def sentence_of(fact: JudgedFact, text: str) -> str:
    """The sentence of `text` that says the fact."""
    line = next((line for line in text.splitlines() if fact.text in line), fact.text)
    found = next((sentence for sentence in sentences(line) if fact.text in sentence), fact.text)
    return found if len(found) <= _CARRIED_WHOLE else fact.text


def _bounded(traces: list[Trace]) -> list[Trace]:
    """Of those that have left the context, keep the instructions first, and the weightiest of each."""
    carried = sorted(
        (trace.fact for trace in traces if trace.source),
        key=lambda fact: (not fact.is_instruction, -fact.weight),
    )
    lost = [fact.id for fact in carried if fact.is_gone]
    present = [fact.id for fact in carried if not fact.is_gone]
    excess = {*lost[_MOST_LOST:], *present[_MOST_CARRIED:]}
    return [trace for trace in traces if trace.fact.id not in excess]
