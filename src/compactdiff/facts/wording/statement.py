"""Read a sentence as a statement: what it speaks of, and under which polarity, scope and order."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Literal

from msgspec import Struct

from compactdiff.facts.wording.lexicon import Role, lexicon
from compactdiff.facts.wording.terms import CONTENT, LIGHT_WEIGHT, Term, terms

# Group terms into clauses, and apply each clause's operators to what it mentions.

# subject:     stands before the negation of its clause, as in "the lockfile must not change"
# conditional: denied only until something else happens, as in "do not merge without a review"
# open:        the wording does not decide, as in most questions
Polarity = Literal["affirmed", "denied", "subject", "conditional", "open"]
Order = Literal["early", "late"]

_BREAKS: frozenset[Role] = frozenset({"pause", "because", "label", "end", "question"})
_OPENS_CLAUSE: frozenset[Role] = frozenset({"unless", "if", "instead", "next"})
_CLOSES_CLAUSE: frozenset[Role] = frozenset({"then", "earlier", "later"})
_LIMITS: frozenset[Role] = frozenset({"only", "except", "unless", "if"})
_END = Term("end", "")
# What these particles mean when they end a clause after a linking word: "caching is off".
_SWITCHES = {"on": "enabled", "off": "disabled", "out": "forbidden"}
_LINKING = ("is", "are", "be", "to", "stay", "remain")


class Mention(Struct, eq=False):
    """A word, name or number in its place in a sentence."""

    term: Term
    polarity: Polarity = "affirmed"
    limit: Term | None = None
    """The operator that makes it a condition or an exception, such as "unless"."""
    order: Order | None = None
    aside: bool = False
    """It gives a reason, which a summary may drop without changing the instruction."""
    in_label: bool = False
    """It stands before a colon, where summaries name the topic."""

    place: int = 0

    @property
    def weight(self) -> float:
        return min(self.term.weight, LIGHT_WEIGHT) if self.aside else self.term.weight

    @property
    def is_telling(self) -> bool:
        return self.weight > LIGHT_WEIGHT


def weight_of(mentions: Iterable[Mention]) -> float:
    return sum(mention.weight for mention in mentions)


def _clauses_by_sentence(found: list[Term]) -> Iterator[list[list[Term]]]:
    sentence: list[Term] = []
    for term in _resolved(found):
        sentence.append(term)
        if term.role in ("end", "question"):
            yield list(_clauses(sentence))
            sentence = []
    if sentence:
        yield list(_clauses(sentence))


def _resolved(found: list[Term]) -> Iterator[Term]:
    """Settle the operators whose role depends on their neighbours."""
    has_unless = any(term.role == "unless" for term in found)
    last_not = max((place for place, term in enumerate(found) if term.role == "not"), default=0)
    padded = [_END, *found, _END]
    for place, (before, term, after) in enumerate(zip(padded, found, padded[2:], strict=False)):
        role = term.role
        if role == "no":  # with nothing to deny, it is the answer "no"
            role = "not" if after.role in CONTENT or after.role in ("above", "below") else "filler"
        elif role == "and":
            role = "filler" if after.role in CONTENT else "pause"
        elif term.key in ("under", "within") and after.role == "number":
            role = "below"
        elif term.key == "not" and before.role in CONTENT:  # "tabs not spaces"
            role = "instead"
        elif term.key == "否则" and has_unless:  # 除非…否则… puts the rule itself second
            role = "pause"
        elif term.key in ("没", "没有") and place + 1 < last_not:  # 没批准不许发: not without approval
            role = "without" if role == "not" else "filler"
        elif term.key == "stop" and after.text.endswith("ing"):
            role = "not"
        elif role == "word" and term.text.endswith("ed") and before.role in CONTENT and after.role != "end":
            yield Term("report", term.text)  # a past tense: "the build failed twice"
        elif role == "word" and term.text.endswith("ing") and before.key in ("is", "are"):
            yield Term("report", term.text)
        elif term.key in _SWITCHES and before.key in _LINKING and after.role in _BREAKS:
            yield from terms(_SWITCHES[term.key])
            continue
        yield term if role == term.role else Term(role, term.text, term.key)


def _clauses(sentence: list[Term]) -> Iterator[list[Term]]:
    """A clause with nothing in it but operators, such as "Never:", runs on into the next."""
    clause: list[Term] = []
    filled = False
    for term in sentence:
        if filled and (term.role in _BREAKS or term.role in _OPENS_CLAUSE):
            yield [*clause, term] if term.role == "label" else clause
            clause, filled = [], False
        if term.role in ("because", "question") or term.role not in _BREAKS:
            clause.append(term)
        filled = filled or term.role in CONTENT
        if filled and term.role in _CLOSES_CLAUSE:
            yield clause
            clause, filled = [], False
    if clause:
        yield clause


def _read_clause(clause: list[Term]) -> list[Mention]:
    mentions: list[Mention] = []
    aside = clause[0].role == "because"
    denied, negated_at = False, -1
    limit: Term | None = None
    order: Order | None = None
    for term in clause:
        role = term.role
        if role in CONTENT:
            polarity: Polarity = "denied" if denied else "affirmed"
            mentions.append(Mention(term, polarity, limit, order, aside, clause[-1].role == "label"))
        elif role == "not":
            denied = not denied if negated_at == len(mentions) else True
            negated_at = len(mentions)
        elif role in ("without", "except", "instead"):
            denied = not denied
        elif role in ("before", "next"):
            order = "late"
        elif role in ("after", "first"):
            order = "early"
        if role in _LIMITS or (role == "in" and (limit is None or _has_its_object(limit, mentions))):
            limit = term
        if role in ("then", "exempt") or (role == "only" and term is clause[-1]):
            for mention in mentions:
                mention.limit = term
        elif role in ("earlier", "later") or (role == "first" and term is clause[-1]):
            for mention in mentions:
                mention.order = "late" if role == "earlier" else "early"
    if negated_at > 0:
        # With nothing of weight after it, the negation is about what came before: "mocks are not allowed".
        trailing = denied and all(mention.term.weight < 0.5 for mention in mentions[negated_at:])
        for mention in mentions[:negated_at]:
            mention.polarity = "denied" if trailing else "subject"
    return mentions


def _has_its_object(limit: Term, mentions: list[Mention]) -> bool:
    """In "only tests for the parser", "only" is done with by the time "for" comes."""
    return limit.role == "only" and bool(mentions) and mentions[-1].limit is limit


# Put the clauses of a sentence together.

# directive: says how things are to be, as in "must", "never" or "the user wants"
# general:   could be a policy, as in "each reply has a ticket number"
# report:    says what happened or how things stand
Mood = Literal["directive", "general", "plain", "report"]

_PRECONDITIONS: frozenset[Role] = frozenset({"without", "unless", "before", "earlier"})
_DIRECTIVE: frozenset[Role] = frozenset({"firm", "wish", "lean", "only", "instead"})
_GENERAL: frozenset[Role] = frozenset(
    {"all", "not", "without", "except", "unless", "if", "before", "earlier", "first", "above", "below"}
)
_LONGEST = 2000


class Statement:
    def __init__(self, text: str) -> None:
        self.text = text
        self.terms = terms(text)
        self.mentions: list[Mention] = []
        self.operators: dict[Role, Term] = {}
        self.bounds: set[Role] = set()
        """Which side of its numbers it asks for: "not over 5" is `below`."""
        self.habit: tuple[Term, Term] | None = None
        """An action and the manner of it, as in "read it in full"."""
        for sentence in _clauses_by_sentence(self.terms):
            self._read(sentence)
        self.weight = weight_of(self.mentions)
        self.by_sense: dict[str, list[Mention]] = {}
        self.by_part: dict[str, Mention] = {}
        for place, mention in enumerate(self.mentions):
            mention.place = place
            for sense in mention.term.senses:
                self.by_sense.setdefault(sense, []).append(mention)
            for part in mention.term.parts:
                self.by_part[part] = mention

    def has(self, *roles: Role) -> bool:
        return not self.operators.keys().isdisjoint(roles)

    def alike(self, term: Term) -> list[Mention]:
        """Its mentions that mean what `term` means."""
        if quantity := term.quantity:
            return [m for m in self.mentions if m.term.quantity and quantity.equals(m.term.quantity)]
        return [mention for sense in term.senses for mention in self.by_sense.get(sense, ())]

    @cached_property
    def topics(self) -> list[tuple[str, ...]]:
        """For each thing that it speaks of, the keys under which a sentence on the same matter is found."""
        rivals, opposites = lexicon().rivals, lexicon().opposites
        told = [mention.term for mention in self.mentions if mention.is_telling]
        contrasts = [(*t.senses, *rivals.get(t.key, ()), *opposites.get(t.key, ())) for t in told]
        return [*contrasts, *((bound,) for bound in self.bounds)]

    @property
    def mood(self) -> Mood:
        if not _DIRECTIVE.isdisjoint(self.operators):
            return "directive"
        if self.has("report"):
            return "report"
        if self.has("rule"):
            return "directive"
        return "plain" if _GENERAL.isdisjoint(self.operators) else "general"

    def _read(self, sentence: list[list[Term]]) -> None:
        roles = {term.role for clause in sentence for term in clause}
        mentions: list[Mention] = []
        for clause in map(self._without_bounds, sentence):
            in_clause = _read_clause(clause)
            if not in_clause and _forbids_what_went_before(clause):
                for mention in mentions:
                    mention.polarity = "denied"
            mentions += in_clause
            # "You have not read it in full" asks for the same as "read it in full".
            if "report" in roles or all(mention.polarity == "affirmed" for mention in in_clause):
                self.habit = self.habit or _habit(in_clause)
            if clause[0].role != "because":
                self.operators.update((term.role, term) for term in clause if term.role not in CONTENT)
        conditional = "not" in roles and not _PRECONDITIONS.isdisjoint(roles)
        _complete_order(mentions, known="not" not in roles)
        # "Can you ...?" asks for something; "can't we ...?" and "is it ...?" leave it open.
        undecided = "question" in roles and ("not" in roles or "wish" not in roles)
        for mention in mentions:
            if undecided:
                mention.polarity = "open"
            elif conditional and mention.polarity != "affirmed":
                mention.polarity = "conditional"
        self.mentions += mentions

    def _without_bounds(self, clause: list[Term]) -> list[Term]:
        """Note the clause's bound, and take out a negation that only turns the bound round."""
        roles = [term.role for term in clause]
        bound = next((role for role in reversed(roles) if role in ("above", "below")), None)
        if bound is None:
            return clause
        if "not" not in roles[: roles.index(bound)]:
            self.bounds.add(bound)
            return clause
        self.bounds.add("below" if bound == "above" else "above")
        return [Term("firm", term.text) if term.role == "not" else term for term in clause]


@lru_cache(maxsize=2048)
def read(text: str) -> Statement:
    """The statement that `text` makes. It is shared between callers, so it must not be changed."""
    return Statement(text[:_LONGEST])


def _forbids_what_went_before(clause: list[Term]) -> bool:
    """As the end of "words such as X, are to be avoided" does."""
    roles = [term.role for term in clause]
    return roles[-2:] == ["not", "firm"] and roles[0] != "if"


def _habit(clause: list[Mention]) -> tuple[Term, Term] | None:
    words = [m.term for m in clause if m.term.role == "word" and m.is_telling]
    action = next((word for word in words if word.key not in lexicon().manners), None)
    manner = next((word for word in words if word.key in lexicon().manners), None)
    return (action, manner) if action and manner else None


def _complete_order(mentions: list[Mention], *, known: bool) -> None:
    """Where one end of an order is marked, the rest of the sentence is the other end."""
    marked = {mention.order for mention in mentions} - {None}
    for mention in mentions:
        if not known:
            mention.order = None
        elif mention.order is None and len(marked) == 1:
            mention.order = "early" if "late" in marked else "late"
