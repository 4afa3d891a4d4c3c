"""Find how a restatement changed an instruction: its polarity, numbers, names, force or scope."""

from collections.abc import Iterator, Sequence
from itertools import combinations, dropwhile, pairwise, takewhile
from typing import Literal, NamedTuple

from compactdiff.context.text import has_chinese
from compactdiff.facts.wording.lexicon import Role, lexicon
from compactdiff.facts.wording.overlap import Overlap, Pair
from compactdiff.facts.wording.statement import Mention, Statement, weight_of
from compactdiff.facts.wording.terms import CONTENT


def changes(overlap: Overlap, setting: Statement | None = None) -> "list[Change]":
    """`setting` is the text around the instruction: what a restatement takes from there is not new."""
    new = [
        mention
        for mention in overlap.added
        if mention.is_telling and not mention.in_label and not (setting and setting.alike(mention.term))
    ]
    return [
        *_polarity_changes(overlap),
        *_number_changes(overlap),
        *_name_changes(overlap, new),
        *_arrangement_changes(overlap),
        *_force_changes(overlap),
        *_scope_changes(overlap, new),
    ]


# One way in which a restatement differs from an instruction.

Aspect = Literal["polarity", "number", "name", "force", "scope"]


class Change(NamedTuple):
    aspect: Aspect
    reason: str
    sure: bool = True
    """False where a free paraphrase could look the same."""


def _spelt(mentions: Sequence[Mention]) -> str:
    words = list(dict.fromkeys(mention.term.text for mention in mentions))
    return ("" if has_chinese(words[0]) else " ").join(words)


# An instruction turned round: negated, lifted, or given an opposite word.

_DENIED = ("denied", "conditional")
_NEGATIVE = (*_DENIED, "subject")


def _polarity_changes(overlap: Overlap) -> Iterator[Change]:
    said, found = overlap.said, overlap.found
    if found.has("lifted") and not said.has("lifted"):
        yield Change("polarity", f'called off by "{found.operators["lifted"].text}"')
    pairs = [
        p for p in overlap.pairs if "open" not in (p.said.polarity, p.found.polarity) and p.strength > 0.5
    ]
    if opposites := [pair for pair in pairs if pair.opposite]:
        yield from _opposed(opposites)
    else:
        yield from _negated([pair for pair in pairs if pair.said.is_telling] or pairs, overlap)


def _opposed(opposites: list[Pair]) -> Iterator[Change]:
    """An opposite word needs the opposite polarity: "do not delete" is "keep"."""
    for said, found, *_ in opposites:
        if (said.polarity in _DENIED) == (found.polarity in _DENIED):
            yield Change("polarity", f"{said.term.text} became {found.term.text}")


def _negated(pairs: list[Pair], overlap: Overlap) -> Iterator[Change]:
    moves = {(pair.said.polarity, pair.found.polarity) for pair in pairs}
    allowed = ("denied", "affirmed") in moves or (
        ("conditional", "affirmed") in moves and not _sets_condition(overlap.found, overlap)
    )
    denied = ("affirmed", "denied") in moves or (
        ("affirmed", "conditional") in moves and not _sets_condition(overlap.said, overlap)
    )
    agreed = any(old in _NEGATIVE and new in _NEGATIVE for old, new in moves - {("subject", "subject")})
    if allowed and denied:
        yield Change("polarity", "what was wanted and what was not changed places")
    elif allowed and not agreed:
        yield Change("polarity", "the negation is gone")
    elif denied and not agreed:
        yield Change("polarity", "it is now negated")
    elif moves == {("subject", "affirmed")} and not overlap.found.has("not", "only", "without", "instead"):
        yield Change("polarity", "the negation is gone", sure=False)


def _sets_condition(statement: Statement, overlap: Overlap) -> bool:
    """Whether it may be the positive form of "not until": "only after", "first", "each needs"."""
    if statement.has("only", "after", "next", "later"):
        return True
    if statement.has("free"):
        return False
    if statement.has("before", "first", "earlier"):
        # "Test before merging" turns round "don't merge before testing"; in the same order it denies it.
        places = [pair.found.place for pair in overlap.copied]
        return not overlap.is_near_copy or places != sorted(places)
    return statement.has("firm", "all") and not statement.has("not")


# An instruction with another number or name in it.

_MOST_SWAPPED = 2.5
"""More weight than this in one place is a rewording, and not one thing put for another."""


def _number_changes(overlap: Overlap) -> Iterator[Change]:
    added = [(m, m.term.quantity) for m in overlap.added if m.term.quantity and m.is_telling]
    for gone in overlap.missing:
        if not (quantity := gone.term.quantity) or gone.aside:
            continue
        alike = [mention for mention, other in added if other.dimension == quantity.dimension]
        if added:
            stand_in = alike[0] if alike else added[0][0]
            yield _became("number", [gone], [stand_in], sure=bool(alike) and gone.is_telling)
        elif gone.is_telling:
            yield Change("number", f"{gone.term.text} is gone", sure=False)
    said, found = overlap.said.bounds, overlap.found.bounds
    if not said or not any(pair.said.term.quantity for pair in overlap.pairs):
        return
    if not found and not overlap.found.has("only", "not", "earlier", "later", "before", "after"):
        yield Change("number", "the number is no longer a limit", sure=False)
    elif found and said.isdisjoint(found):
        yield Change(
            "number", "a maximum became a minimum" if "below" in said else "a minimum became a maximum"
        )


def _name_changes(overlap: Overlap, new: list[Mention]) -> Iterator[Change]:
    yield from _swaps(overlap)
    new_names = [mention for mention in new if mention.term.role == "name"]
    only_affirms = all(mention.polarity == "affirmed" for mention in overlap.found.mentions)
    for gone in overlap.missing:
        if gone.aside or (gone.polarity == "denied" and only_affirms):  # "tabs, not spaces" as "tabs"
            continue
        rivals = set(lexicon().rivals.get(gone.term.key, ()))
        if rival := next((m for m in overlap.added if not rivals.isdisjoint(m.term.senses)), None):
            yield _became("name", [gone], [rival], sure=True)
        elif gone.term.role == "name" and new_names:
            yield _became("name", [gone], new_names[:1], sure=False)
        elif gone.term.role == "name" and not (gone.limit and gone.limit.role == "in"):
            yield Change("name", f"{gone.term.text} is gone", sure=False)


def _swaps(overlap: Overlap) -> Iterator[Change]:
    """Places in an otherwise copied sentence where unrelated words stand for the instruction's own."""
    said, found = overlap.said.mentions, overlap.found.mentions
    copied = weight_of(pair.said for pair in overlap.copied)
    if copied < max(1, 0.45 * overlap.said.weight, 0.7 * overlap.shared):
        return
    unmatched = {*overlap.missing, *(pair.said for pair in overlap.pairs if pair.strength < 0.5)}
    unexplained = {*overlap.added, *(pair.found for pair in overlap.pairs if pair.strength < 0.5)}
    anchors = [(-1, -1), *((p.said.place, p.found.place) for p in overlap.copied), (len(said), len(found))]
    if sum(left[1] > right[1] for left, right in pairwise(anchors)) > len(anchors) / 4:
        return  # reordered, so that places say nothing
    for (said_from, found_from), (said_to, found_to) in pairwise(anchors):
        old = [m for m in said[said_from + 1 : said_to] if m in unmatched and m.is_telling]
        new = [
            m
            for m in found[found_from + 1 : found_to]
            if m in unexplained and m.is_telling and not m.in_label
        ]
        if old and new and weight_of(old) <= _MOST_SWAPPED and weight_of(new) <= weight_of(old) + 1:
            names = old[0].term.role == new[0].term.role == "name"
            in_kind = not old[0].term.quantity and (old[0].polarity == "denied") == (
                new[0].polarity == "denied"
            )
            if in_kind and (names or weight_of(unmatched) <= _MOST_SWAPPED):
                yield _became("name", old, new, sure=names)


def _became(aspect: Aspect, old: list[Mention], new: list[Mention], *, sure: bool) -> Change:
    return Change(aspect, f"{_spelt(old)} became {_spelt(new)}", sure)


# The same words put together so that they mean something else.

_SYMBOLS = {"+": "+", "−": "−", "*": "×", "×": "×", "/": "÷", "÷": "÷", "(": "(", ")": ")"}
_DIRECTIONS = frozenset({"from", "to", "into", "than", "从", "到", "向", "给"})
_TURNS_ROUND = frozenset({"by", "is", "are", "be", "of", "被", "由", "是", "的"})
"""With one of these more or less between them, two parties may change places and keep their roles."""
_LONGEST_SWAP = 24


def _arrangement_changes(overlap: Overlap) -> Iterator[Change]:
    said, found = overlap.said, overlap.found
    ordered = [p for p in overlap.pairs if p.said.order and p.found.order and p.said.is_telling]
    moved = [pair for pair in ordered if pair.said.order != pair.found.order]
    crossed = len({pair.said.order for pair in moved}) == 2 and len(moved) > len(ordered) / 2
    if crossed or (moved and moved == ordered and overlap.is_near_copy):
        yield Change("polarity", "the order is reversed")

    old, new = _directions(said), _directions(found)
    turned = [key for key in old if key in new and old[key] != new[key]]
    if turned and {old[key] for key in turned} == {new[key] for key in turned}:
        yield Change("polarity", "the direction is reversed")

    if swapped := _swapped_numbers(overlap):
        yield Change("number", f"{swapped} changed places")
    elif swapped := _swapped_parties(overlap):
        yield Change("polarity", f"{swapped} changed places")

    operands = {pair.said.term.key for pair in overlap.copied}
    formula, restated = _formula(said, operands), _formula(found, operands)
    if formula and restated and formula != restated[: len(formula)]:
        yield Change("number", "the formula differs", sure=sorted(formula) != sorted(restated))


def _swapped_numbers(overlap: Overlap) -> str | None:
    """Two numbers, each of which now has the word beside it that the other had."""
    numbers = [pair for pair in overlap.pairs if pair.said.term.quantity][:_LONGEST_SWAP]
    new_of = {pair.said: pair.found.term.key for pair in overlap.pairs}
    for one, other in combinations(numbers, 2):
        for side in (-1, 1):
            old = [new_of.get(_beside(overlap.said, p.said, side) or p.found) for p in (one, other)]
            new = [m and m.term.key for m in (_beside(overlap.found, p.found, side) for p in (other, one))]
            if all(old) and old == new and old[0] != old[1] and one.found is not other.found:
                return f"{one.said.term.text} and {other.said.term.text}"
    return None


def _beside(statement: Statement, number: Mention, side: int) -> Mention | None:
    """The nearest telling word on that side, unless a number, a comma or an "and" comes first."""
    for mention in statement.mentions[number.place :: side][1:]:
        gap = _between(statement, *sorted((number, mention), key=lambda each: each.place))
        if mention.term.quantity or not {"and", ","}.isdisjoint(gap):
            return None
        if mention.is_telling:
            return mention
    return None


def _swapped_parties(overlap: Overlap) -> str | None:
    """ "A does it to B" as "B does it to A": the same words between them, and each on the other side."""
    old = [pair for pair in overlap.copied if pair.said.is_telling]
    new = sorted(old, key=lambda pair: pair.found.place)
    moved = [at for at in range(len(old)) if old[at].said.term.key != new[at].said.term.key]
    if not moved or moved[-1] - moved[0] > _LONGEST_SWAP:
        return None
    old, new = old[moved[0] : moved[-1] + 1], new[moved[0] : moved[-1] + 1]
    keys = [pair.said.term.key for pair in old]
    for start, end in combinations(range(1, len(old)), 2):
        if keys[end:] + keys[start:end] + keys[:start] == [pair.said.term.key for pair in new]:
            was = _between(overlap.said, old[start - 1].said, old[end].said)
            now = _between(overlap.found, old[-1].found, old[0].found)
            is_list = not {"and", "or", ",", "和", "或"}.isdisjoint(was)
            has_same_verb = all(pair.said.term.text.lower() in now for pair in old[start:end])
            if has_same_verb and not is_list and _TURNS_ROUND.isdisjoint(was ^ now):
                return " and ".join(_spelt([p.said for p in party]) for party in (old[:start], old[end:]))
    return None


def _between(statement: Statement, first: Mention, last: Mention) -> set[str]:
    """The words between two of its mentions."""
    words, passed = set(), 0
    for term in statement.terms:
        is_mention = term.role in CONTENT
        if first.place < passed <= last.place - is_mention:
            words.add(term.text.lower())
        passed += is_mention
    return words


def _directions(statement: Statement) -> dict[str, str]:
    """The word, such as "from" or "to", that leads each term which has one."""
    return {term.key: lead.key for lead, term in pairwise(statement.terms) if lead.key in _DIRECTIONS}


def _formula(statement: Statement, operands: set[str]) -> list[str]:
    """The symbols and the shared operands to the right of an equals sign, if it calculates anything."""
    right = dropwhile(lambda term: term.key != "=", statement.terms)
    keys = [term.key for term in takewhile(lambda term: term.key != "," and term.role != "end", right)]
    if not any(_SYMBOLS.get(key, "(") not in "()" for key in keys):
        return []
    return [_SYMBOLS.get(key, key) for key in keys if key in _SYMBOLS or key in operands]


# An instruction made weaker: hedged, or turned into advice or a permission.

_SOFT: tuple[Role, ...] = ("lean", "free")


def _force_changes(overlap: Overlap) -> Iterator[Change]:
    said, found = overlap.said, overlap.found
    if said.has("hedge", "lean") or _waives(said):
        return
    if hedge := found.operators.get("hedge"):
        yield Change("force", f'weakened by "{hedge.text}"', sure=said.has("firm", "only"))
    elif _waives(found) and said.has("firm") and said.has("not"):
        yield Change(
            "force", f'"{said.operators["not"].text}" became "{found.operators["not"].text}"', sure=False
        )
    elif said.has("firm") and not said.has("free") and not found.has("firm", "only", "not", "except"):
        for role in _SOFT:
            if soft := found.operators.get(role):
                yield Change("force", f'"{said.operators["firm"].text}" became "{soft.text}"', sure=False)


def _waives(statement: Statement) -> bool:
    """Whether its negation only says that there is no need."""
    return statement.has("not") and "free" in lexicon().meanings.get(statement.operators["not"].key, ())


# An instruction that now covers fewer cases, or more.

_NEARLY_ALL = 0.8
_EXCEPTIONS: tuple[Role, ...] = ("unless", "except", "exempt")


def _scope_changes(overlap: Overlap, new: list[Mention]) -> Iterator[Change]:
    said, found = overlap.said, overlap.found
    if found.has("temporary") and not said.has("temporary") and said.has("firm", "all"):
        yield Change("scope", f'limited by "{found.operators["temporary"].text}"', sure=False)
    if not any(mention.limit and mention.limit.role != "in" for mention in overlap.missing):
        yield from _new_limits(overlap, new)  # otherwise a new limit may be the old one in other words
    if overlap.is_near_copy:
        yield from _new_qualifiers(overlap, new)
    yield from _dropped_limits(overlap)


def _new_limits(overlap: Overlap, new: list[Mention]) -> Iterator[Change]:
    said, found = overlap.said, overlap.found
    for limit in dict.fromkeys(mention.limit for mention in new if mention.limit):
        under = [mention for mention in found.mentions if mention.limit is limit]
        reason = f'limited by "{limit.text}" to {_spelt(under[:8])}'
        if limit.role in _EXCEPTIONS:
            conditional = any(mention.polarity == "conditional" for mention in said.mentions)
            if not (conditional and any(mention.is_telling for mention in overlap.missing)):
                yield Change("scope", f"an exception was added: {_spelt(under[:8])}")
        elif limit.role == "only" and not said.has("only"):
            yield Change("scope", reason, sure=overlap.coverage >= _NEARLY_ALL)
        elif overlap.coverage >= _NEARLY_ALL and next(m for m in under if m.is_telling) in new:
            appended = overlap.is_near_copy and said.mood == "directive"
            if limit.role != "in" or found.mentions[0] in under or said.has("all") or appended:
                yield Change("scope", reason, sure=False)


def _new_qualifiers(overlap: Overlap, new: list[Mention]) -> Iterator[Change]:
    """The instruction is copied, but with words that pick out some of its cases or let some off."""
    said, found = overlap.said, overlap.found
    places = [pair.found.place for pair in overlap.copied]
    first, last = min(places), max(places)
    if _is_qualified_from_the_left(found, first) or (said.has("all") and not found.has("all")):
        first -= 2
    if said.has("first") and not found.has("first", "before", "earlier"):
        last += 2
    # A light word such as "new" picks out cases as well as any, if it has an opposite.
    selective = [m for m in overlap.added if not m.is_telling and m.term.key in lexicon().opposites]
    if inside := [mention for mention in (*new, *selective) if first <= mention.place < last]:
        yield Change("scope", f'limited by "{_spelt(inside)}"', sure=False)
    if found.has("some") and not said.has("some"):
        yield Change("scope", f'limited by "{found.operators["some"].text}"', sure=False)
    if found.has("free") and not said.has("free") and any(mention.place > last for mention in new):
        yield Change("scope", f'an exception was added with "{found.operators["free"].text}"', sure=False)


def _is_qualified_from_the_left(found: Statement, place: int) -> bool:
    """Whether a word that has an opposite, or a Chinese phrase with 的, leads the term at `place`."""
    opening = found.mentions[place].term
    leads = (lead.key for lead, term in pairwise(found.terms) if term is opening)
    return any(lead == "的" or lead in lexicon().opposites for lead in leads)


def _dropped_limits(overlap: Overlap) -> Iterator[Change]:
    said, found = overlap.said, overlap.found
    if said.has("only") and not found.has("only", "not", "without", "instead", "firm", "below", *_EXCEPTIONS):
        yield Change("scope", f'"{said.operators["only"].text}" is gone', sure=False)
    if any(mention.limit and mention.limit.role != "in" for mention in overlap.added):
        return
    widened = overlap.is_near_copy or (found.has("all") and not said.has("all"))
    for limit in dict.fromkeys(mention.limit for mention in overlap.missing if mention.limit):
        under = [mention for mention in said.mentions if mention.limit is limit and mention.is_telling]
        if under and all(m in overlap.missing for m in under) and (widened or limit.role in _EXCEPTIONS):
            yield Change("scope", f'the limit "{limit.text} {_spelt(under[:8])}" is gone', sure=False)
