"""Rank what people type by how likely it is to stand, with the weights that training/train.py writes."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import combinations, groupby, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from compactdiff.context.text import HAN
from compactdiff.facts.instructions.grammar import WORD_CLASSES, simplified

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
SETTING_SIZE = 0.3
"""The value of a feature of the setting. Those of the wording share a length of 1 between them."""

_MAX_CHARACTERS = 400
_CONTENT = "x"
_LEAD_INS = frozenset({"yes", "and", "but", "because", "pause"})
_FILLING = frozenset({_CONTENT, "-s", "place", "article", "some", "and", "to", "pause"})
_MOST_PAIRED = 7
_SUFFIXES = ("ing", "ed", "ly", "s")

Groups = Sequence[tuple[Iterable[str], float]]
"""Features, with the value that each of a group has."""


class Chances(NamedTuple):
    stands: float
    """That later work must respect it, were such sentences as common as others."""
    is_rule: float
    """That it is a rule and not a decision, if it stands."""
    asks: float
    """That it is a task or a question and not a remark, if it does not stand."""


class Weights(msgspec.Struct, frozen=True):
    """For each feature, what it adds to the log odds of each of the Chances. "" is the bias."""

    version: Literal[2]
    unit: float
    features: dict[str, tuple[int, int, int]]

    def chances(self, groups: Groups) -> Chances:
        totals = [0.0, 0.0, 0.0]
        for features, value in groups:
            for at, weights in enumerate(zip(*filter(None, map(self.features.get, features)), strict=True)):
                totals[at] += value * sum(weights)
        return Chances(*[1 / (1 + math.exp(-self.unit * total)) for total in totals])


def chances(sentence: str, setting: Sequence[str] = ()) -> Chances:
    """With no `setting`, the sentence is taken for a whole message."""
    return _shipped().chances(feature_groups(sentence, setting or [size_of(sentence)]))


def size_of(message: str) -> str:
    return f"size {min(len(message.encode('utf-8', 'replace')).bit_length(), 12)}"


def feature_groups(sentence: str, setting: Sequence[str]) -> Groups:
    wording = _wording(sentence)
    named = [f"@{name}" for name in dict.fromkeys(setting)]
    return (wording, 1 / math.sqrt(len(wording) or 1)), (named, SETTING_SIZE), ([""], 1)


def _wording(sentence: str) -> dict[str, None]:
    text = simplified(sentence[:_MAX_CHARACTERS]).replace("’", "'")
    tokens = list(map(_analyse, _token_pattern().findall(text)))
    if not tokens:
        return {}
    start = next((at for at, (_, name, _) in enumerate(tokens) if name not in _LEAD_INS), 0)
    words, classes, stems = zip(*tokens[start:], strict=True)
    outline = ["^", *(name for name, _ in groupby(classes)), "$"]
    # The opening gives the mood, and the same word means different things in different moods.
    mood = outline[1] + ("?" if classes[-1] == "asks" else "")
    kinds = dict.fromkeys(classes)
    telling = [name for name in kinds if name not in _FILLING][:_MOST_PAIRED]
    return dict.fromkeys(
        [
            f"#{len(tokens).bit_length()}",
            f"^{words[0]}",
            f"^{' '.join(words[:2])}",
            f"^{'+'.join(outline[1:4])}",
            f"^^{tokens[0][0]}",
            f"{words[-1]}$",
            f"{mood}$",
            *words,
            *stems,
            *map(" ".join, pairwise(words)),
            *map(":".__add__, kinds),
            *map("+".join, pairwise(outline)),
            *map(">".join, combinations(telling, 2)),
            *map(f"{mood}…".__add__, dict.fromkeys(outline[2:])),
        ]
    )


@cache
def _token_pattern() -> re.Pattern[str]:
    """Chinese has no spaces: a word of the grammar is one token, and any other character is its own."""
    chinese = sorted((word for word in WORD_CLASSES if len(word) > 1 and not word.isascii()), key=len)
    return re.compile(
        r'`[^`]+`|"[^"]+"|“[^”]+”|(?:--?)?[A-Za-z0-9]+(?:[\'_./:@#]+[A-Za-z0-9]+)*|'
        rf"(?=[{HAN}])(?:{'|'.join(reversed(chinese))})|[\w?？,，、;；:：=–—-]"
    )


@lru_cache(maxsize=20_000)
def _analyse(token: str) -> tuple[str, str, str]:
    """A token's word, class and stem. The stem forgives endings and late typing mistakes."""
    word = token.lower().replace("'", "")
    if word in WORD_CLASSES:
        return word, WORD_CLASSES[word], word
    if len(token) > 2 and token[0] in '"“':
        return "<quotation>", _CONTENT, "<quotation>"
    if token[0].isdigit():
        return "<number>", "number", "<number>"
    if len(word) > 1 and (not word.isalpha() or not (token[1:].islower() or token.isupper())):
        return "<name>", _CONTENT, "<name>"
    if not word.isascii() or len(word) < 5:
        return word, _CONTENT, word
    ending = next((f"-{suffix}" for suffix in _SUFFIXES if word.endswith(suffix)), _CONTENT)
    return word, ending, f"{word[:4]}-"


@cache
def _shipped() -> Weights:
    return msgspec.json.decode(WEIGHTS_PATH.read_bytes(), type=Weights)
