"""Link the user's instructions to each other: repeated, replaced, withdrawn, lapsed or done."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from compactdiff.context.fact import LIKELY, Fact
from compactdiff.context.message import Message
from compactdiff.context.text import deferred
from compactdiff.facts.wording.changes import changes
from compactdiff.facts.wording.lexicon import lexicon
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import Statement, read
from compactdiff.facts.wording.terms import LIGHT_WEIGHT, Term, flatten
from compactdiff.text.inflection import stem
from compactdiff.text.sentences import is_question, opening_clause, sentences

_RECENT = 8
"""How many of the latest instructions with each term are compared, which keeps the work linear."""
_SHORT_MESSAGE = 600
_SHORT_ANSWER = 40
_HABIT_WEIGHT = 0.7
_WITHDRAWAL_WEIGHT = 0.3
"""Losing a withdrawal matters little once the instruction that it withdrew is gone too."""

_NUDGE = deferred(
    r"\W*(?:(?:ok|okay|yes|please|好的?|请)\W*)?"
    r"(?:continue|keep going|go on|carry on|try again|继续|接着|再试)",
    re.I,
)
_GO_AHEAD = deferred(
    r"\b(?:go ahead|go for it|do it|proceed|implement it)\b|开始吧|动手吧|去做吧|做吧|改吧|可以了", re.I
)
_NOT_YET = deferred(r"\b(?:yet|for now)\b", re.I)


@dataclass(eq=False)
class _Instruction:
    fact: Fact
    statement: Statement

    @property
    def stands(self) -> bool:
        return self.fact.superseded_at is None

    def supersede(self, index: int) -> None:
        if self.stands:
            self.fact = replace(self.fact, superseded_at=index)

    def repeat(self, again: Fact) -> None:
        fact = self.fact
        if again.message != (fact.repeats or (fact.message,))[-1]:
            weight = max(fact.weight, again.weight)
            kind = again.kind if again.kind == "rule" or fact.kind == "request" else fact.kind
            is_insisted_on = kind == "rule" and weight >= LIKELY
            self.fact = replace(
                fact,
                kind=kind,
                weight=round(weight + (1 - weight) / 4, 2),
                grounds=fact.grounds or again.grounds or ("repeated" if is_insisted_on else None),
                repeats=(*fact.repeats, again.message),
            )


def link_instructions(facts: list[Fact], messages: Sequence[Message]) -> list[Fact]:
    """The instructions of a conversation, each once, with its repeats and the message that ended it.

    Facts that are placed at a summary were linked with each other before it was made.
    """
    said_in: dict[int, list[Fact]] = defaultdict(list)
    for fact in facts:
        said_in[fact.message].append(fact)
    linker = _Linker()
    reply: Message | None = None
    for index, message in enumerate(messages):
        if words := message.user_words:
            if reply and _has_moved_on(words, reply):
                linker.finish_requests(index)
            linker.hear(words, index)
            reply = None
        elif message.role == "assistant" and message.voice == "own":
            reply = message
        for fact in said_in.get(index, ()):
            linker.add(fact, is_linked=message.voice == "summary")
    return [instruction.fact for instruction in linker.instructions]


def _has_moved_on(words: str, reply: Message) -> bool:
    """Whether the agent finished its turn, and the user did not just answer it or urge it on."""
    if reply.calls or not reply.text.strip() or _NUDGE.match(words[:_SHORT_ANSWER]):
        return False
    return not (is_question(reply.text) and len(words) <= _SHORT_ANSWER)


class _Linker:
    def __init__(self) -> None:
        self.instructions: list[_Instruction] = []
        self._by_words: dict[tuple[str, str], _Instruction] = {}
        self._by_sense: dict[str, deque[_Instruction]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self._by_habit: dict[tuple[str, str], _Instruction] = {}
        self._open_requests: list[_Instruction] = []
        self._holds: list[_Instruction] = []
        self._previous_turn: _Instruction | None = None
        self._withdrawals: set[str] = set()

    def finish_requests(self, index: int) -> None:
        for instruction in self._open_requests:
            if instruction.fact.kind == "request":
                instruction.supersede(index)
        self._open_requests.clear()

    def hear(self, words: str, index: int) -> None:
        """Apply what a message takes back or quotes. Such words need not be instructions themselves."""
        last, self._previous_turn = self._previous_turn, None
        if len(words) > _SHORT_MESSAGE:
            return
        for sentence in sentences(words):
            statement = read(sentence)
            if _GO_AHEAD.search(sentence) and not statement.has("not", "if", "before", "question"):
                while self._holds:
                    self._holds.pop().supersede(index)
            self._withdraw(sentence, last, index)
            for old in self._related(statement):
                # "I told you, never ..." reads as a report, so no fact is found in it.
                if old.fact.kind == "rule" and _quotes(sentence, statement, old):
                    old.repeat(replace(old.fact, message=index))

    def _withdraw(self, sentence: str, last: _Instruction | None, index: int) -> None:
        statement = _as_withdrawal(sentence)
        if not (statement.has("lifted", "free") or _IS_NOW.match(statement.text)):
            return
        withdrawn = [old for old in self._related(statement) if _withdraws(statement, old.statement)]
        if last and statement.has("lifted") and not statement.has("not") and _opens_bare(statement.text):
            withdrawn.append(last)
        for instruction in withdrawn:
            instruction.supersede(index)
        if withdrawn:
            self._withdrawals.add(sentence)

    def add(self, fact: Fact, *, is_linked: bool) -> None:
        if fact.text in self._withdrawals and _as_withdrawal(fact.text).has("lifted", "free"):
            fact = replace(fact, weight=min(fact.weight, _WITHDRAWAL_WEIGHT), grounds=None)
        new = _Instruction(fact, read(fact.text))
        if fact.role != "user":
            self.instructions.append(new)
            return
        # A short answer such as "the first one" means something else each time.
        words = (flatten(fact.text), fact.context if new.statement.weight < 2 else "")
        first = self._by_words.get(words)
        if not (first and first.stands):
            first = None if is_linked else self._compare(new)
        if first:
            first.repeat(fact)
        elif not self._continues_habit(new):
            self._by_words[words] = new
            self._remember(new)

    def _compare(self, new: _Instruction) -> _Instruction | None:
        """Supersede what `new` replaces, and return the instruction that it says again."""
        first = None
        for old in self._related(new.statement):
            if old.fact.message == new.fact.message:
                continue
            overlap = Overlap(old.statement, new.statement)
            if _replaces(overlap, new.fact) or _asks_for_what_was_held(overlap):
                old.supersede(new.fact.message)
            elif first is None and _repeats(overlap):
                first = old
        return first

    def _continues_habit(self, new: _Instruction) -> bool:
        """Make a rule of a manner that is asked for again. True if `new` adds nothing to that rule."""
        if not new.statement.habit:
            return False
        action, manner = map(_sense, new.statement.habit)
        first = self._by_habit.get((action, manner))
        if not first or not (first.stands or first.fact.kind == "request" or first.fact.weight < LIKELY):
            self._by_habit[action, manner] = new
            return False
        if first.fact.message == new.fact.message or first.statement.has("only", "all"):
            return False
        first.fact = replace(first.fact, superseded_at=None)
        first.repeat(replace(new.fact, kind="rule", weight=max(new.fact.weight, _HABIT_WEIGHT)))
        return new.fact.kind != "request"

    def _remember(self, new: _Instruction) -> None:
        self.instructions.append(new)
        self._previous_turn = new
        for sense in {sense for senses in new.statement.topics for sense in senses}:
            self._by_sense[sense].append(new)
        if new.fact.kind == "request":
            self._open_requests.append(new)
        if _is_hold(new.statement):
            self._holds.append(new)

    def _related(self, statement: Statement) -> list[_Instruction]:
        """The standing instructions that have much of their wording in `statement`, or it in theirs."""
        shared: dict[_Instruction, int] = {}
        for senses in statement.topics:
            for old in {old: None for sense in senses for old in self._by_sense.get(sense, ())}:
                shared[old] = shared.get(old, 0) + 1
        size = len(statement.mentions)
        return [
            old for old, n in shared.items() if old.stands and 3 * n >= min(len(old.statement.mentions), size)
        ]


def _sense(term: Term) -> str:
    return next((sense for sense in term.senses if sense.startswith("#")), term.key)


def _opens_bare(sentence: str) -> bool:
    """Whether its first clause names nothing, as in "never mind that, ...", and so points back."""
    opening = read(opening_clause(sentence))
    return opening.has("lifted") and opening.weight <= LIGHT_WEIGHT


def _is_hold(statement: Statement) -> bool:
    """Whether it only tells the agent to wait, as "don't fix anything yet" does."""
    temporary = statement.has("temporary") or _NOT_YET.search(statement.text) is not None
    return temporary and statement.has("not") and statement.weight <= 4


def _quotes(sentence: str, statement: Statement, old: _Instruction) -> bool:
    has_its_words = old.statement.weight >= 1.5 and flatten(old.fact.text) in flatten(sentence)
    return has_its_words and not changes(Overlap(old.statement, statement))


def _repeats(overlap: Overlap) -> bool:
    if overlap.coverage < _SAME or overlap.shared < 1.5 or changes(overlap):
        return False
    back = Overlap(overlap.found, overlap.said)
    return back.coverage >= _SAME and not changes(back)


def _replaces(overlap: Overlap, new: Fact) -> bool:
    """Whether the same matter is now settled another way. "Nor that file" adds; it does not replace."""
    if overlap.found.mood == "report":  # "you didn't run the tests" is a complaint
        return False
    if _switches_sides(overlap.found, overlap.said):
        return True
    if new.kind != "request" and _switches_to_a_rival(overlap.found, overlap.said):
        return True
    announced = _announces_a_change(new.text)
    added = [mention for mention in overlap.added if mention.is_telling]
    if len(added) > 1 and not announced:
        return False
    aspects = {change.aspect for change in changes(overlap) if change.sure}
    if "scope" in aspects or (new.kind == "request" and not announced and "number" not in aspects):
        return False
    left = [mention for mention in overlap.missing if mention.is_telling]
    if "polarity" in aspects:
        return overlap.coverage >= _SAME and len(added) <= 1 + announced
    if "number" in aspects:
        # Bans add up: "never use port 80" stands beside "never use port 443". A new limit replaces.
        adds_a_ban = overlap.found.has("not") and not (overlap.found.bounds or announced)
        return not adds_a_ban and (
            (overlap.shared >= 1 or bool(overlap.said.bounds & overlap.found.bounds))
            and all(mention.term.quantity for mention in left)
            and len(added) <= 1 + announced
        )
    # "Is pnpm actually faster?" chooses nothing, and "use yarn for the docs instead" makes an exception.
    is_exception = any(m.limit for m in added) and not any(m.limit for m in left)
    if is_exception or any(mention.polarity == "open" for mention in added):
        return False
    return "name" in aspects and announced and len(left) == 1 and left[0].polarity == "affirmed"


def _asks_for_what_was_held(overlap: Overlap) -> bool:
    """Whether the user now asks for an action that was only put off, or barred in passing."""
    held = [m for m in overlap.said.mentions if m.polarity == "denied" and m.is_telling]
    in_passing = (
        len(held) == 1 and overlap.said.has("all") and overlap.said.operators["all"].key == stem("anything")
    )
    asked = {pair.said for pair in overlap.pairs if pair.found.polarity in ("affirmed", "open")}
    return (
        (in_passing or _is_hold(overlap.said))
        and not overlap.found.has("not")
        and bool(held)
        and asked.issuperset(held)
    )


# Tell whether a later sentence takes an instruction back.

_SAME = 0.7
"""The share of its terms from which one sentence is on the matter of another."""

_FROM_NOW = deferred(
    r"\b(?:now|any ?more|no longer|after all|actually|instead|switch|change of plans?)\b"
    r"|了\W*$|现在|改[成为用]|换成|还是",
    re.I,
)
_SECOND_THOUGHTS = deferred(
    r"\b(?:actually|instead|after all|change of plans?|from now on)\b|还是|以后", re.I
)
_CANCELS = deferred(
    r"(?:\w+,? ){0,2}?(?:ignore|scrap|drop|cancel|forget|remove|lift|withdraw) (?:the|my|that) "
    r"(?:(?:earlier|previous|last) )?(.{0,40}?)"
    r"\b(?:rule|instruction|requirement|restriction|constraint|limit|ban)s?\b(.{0,60})"
    r"|(?:\w{1,3}，|请)?(?:取消|撤销|去掉|忽略|忘掉)(?:之前|刚才)?(.{1,30}?)(?:这条|那条)?(?:要求|规则|规定|限制)()",
    re.I,
)
_IS_NOW = deferred(r"([^,.]{3,60} (?:is|are)) now ([^,]{0,3}\d)", re.I)
_ELSEWHERE = deferred(r"\b(?:outside|other|anywhere|elsewhere)\b|[以之]外|其[他它]|别的", re.I)


def _announces_a_change(text: str) -> bool:
    return _FROM_NOW.search(text) is not None


def _as_withdrawal(sentence: str) -> Statement:
    """The statement of a sentence, with "drop the rule on X" read as "never mind X"."""
    cancelled = _CANCELS.match(sentence)
    return read("never mind " + " ".join(filter(None, cancelled.groups())) if cancelled else sentence)


def _withdraws(later: Statement, earlier: Statement) -> bool:
    """Whether `later` calls `earlier` off, or from now on allows what it forbade or waives what it asked."""
    if later.has("question"):
        return False
    if not later.has("lifted", "free"):
        return _gives_a_new_figure(later, earlier)
    if earlier.has("only") and _ELSEWHERE.search(later.text) and not later.has("not"):
        return _announces_a_change(later.text) and Overlap(earlier, later).coverage >= _SAME
    overlap = Overlap(later, earlier)
    if overlap.coverage < _SAME or overlap.shared < 0.9:
        return False
    if later.has("lifted"):
        # A ban may be quoted in calling it off; any other "not" denies the calling off.
        return not read(later.text.lower().replace(earlier.text.lower().rstrip(".!。！"), " ")).has("not")
    waives = later.has("not") and any(pair.found.polarity == "conditional" for pair in overlap.pairs)
    reverses = any(change.aspect == "polarity" for change in changes(Overlap(earlier, later)))
    return (waives or reverses) and _announces_a_change(later.text)


def _switches_sides(later: Statement, earlier: Statement) -> bool:
    """Whether it now takes the very alternative that "X, not Y" had ruled out."""
    if not _announces_a_change(later.text) or later.has("question", "report"):
        return False
    chosen = _chosen(earlier)
    return any(
        (pair.said.polarity, pair.found.polarity) == ("denied", "affirmed")
        and not chosen.isdisjoint(lexicon().rivals.get(pair.said.term.key, ()))
        for pair in Overlap(earlier, later).pairs
    )


def _switches_to_a_rival(later: Statement, earlier: Statement) -> bool:
    """As "actually, switch to Postgres" does for "use MySQL for the data": it names no other matter."""
    named = [mention for mention in later.mentions if mention.is_telling]
    if len(named) != 2 or not _SECOND_THOUGHTS.search(later.text) or later.has("not", "question", "report"):
        return False
    verb, choice = named
    rivals = lexicon().rivals.get(choice.term.key, ())
    return bool(read("switch").alike(verb.term)) and not _chosen(earlier).isdisjoint(rivals)


def _chosen(statement: Statement) -> set[str]:
    return {sense for m in statement.mentions if m.polarity == "affirmed" for sense in m.term.senses}


def _gives_a_new_figure(later: Statement, earlier: Statement) -> bool:
    """As "the budget is now 80" does for "the budget is 50", and not for "keep the budget under 50"."""
    figure = _IS_NOW.match(later.text)
    if not figure or not flatten(earlier.text).startswith(flatten(figure[1])):
        return False
    return any(change.aspect == "number" and change.sure for change in changes(Overlap(earlier, later)))
