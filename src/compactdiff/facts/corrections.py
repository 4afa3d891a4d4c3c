"""Find the later words that may take back or change something that the user said."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from compactdiff.context.message import Message
from compactdiff.context.text import deferred
from compactdiff.facts.instructions import find_instructions
from compactdiff.facts.relations import link_instructions
from compactdiff.text.cues import CHANGE, NOT
from compactdiff.text.terms import terms

_CHANGE = deferred(
    rf"{CHANGE.pattern}|\b(?:actually|forget|scrap\w*|cancel\w*|ignore|changed?|wrong|switch\w*|dropped|quit"
    rf"|sold|fell through|(?:is|are|'s) off|now|{NOT}|rather)\b"
    r"|[不别没][^，。]{0,14}了|换了|作废|撤回|不是|[卖辞退]掉?了|可以[^，。]{0,20}了",
    re.IGNORECASE,
)
"""The sure cues, and those that only may mean a change."""
_MERE_DENIAL = deferred(f"{NOT}|now", re.IGNORECASE)
_POINTS_BACK = deferred(
    r"\W*(?:(?:oh|sorry|wait|no|actually)\W+)*(?:never ?mind|scratch that|forget (?:it|that)|I meant?"
    r"|make (?:that|it)|correction|不对|说错了|算了|更正)",
    re.IGNORECASE,
)
_RARE = 4
"""A term in more statements than this is what the whole conversation is about, and links nothing."""
_ENOUGH = 0.9
_LATEST = 2
_TYPED = 600
_MOST_RULES = 100
_ALLOWS = deferred(
    r"\b(?:can|may|free to|allowed|fine|ok(?:ay)? to|lift|drop)\b|可以|允许|不用|撤销", re.IGNORECASE
)


def find_corrections(statements: Sequence[str], said: Sequence[frozenset[str]]) -> dict[int, list[int]]:
    """For a statement, the later ones that speak of a change and share its rare terms. All by their place.

    `said` has the terms of each. It errs towards a link, which only costs the room to keep both.
    """
    found: dict[int, list[int]] = defaultdict(list)
    spread = Counter(chain.from_iterable(said))
    holders: dict[str, list[int]] = defaultdict(list)
    for place, statement in enumerate(statements):
        rare = [term for term in said[place] if spread[term] <= _RARE]
        shared: dict[int, list[float]] = defaultdict(list)
        for term in rare:
            for earlier in holders[term]:
                shared[earlier].append(2 / spread[term])
        if shared and (cues := _CHANGE.findall(statement)):
            fewest = 2 if all(map(_MERE_DENIAL.fullmatch, cues)) and len(said[place]) > _RARE else 1
            for earlier, weights in shared.items():
                if len(weights) >= fewest and sum(weights) >= _ENOUGH:
                    found[earlier] = [*found[earlier], place][-_LATEST:]
        if place and _POINTS_BACK.match(statement) and place not in found[place - 1]:
            found[place - 1].append(place)
        for term in rare:
            holders[term].append(place)
    return {place: later for place, later in found.items() if later}


def withdrawn_rules(rules: Sequence[tuple[int, str]], said: Sequence[tuple[int, str]]) -> set[str]:
    """The rules that later words surely lift or replace. Both are given with their turns."""
    changes = [
        (turn, words, set(terms(words)))
        for turn, words in (said if rules else ())
        if len(words) <= _TYPED
        and (_CHANGE.search(words) or _POINTS_BACK.match(words) or _ALLOWS.search(words))
    ]
    ended = set()
    for turn, rule in {*rules[:_MOST_RULES], *rules[-_MOST_RULES:]}:
        subject = set(terms(rule))
        near = [
            words
            for later, words, shared in changes
            if later > turn
            and (2 * len(subject & shared) >= min(len(subject), len(shared)) > 0 or later == turn + 1)
        ]
        if any(_lifts(words, rule) for words in near[:1] + near[1:][-_LATEST:]):
            ended.add(rule)
    return ended


@lru_cache(maxsize=4096)
def _lifts(words: str, rule: str) -> bool:
    messages = [Message("user", rule), Message("user", words)]
    facts = link_instructions(find_instructions(messages), messages)
    return any(fact.message == 0 and fact.kind != "request" and fact.superseded_at for fact in facts)
