"""The word lists beside this file, read once on first use."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from compactdiff.text.inflection import stem

Role = Literal[
    "word", "name", "number",  # what is spoken of; all the others are operators
    "filler", "report",
    "not", "no", "without", "instead", "lifted",  # polarity
    "firm", "wish", "rule", "lean", "free", "hedge",  # force
    "all", "some", "only", "except", "exempt", "unless", "if", "then", "in", "temporary",  # scope
    "above", "below",  # bounds
    "before", "after", "first", "next", "earlier", "later",  # order
    "and", "pause", "because", "label", "end", "question",  # clause breaks
]  # fmt: skip
ROLES: dict[str, Role] = {role: role for role in get_args(Role)}


class Lexicon:
    """Entries are stems, or the stems of a phrase joined by spaces."""

    def __init__(self) -> None:
        self.meanings: dict[str, list[str]] = {}
        """The roles and plain words that an operator stands for."""
        self.light: set[str] = set()
        """Words too common to show that two sentences say the same."""
        self.manners: set[str] = set()
        self.senses: dict[str, list[str]] = {}
        self.opposites: dict[str, list[str]] = {}
        self.rivals: dict[str, list[str]] = {}
        """The senses of the other members of a word's set: Monday's rivals are the other days."""
        self.units: dict[str, tuple[str, float]] = {}
        self._read_grammar()
        self._read_synonyms()
        self._read_units()
        self.entries = {*self.meanings, *self.light, *self.manners, *self.senses}
        self.phrase_starts = {
            entry.rsplit(" ", cut)[0] for entry in self.entries for cut in range(1, entry.count(" ") + 1)
        }

    def _read_grammar(self) -> None:
        for line in _lines("grammar.txt"):
            meaning, words = line.split(": ", 1)
            if meaning in ("light", "manner"):
                (self.light if meaning == "light" else self.manners).update(_entries(words))
            else:
                self.meanings.update(dict.fromkeys(_entries(words), meaning.split()))

    def _read_synonyms(self) -> None:
        for number, line in enumerate(_lines("synonyms.txt")):
            separator, contrasts = (" <> ", self.opposites) if " <> " in line else (" | ", self.rivals)
            groups = {f"#{number}.{place}": words for place, words in enumerate(line.split(separator))}
            for sense, words in groups.items():
                others = [other for other in groups if other != sense]
                for entry in _entries(words):
                    self.senses.setdefault(entry, []).append(sense)
                    if others:
                        contrasts.setdefault(entry, []).extend(others)

    def _read_units(self) -> None:
        for line in _lines("units.txt"):
            unit, spellings = line.split(": ")
            dimension, factor = unit.split()
            self.units.update(dict.fromkeys(_entries(spellings), (dimension, float(factor))))


@cache
def lexicon() -> Lexicon:
    return Lexicon()


def _lines(name: str) -> Iterator[str]:
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return (line for line in text.splitlines() if line and not line.startswith("#"))


def _entries(words: str) -> list[str]:
    return [" ".join(map(stem, word.split("_"))) if word.isascii() else word for word in words.split()]
