"""Turn a conversation's statements into rules, decisions and requests."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from compactdiff.config.settings import Settings
from compactdiff.context.fact import LIKELY, SURE, Fact, FactKind
from compactdiff.context.message import Message
from compactdiff.context.text import deferred
from compactdiff.facts.ranker import chances
from compactdiff.facts.reading import Reading
from compactdiff.facts.rules import grounds_of, statements, typed_statements
from compactdiff.facts.speakers import prompt_lines
from compactdiff.text.sentences import length

_POSSIBLE, _POSSIBLE_OF_A_TASK = 0.08, 0.2
"""The chance of standing from which a statement is followed as a rule or a decision.

It is low, because people settle much in passing, and a guess only ranks.
"""
_CHOICE = 0.3
"""The least for an answer to a tool's question. Agents ask those by the dozen."""
_SHORTEST = 6
_LONGEST_TITLE = 40
_SHORT_REPLY = 60
_GOES_ON = deferred(r"(?:so|and|but|because|that|this|it|they)\b|所以|但是|因为|而且|[这那它]", re.IGNORECASE)


def find_instructions(messages: Sequence[Message]) -> list[Fact]:
    """The rules, decisions and requests of a conversation, message by message."""
    return instructions_in(Reading(messages, Settings()))


def instructions_in(reading: Reading) -> list[Fact]:
    facts: list[Fact] = []
    for place, said in enumerate(reading.said):
        if said.speech in ("said", "chose"):
            found = _typed_facts(said.text, reading.answered(place), said.speech == "chose")
        else:
            found = _prompt_rules(said.text) if said.speech == "system" else ()
        facts += (replace(fact, message=said.message) for fact in found)
    return facts


@lru_cache(maxsize=1024)
def _typed_facts(words: str, answered: str, is_choice: bool) -> tuple[Fact, ...]:
    return tuple(_typed(words, answered, is_choice))


def _typed(words: str, answered: str, is_choice: bool) -> Iterator[Fact]:
    said = typed_statements(words)
    for place, statement in enumerate(said):
        text, grounds = statement.text, grounds_of(statement)
        chance = chances(text, (*statement.setting, *["answer"] * bool(answered)))
        is_reply = bool(answered) and (is_choice or (not place and length(text) <= _SHORT_REPLY))
        picks = is_reply and (is_choice or not answered.endswith(("?", "？", "*")))
        weight = max(chance.stands, SURE if grounds else _CHOICE if is_choice else LIKELY if picks else 0)
        kind: FactKind = "rule" if grounds or (chance.is_rule >= LIKELY and not picks) else "decision"
        if weight < (_POSSIBLE_OF_A_TASK if chance.asks >= SURE else _POSSIBLE):
            if chance.asks < LIKELY or statement.line.in_plan:
                continue
            kind = "request"
        if picks or _says_enough(text):
            goes_on = place and said[place - 1].line is statement.line and _GOES_ON.match(text)
            context = answered if is_reply else said[place - 1].text if goes_on else statement.lead_in
            yield Fact(
                kind=kind, text=text, role="user", message=0, weight=weight, context=context, grounds=grounds
            )


@lru_cache(maxsize=16)
def _prompt_rules(text: str) -> tuple[Fact, ...]:
    """A system prompt is there to stand, so what reads as a task in it is a rule too."""
    rules = []
    for statement in statements(text, prompt_lines(text)):
        chance = chances(statement.text)
        weight = max(
            chance.stands + (1 - chance.stands) * chance.asks / 2, SURE if grounds_of(statement) else 0
        )
        if weight >= LIKELY and _says_enough(statement.text):
            rule = Fact(kind="rule", text=statement.text, role="system", message=0, weight=weight)
            rules.append(replace(rule, context=statement.lead_in, grounds="declared"))
    return tuple(rules)


def _says_enough(text: str) -> bool:
    """A title such as "Ground rules:" announces rules, and is none."""
    return length(text) >= (_LONGEST_TITLE if text.endswith((":", "：")) else _SHORTEST)
