"""Two signs that a message can go early: it says little, or nobody speaks of it any more."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from compactdiff.context.message import Message
from compactdiff.context.text import HAN
from compactdiff.text.ranking import distinctness
from compactdiff.text.terms import character_pairs

_SAMPLE = 2000
_HAN_RUN = re.compile(f"[{HAN}]{{2,}}")
_WORD = re.compile(rf"[^\W\d{HAN}][^\W{HAN}]+")
_DISTINCTIVE = 0.4
_SHORT_WORD = 3
_TERMS_A_MENTION = 5
_MOST_NEEDED = 4


def density(messages: Sequence[Message]) -> list[float]:
    """Each message's mean TF-IDF a term, from 0 to 1. Repeats and common words lower it."""
    counts = [_terms(message) for message in messages]
    rarity = distinctness(counts)
    return [
        sum(rarity[term] * (1 + math.log(times)) for term, times in terms.items()) / (terms.total() or 1)
        for terms in counts
    ]


def idle_turns(messages: Sequence[Message]) -> list[int]:
    """For each message, the user's turns since the user or the assistant last used its distinctive terms."""
    counts = [_terms(message) for message in messages]
    distinctive = {
        term
        for term, rarity in distinctness(counts).items()
        if rarity >= _DISTINCTIVE and (len(term) > _SHORT_WORD or not term.isascii())
    }
    turns = list(accumulate(int(bool(message.user_words)) for message in messages))
    mentioned: dict[str, int] = {}
    for message, terms, turn in zip(messages, counts, turns, strict=True):
        if message.role != "tool" and message.voice == "own":
            mentioned.update(dict.fromkeys(terms, turn))

    def idle(terms: Counter[str], turn: int) -> int:
        latest = sorted((mentioned.get(term, 0) for term in distinctive.intersection(terms)), reverse=True)
        # One word in common with a long text is chance.
        needed = min(len(latest) // _TERMS_A_MENTION, _MOST_NEEDED)
        return turns[-1] - max([turn, *latest[needed : needed + 1]])

    return list(map(idle, counts, turns))


def _terms(message: Message) -> Counter[str]:
    """Words, and pairs of Chinese characters. Numbers are left out, or every log would seem rich."""
    text = message.full_text[:_SAMPLE].lower()
    terms = Counter(_WORD.findall(text))
    if not text.isascii():
        terms.update(pair for run in _HAN_RUN.findall(text) for pair in character_pairs(run))
    return terms
