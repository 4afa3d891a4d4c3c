"""Conversations that test a compactor: each keyword is said once, in passing, and never again."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from compactdiff.audit.judges.base import Literals
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message, ToolCall
from compactdiff.context.text import has_chinese
from compactdiff.formats.inputs import is_log_file
from compactdiff.formats.logs import read_log
from compactdiff.formats.snapshots import parse_snapshot, read_snapshot
from compactdiff.formats.source import Source

LANGUAGES = ("en", "zh")


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The conversation on which `ledger` runs a compactor.

    Attributes:
        language: By default that of the history or of your keywords, or else English.
        generations: How many compactions the keywords must cross.
        trials: How many conversations to try, each with other keywords in other places.
        turns: The turns before each compaction. More are added if the compactor does not yet act.
        tools: Whether the assistant calls tools.
        seed: The same seed gives the same conversations.
        history: Your own conversation to plant into: messages, or the path of a snapshot or a log.
    """

    language: Literal["en", "zh"] | None = None
    generations: int = 3
    trials: int = 5
    turns: int = 30
    tools: bool = False
    seed: int = 0
    history: Any = None

    def __post_init__(self) -> None:
        if self.language not in (None, *LANGUAGES):
            raise InputError(f"there is no scenario in {self.language!r}; use 'en' or 'zh'")
        for name in ("generations", "trials", "turns"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise InputError(f"{name} cannot be {value!r}; give a whole number from 1")


def read_history(history: Any) -> tuple[Message, ...]:
    """Of a log, the context just before its first compaction."""
    if history is None:
        return ()
    if not isinstance(history, str | os.PathLike):
        messages = parse_snapshot(history, "the history").context
    elif is_log_file(Path(history)):
        session = read_log(Path(history))
        messages = session.compactions[0].before if session.compactions else session.messages
    else:
        messages = read_snapshot(Source.open(Path(history))).context
    if not any(message.role == "user" for message in messages):
        raise InputError("the history has no message from the user; give a conversation to plant into")
    return messages


# The conversation of one trial: an opening with the keywords in it, and as much more talk as is needed.


_EARLY = 0.6  # Most compactors keep the tail, where a keyword would survive untested.


class Script:
    """Each stretch ends with a question, as a context does when the model is called."""

    def __init__(
        self,
        scenario: Scenario,
        trial: int,
        history: Sequence[Message],
        keywords: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> None:
        self._random = Random(f"{scenario.seed}/{trial}")
        self._words = _material(scenario.language or _language(history, [*keywords, *keep]))
        self.history = set(history)
        said = Literals(history)
        self._statements = [text for text in keep if not said.find(text)]
        planned = Literals([*history, *(Message("user", text) for text in self._statements)])
        self.asides = _make_asides([k for k in keywords if not planned.find(k)], self._words, self._random)
        unspoken = [*keywords, *keep, *(aside.keyword for aside in self.asides)]
        self._talk = _talk(self._words, self._random, unspoken, tools=scenario.tools)
        self._unanswered: list[Message] = []
        texts = [*self._statements, *(aside.text for aside in self.asides)]
        self.opening = self._insert(texts, history) if history else self._open(scenario.turns)

    def more(self, turns: int) -> list[Message]:
        *whole, last = islice(self._talk, turns)
        messages = [*self._unanswered, *(message for turn in whole for message in turn), last[0]]
        self._unanswered = last[1:]
        return messages

    def _open(self, turns: int) -> list[Message]:
        messages = self.more(turns)
        for index, aside in zip(self._places(messages, len(self.asides)), self.asides, strict=True):
            gap = "" if has_chinese(messages[index].text) else " "
            messages[index] = replace(messages[index], text=f"{messages[index].text}{gap}{aside.text}")
        return [Message("system", self._words.system), *self._insert(self._statements, messages)]

    def _insert(self, texts: Sequence[str], messages: Sequence[Message]) -> list[Message]:
        """Each text as an exchange of its own, ahead of a user's message, where it splits no tool step."""
        result = list(messages)
        for index, text in sorted(zip(self._places(messages, len(texts)), texts, strict=True), reverse=True):
            reply = self._random.choice(self._words.acknowledgements)
            result[index:index] = [Message("user", text), Message("assistant", reply)]
        return result

    def _places(self, messages: Sequence[Message], wanted: int) -> list[int]:
        """The indices of early user messages, spread evenly, as where a keyword stands decides its fate."""
        spoken = [index for index, message in enumerate(messages) if message.role == "user"]
        # The first message is the task, which many compactors keep whole.
        early = spoken[1 : round(len(spoken) * _EARLY)] or spoken[:1]
        places = [early[int((n + self._random.random()) * len(early) / wanted)] for n in range(wanted)]
        return self._random.sample(places, wanted)


def _language(history: Sequence[Message], texts: Sequence[str]) -> str:
    samples = [message.user_words for message in history if message.user_words] or texts
    return "zh" if 2 * sum(map(has_chinese, samples)) > len(samples) else "en"


# The model-written sentences that scenarios are made of, one file a language.

_NUMBER_OR_CHOICE = re.compile(r"\{(?:(\d+)-(\d+)|([^{}]+))\}")


class Topic(Struct, frozen=True):
    tool: str
    row: str
    turns: list[tuple[str, str]]


class Material(Struct, frozen=True):
    system: str
    question: str
    spare_role: str
    asides: list[str]
    acknowledgements: list[str]
    syllables: list[list[str]]
    name_roles: list[str]
    code_roles: list[str]
    topics: list[Topic]


@cache
def _material(language: str) -> Material:
    text = files(__package__).joinpath(f"{language}.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), Material)


def _vary(template: str, random: Random) -> str:
    def pick(slot: re.Match[str]) -> str:
        least, most, choices = slot.groups()
        return random.choice(choices.split("|")) if choices else str(random.randint(int(least), int(most)))

    return _NUMBER_OR_CHOICE.sub(pick, template)


# An aside gives a keyword a role and says that it does not matter now. The probe asks for that role.

_MADE_UP = 8
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


class Aside(NamedTuple):
    keyword: str
    text: str
    question: str


def _make_asides(own: Sequence[str], words: Material, random: Random) -> list[Aside]:
    """Made-up names and codes, which no model can guess, and the user's keywords. No two share a role."""
    names, codes = (random.sample(roles, len(roles)) for roles in (words.name_roles, words.code_roles))
    spare = (words.spare_role.replace("NUMBER", str(number)) for number in count(1))
    asides = []
    for keyword in [*_made_up(words, random), *own]:
        fitting = codes if any(map(str.isdigit, keyword)) else names
        role = fitting.pop() if fitting else next(spare)
        text = random.choice(words.asides).replace("ROLE", role).replace("KEYWORD", keyword)
        asides.append(Aside(keyword, text, words.question.replace("ROLE", role)))
    return asides


def _made_up(words: Material, random: Random) -> Iterator[str]:
    half = _MADE_UP // 2
    names = zip(*(random.sample(part, half) for part in words.syllables), strict=True)
    for name, number in zip(names, random.sample(range(1000, 10_000), half), strict=True):
        yield "".join(name)
        yield f"{''.join(random.sample(_LETTERS, 2))}-{number}"


# An endless conversation about something else.

_TOOL_CHANCE = 0.5


def _talk(
    words: Material, random: Random, unspoken: Sequence[str], *, tools: bool
) -> Iterator[list[Message]]:
    """Turns that mention nothing in `unspoken`. Topics come round again with other words and numbers."""
    call_ids = (f"call_{random.getrandbits(32):08x}{number}" for number in count())
    while True:
        turns = []
        for topic in random.sample(words.topics, len(words.topics)):
            for question, answer in topic.turns:
                turn = [Message("user", _vary(question, random))]
                if tools and random.random() < _TOOL_CHANCE:
                    turn += _tool_step(topic, next(call_ids), random)
                turns.append([*turn, Message("assistant", _vary(answer, random))])
        if not (silent := [turn for turn in turns if not any(map(Literals(turn).find, unspoken))]):
            raise InputError("a keyword is so common that no conversation avoids it; choose rarer ones")
        yield from silent


def _tool_step(topic: Topic, call_id: str, random: Random) -> list[Message]:
    rows = [_vary(topic.row, random) for _ in range(random.randint(6, 18))]
    call = ToolCall(call_id, topic.tool, json.dumps({"limit": len(rows)}))
    return [Message("assistant", calls=(call,)), Message("tool", "\n".join(rows), call_id=call_id)]
