"""The same words put together so that they mean something else."""

from collections.abc import Iterator
from itertools import combinations, dropwhile, pairwise, takewhile

from compactdiff.facts.wording.changes.change import Change, spelt
from compactdiff.facts.wording.clauses import Mention
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import Statement
from compactdiff.facts.wording.terms import CONTENT

_SYMBOLS = {"+": "+", "−": "−", "*": "×", "×": "×", "/": "÷", "÷": "÷", "(": "(", ")": ")"}
_DIRECTIONS = frozenset({"from", "to", "into", "than", "从", "到", "向", "给"})
_TURNS_ROUND = frozenset({"by", "is", "are", "be", "of", "被", "由", "是", "的"})
"""With one of these more or less between them, two parties may change places and keep their roles."""
_LONGEST_SWAP = 24


def arrangement_changes(overlap: Overlap) -> Iterator[Change]:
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
                return " and ".join(spelt([p.said for p in party]) for party in (old[:start], old[end:]))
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
