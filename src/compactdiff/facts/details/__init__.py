"""Find names, values and entities: the details that cannot be worked out again once they are gone."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from compactdiff.context.fact import Fact, FactKind
from compactdiff.context.masking import find_secrets, mask_secrets
from compactdiff.context.message import Message, Role
from compactdiff.context.text import shorten
from compactdiff.facts.details.entities import entity_spans
from compactdiff.facts.details.evidence import Evidence
from compactdiff.facts.details.names import argument_ids, named_spans, url_spans
from compactdiff.facts.details.values import formula_spans, value_spans
from compactdiff.facts.mentions import Mentions, own_words, prose_lines
from compactdiff.text.names import is_id
from compactdiff.text.sentences import sentences

_PIECE = re.compile(r"[\w-]{6,}", re.ASCII)
_LONGEST_TEXT = 40_000
"""Beyond this, a message is pasted material, and only its two ends are searched."""
_LONGEST_ARGUMENTS = 600
"""Longer arguments are content being written, not a use of something looked up."""


def find_details(messages: Sequence[Message]) -> list[Fact]:
    """The facts of kinds `name`, `value` and `entity`, in the order of their first mention."""
    details = _Details(messages)
    spoken = {index: (role, text) for index, role, text in own_words(messages)}
    for index, message in enumerate(messages):
        if index in spoken:
            details.add_said(index, *spoken[index])
        for call in message.calls if message.voice == "own" else ():
            if len(call.arguments) <= _LONGEST_ARGUMENTS:
                details.add_used(index, call.arguments)
    return details.facts()


class _Details:
    def __init__(self, messages: Sequence[Message]) -> None:
        self._evidence = Evidence(messages)
        self._mentions = Mentions()
        self._secrets: set[str] = set()

    def add_said(self, index: int, role: Role, text: str) -> None:
        if len(text) > _LONGEST_TEXT:
            text = (
                text[: _LONGEST_TEXT // 2].rpartition(" ")[0]
                + "\n"
                + text[-_LONGEST_TEXT // 2 :].partition("\n")[2]
            )
        # Searching masked text means that neither a secret nor a part of one can become a fact.
        for line in prose_lines(self._masked(text)):
            for sentence in sentences(line):
                for kind, words in _details(sentence, role):
                    if words in self._mentions and role != "user":
                        self._mentions.repeat(words, index)
                    elif role == "user" or not self._trace(kind, words, index):
                        weight = _weight(kind, words, role, len(text))
                        context = shorten(sentence, 200)
                        self._mentions.add(
                            words,
                            Fact(
                                kind=kind,
                                text=words,
                                role=role,
                                message=index,
                                weight=weight,
                                context=context,
                            ),
                        )

    def add_used(self, index: int, arguments: str) -> None:
        for name in argument_ids(self._masked(arguments)):
            if name in self._mentions:
                self._mentions.repeat(name, index)
            else:
                self._trace("name", name, index)

    def facts(self) -> list[Fact]:
        facts = self._mentions.facts()
        if self._secrets:
            facts = [
                fact if self._secrets.isdisjoint(_PIECE.findall(fact.context)) else replace(fact, context="")
                for fact in facts
                if self._secrets.isdisjoint([fact.text, *_PIECE.findall(fact.text)])
            ]
        return sorted(facts, key=lambda fact: fact.message)

    def _trace(self, kind: FactKind, words: str, index: int) -> bool:
        """Record a detail as coming from recent tool output, if it does."""
        source = self._evidence.source(words, index)
        if source is None:
            return False
        origin, surroundings = source
        if words in self._masked(surroundings):
            weight = _weight(kind, words, "tool", 0)
            self._mentions.add(words, Fact(kind=kind, text=words, role="tool", message=origin, weight=weight))
            self._mentions.repeat(words, index)
        return True

    def _masked(self, text: str) -> str:
        """Mask a text, and remember its secrets in case they are also said without their label."""
        secrets = [text[start:end] for start, end in find_secrets(text)]
        self._secrets.update(secrets, filter(is_id, _PIECE.findall(" ".join(secrets))))
        return mask_secrets(text) if secrets else text


def _details(sentence: str, role: Role) -> Iterator[tuple[FactKind, str]]:
    """Where readings overlap, the first wins: a URL keeps its numbers, and a formula its terms."""
    readings: tuple[tuple[FactKind, Iterator[tuple[int, int]]], ...] = (
        ("name", url_spans(sentence)),
        ("value", formula_spans(sentence)),
        ("value", value_spans(sentence)),
        ("name", named_spans(sentence)),
        ("entity", entity_spans(sentence, by_user=role == "user")),
    )
    taken = bytearray(len(sentence))
    for kind, spans in readings:
        for start, end in spans:
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                if "[secret" not in (words := sentence[start:end]):
                    yield kind, words


def _weight(kind: FactKind, words: str, role: Role, message_length: int) -> float:
    """The user's details weigh most, unless they come in a long paste; and ids more than identifiers."""
    weight = (0.7 if message_length < 1500 else 0.5) if role == "user" else 0.2
    hard_to_find_again = kind != "name" or is_id(words) or "://" in words
    return round(weight + 0.2 * hard_to_find_again, 1)
