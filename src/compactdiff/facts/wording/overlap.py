"""Pair the terms of a statement with those of another that may restate it."""

from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import OSA

from compactdiff.facts.wording.lexicon import lexicon
from compactdiff.facts.wording.statement import Mention, Statement, weight_of
from compactdiff.facts.wording.terms import Term

_SYNONYM = 0.9
_PART = 0.8
_CHARACTER = 0.6


class Pair(NamedTuple):
    said: Mention
    found: Mention
    strength: float
    opposite: bool = False


class Overlap:
    """How much of `said` is in `found`."""

    def __init__(self, said: Statement, found: Statement) -> None:
        self.said = said
        self.found = found
        self.pairs: list[Pair] = []
        self.missing: list[Mention] = []
        for mention in said.mentions:
            if pair := _same(mention, found) or _opposite(mention, said, found) or _similar(mention, found):
                self.pairs.append(pair)
            else:
                self.missing.append(mention)
        self.shared = sum(pair.said.weight * pair.strength for pair in self.pairs)
        self.coverage = self.shared / said.weight if said.weight else 0.0

    @cached_property
    def added(self) -> list[Mention]:
        """What `found` speaks of and `said` does not."""
        paired = {pair.found for pair in self.pairs}
        return [m for m in self.found.mentions if m not in paired and not self.said.alike(m.term)]

    @cached_property
    def copied(self) -> list[Pair]:
        """The pairs that are the same word, and not just the same meaning."""
        return [
            pair for pair in self.pairs if pair.said.term.key == pair.found.term.key and pair.strength > 0.5
        ]

    @property
    def is_near_copy(self) -> bool:
        return bool(self.copied) and weight_of(pair.said for pair in self.copied) >= 0.85 * self.said.weight


def _same(mention: Mention, found: Statement) -> Pair | None:
    term = mention.term
    if not (candidates := found.alike(term)):
        return None
    best = max(candidates, key=lambda other: (other.term.key == term.key, other.polarity == mention.polarity))
    return Pair(mention, best, 1 if best.term.key == term.key or term.quantity else _SYNONYM)


def _opposite(mention: Mention, said: Statement, found: Statement) -> Pair | None:
    key = mention.term.key
    prefixed = (
        ("un" + key, "dis" + key, key.removeprefix("un"), key.removeprefix("dis")) if len(key) > 3 else ()
    )
    for sense in (*lexicon().opposites.get(key, ()), *prefixed):
        if sense in found.by_sense and sense not in said.by_sense:
            return Pair(mention, found.by_sense[sense][0], _PART, opposite=True)
    return None


def _similar(mention: Mention, found: Statement) -> Pair | None:
    """A match by part of an identifier, by shared Chinese characters, or in spite of a typo."""
    term = mention.term
    if term.role == "name" and term.parts:
        spelt_out = [found.by_sense[part][0] for part in term.parts if part in found.by_sense]
        return Pair(mention, spelt_out[0], _PART) if len(spelt_out) == len(term.parts) else None
    if any(rival in found.by_sense for rival in lexicon().rivals.get(term.key, ())):
        return None
    if term.parts:
        shared = [found.by_part[part] for part in term.parts if part in found.by_part]
        return Pair(mention, shared[0], _CHARACTER * len(shared) / len(term.parts)) if shared else None
    if term.key in found.by_part:
        return Pair(mention, found.by_part[term.key], _PART)
    if term.role == "word" and len(term.text) >= 5 and term.key not in lexicon().entries:
        return next((Pair(mention, o, _SYNONYM) for o in found.mentions if _is_typo(term, o.term)), None)
    return None


def _is_typo(typed: Term, meant: Term) -> bool:
    return typed.key[:1] == meant.key[:1] and (
        OSA.distance(typed.key, meant.key, score_cutoff=1) <= 1
        or OSA.distance(typed.text, meant.text, score_cutoff=1) <= 1
    )
