"""Run the strategies on one context of the user's own session, beside what the agent did with it."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, pairwise, takewhile, zip_longest
from statistics import fmean
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.config.settings import ModelSettings, Settings
from compactdiff.context.errors import BudgetError, InputError
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, Session
from compactdiff.context.text import one_line
from compactdiff.context.tokens import count_text
from compactdiff.engine.api import compact
from compactdiff.engine.job import Meter
from compactdiff.engine.repair import with_voices
from compactdiff.engine.strategies.base import choose_strategy
from compactdiff.models.chat import ChatModel, chat_model
from compactdiff.text.terms import terms

_Item = TypeVar("_Item")

_WORD = re.compile(r"[\w-]{1,80}+(?:\.[a-z]{1,4}\b)?", re.ASCII)
_UNGUESSABLE = re.compile(r"\w[_.-]\w|[a-z][A-Z]|\d")
_SHORTEST_NAME = 6
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n")
_SHORTEST_SENTENCE = 15  # bytes
_MOST_SENTENCES = 2000
_FEWEST_TERMS, _MOST_TERMS = 3, 2 / 3


class Survival(Struct, frozen=True):
    kept: int
    total: int

    @property
    def share(self) -> float | None:
        return self.kept / self.total if self.total else None


class Hindsight:
    """What the rest of a session shows to have been needed, found without the fact finders.

    The engine chooses by those finders, so a score that rested on them would flatter it.
    """

    def __init__(self, before: Sequence[Message], later: Sequence[Message]) -> None:
        self._names = _names_needed(before, later)
        said = (sentence for message in before for sentence in _sentences(message.user_words))
        self._sentences = _sample(list(dict.fromkeys(said)))
        answered = (frozenset(terms(piece)) for text in _answers(before) for piece in _sentences(text))
        self._answers = _sample([words for words in dict.fromkeys(answered) if len(words) >= _FEWEST_TERMS])

    def names(self, context: Sequence[Message]) -> Survival:
        """Of the names that later tool calls used before anything showed them again."""
        held = {name for message in context for name in _names(message)}
        return Survival(len(self._names & held), len(self._names))

    def sentences(self, context: Sequence[Message]) -> Survival:
        """Of the user's sentences, word for word; in a huge session, of an even sample of them."""
        text = one_line("\n".join(message.text for message in context))
        return Survival(sum(sentence in text for sentence in self._sentences), len(self._sentences))

    def answers(self, context: Sequence[Message]) -> Survival:
        """Of the sentences in the agent's answers: kept if one line holds most of a sentence's terms."""
        lines = {line for message in context if message.role != "tool" for line in message.text.split("\n")}
        holders: dict[str, set[int]] = defaultdict(set)
        for number, line in enumerate(lines):
            for term in terms(line):
                holders[term].add(number)

        def is_kept(words: frozenset[str]) -> bool:
            shared = Counter(chain.from_iterable(holders[term] for term in words))
            return max(shared.values(), default=0) >= _MOST_TERMS * len(words)

        return Survival(sum(map(is_kept, self._answers)), len(self._answers))


def _sample(items: list[_Item]) -> list[_Item]:
    return items[:: len(items) // _MOST_SENTENCES + 1]


def _answers(messages: Sequence[Message]) -> Iterator[str]:
    """What the agent said when it handed the turn back, as against its remarks between tool calls."""
    spoken = [m for m in messages if m.user_words or (m.role == "assistant" and m.voice == "own")]
    for message, following in zip_longest(spoken, spoken[1:]):
        if message.role == "assistant" and not message.calls and (not following or following.user_words):
            yield message.text


def _names_needed(before: Sequence[Message], later: Sequence[Message]) -> set[str]:
    unseen = {name for message in before if message.role != "system" for name in _names(message)}
    needed: set[str] = set()
    for message in later:
        needed |= unseen.intersection(_in_calls(message))
        if message.role != "assistant":
            unseen.difference_update(_names(message))
    return needed


def _names(message: Message) -> Collection[str]:
    return {*_unguessable(message.text), *_in_calls(message)}


def _in_calls(message: Message) -> Iterator[str]:
    """Keys such as "file_path" come from the tool's definition, and not from the context."""
    for call in message.calls:
        yield from _unguessable(_ESCAPE.sub(" ", re.sub(r'(?<!\\)"\w{1,80}" ?:', " ", call.arguments)))


def _unguessable(text: str) -> Iterator[str]:
    """Identifiers, file names and ids."""
    words = (word.strip("-") for word in set(_WORD.findall(text)))
    return (word for word in words if len(word) >= _SHORTEST_NAME and _UNGUESSABLE.search(word))


def _sentences(text: str) -> Iterator[str]:
    pieces = map(one_line, _SENTENCE_END.split(text))
    return (piece for piece in pieces if len(piece.encode("utf-8", "replace")) >= _SHORTEST_SENTENCE)


# What a compaction costs once the prompt cache is counted, and the comparison itself.


_WITHOUT_MODEL = ("default", "hierarchical", "importance", "prune", "trim", "clear")
_WITH_MODEL = ("default", "summary")
_OTHER_BUDGETS = (0.25, 0.5, 2)
_RATIO = 10
_SMALLEST_BUDGET = 500
_SHARE_BEFORE_THE_CUT = 0.75


class Prices(Struct, frozen=True, kw_only=True):
    """`input` is for a million tokens, in any currency. The others are multiples of it."""

    input: float = 3
    output: float = 5
    cache_read: float = 0.1
    cache_write: float = 1.25


class Spent(NamedTuple):
    """The tokens of the calls that made the summary."""

    input: int = 0
    cached: int = 0
    output: int = 0


class Cost(Struct, frozen=True):
    total: float
    """Of making the context, and of sending it with each of the following requests."""
    pays_back_after: int | None
    """The requests after which it has cost no more than leaving the context as it was; None for never."""


def cost(
    before: Sequence[Message],
    after: Sequence[Message],
    spent: Spent,
    prices: Prices,
    requests: int,
    meter: Meter,
) -> Cost:
    """The cache is taken to be warm, and to hold up to the first message that changed."""
    size, saved = meter.total(after), meter.total(before) - meter.total(after)
    pairs = takewhile(lambda pair: pair[0].full_text == pair[1].full_text, zip(before, after, strict=False))
    rewritten = size - meter.total(new for _, new in pairs)
    once = rewritten * (prices.cache_write - prices.cache_read)
    once += spent.input + spent.cached * prices.cache_read + spent.output * prices.output
    total = (once + requests * size * prices.cache_read) * prices.input / 1_000_000
    gain = saved * prices.cache_read
    return Cost(round(total, 6), max(math.ceil(once / gain), 1) if gain > 0 else None)


class Outcome(Struct, frozen=True, kw_only=True):
    """One row. A figure is None where it cannot be known; `notes` then says why."""

    name: str
    source: Literal["none", "agent", "strategy"]
    uses_model: bool = False
    tokens: int | None = None
    score: float | None = None
    """The mean of the shares of `names`, `sentences` and `answers` that could be measured."""
    names: Survival | None = None
    sentences: Survival | None = None
    answers: Survival | None = None
    seconds: float | None = None
    cost: Cost | None = None
    notes: tuple[str, ...] = ()


class Comparison(Struct, frozen=True, kw_only=True):
    schema: int = 1
    session: str
    format: str
    compaction: int | None
    """The compaction whose before side was used; None if the session has none, and was cut in two."""
    messages: int
    later_messages: int
    tokens: int
    budget: int
    prices: Prices
    requests: int
    best: str | None
    """The name of the first strategy in `outcomes`; None if none kept anything that was measured."""
    outcomes: tuple[Outcome, ...]
    """No compaction, the agent's own, then the strategies by score; of equals, the cheaper first."""

    @property
    def without_model(self) -> list[str]:
        return [each.name for each in self.outcomes if each.source == "strategy" and not each.uses_model]


def compare(
    session: Session,
    settings: Settings,
    *,
    budget: int | None = None,
    strategies: Sequence[str] = (),
    use_model: bool = False,
    prices: Prices = Prices(),  # noqa: B008
    requests: int = 20,
) -> Comparison:
    """No model is called unless `use_model` is set or `strategies` names one that needs it."""
    number, compaction = _largest_context(session)
    bench = _Bench(compaction, replace(settings, model=ModelSettings()), prices, requests)
    budget = budget or _usual_budget(compaction, bench.meter)
    own = settings.compact.strategy
    usual = _WITHOUT_MODEL if own.startswith("summary") or own.endswith("-local") else (*_WITHOUT_MODEL, own)
    names, model = list(dict.fromkeys(strategies or usual)), None
    if (use_model or "summary" in names) and not (model := chat_model(settings.model)):
        raise InputError("no model is named; set COMPACTDIFF_MODEL, or name under [model]")
    for name in names:  # A misspelt name should not wait for the others' turns.
        choose_strategy(name, settings)

    bench.warm_up()
    outcomes = [bench.measured(Outcome(name="no compaction", source="none"), compaction.before, Spent())]
    outcomes += [bench.agents(session.format)] if number else []
    tried = [bench.tried(name, budget, None) for name in names if name != "summary"]
    if model:
        bench.settings = settings
        tried += [bench.tried(name, budget, model) for name in _WITH_MODEL if use_model or name == "summary"]
    tried.sort(key=lambda outcome: (-(outcome.score or 0), outcome.cost.total if outcome.cost else math.inf))
    return Comparison(
        session=session.id,
        format=session.format,
        compaction=number,
        messages=len(compaction.before),
        later_messages=len(compaction.following),
        tokens=bench.meter.total(compaction.before),
        budget=budget,
        prices=prices,
        requests=requests,
        best=tried[0].name if tried[0].score else None,
        outcomes=(*outcomes, *tried),
    )


def _largest_context(session: Session) -> tuple[int | None, Compaction]:
    """Where nothing was compacted, the end of the session is held back to show what was needed."""
    numbered = list(enumerate((c for c in session.compactions if c.kind != "prune"), 1))
    if readable := [(number, compaction) for number, compaction in numbered if compaction.before]:
        return max(readable, key=lambda pair: sum(len(message.full_text) for message in pair[1].before))
    messages = with_voices(session.messages)
    if not messages:
        raise InputError(f"session {session.id} has no messages; give a log or a list of messages")
    pairs = enumerate(pairwise(message.role for message in messages), 1)
    replies = [index for index, (earlier, role) in pairs if role == "assistant" and earlier != role]
    cut = replies[int(len(replies) * _SHARE_BEFORE_THE_CUT)] if replies else len(messages)
    return None, Compaction(before=messages[:cut], after=(), following=messages[cut:])


def _usual_budget(compaction: Compaction, meter: Meter) -> int:
    """The size that the agent reached, so that the rows compare like with like; or else a tenth."""
    before, after = meter.total(compaction.before), meter.total(compaction.after)
    is_known = not compaction.hidden_summary and _SMALLEST_BUDGET <= after < before
    return after if is_known else max(before // _RATIO, min(_SMALLEST_BUDGET, before // 2), 1)


@dataclass
class _Bench:
    compaction: Compaction
    settings: Settings
    prices: Prices
    requests: int
    meter: Meter = field(default_factory=Meter)

    def __post_init__(self) -> None:
        self._hindsight = Hindsight(self.compaction.before, self.compaction.following)

    def warm_up(self) -> None:
        """Or the first strategy would be timed for loading what all of them use."""
        turns = [Message("user", "Never push to main. " * 30), Message("assistant", "Done.")]
        with suppress(BudgetError):
            compact([*turns, Message("user", "Go on.")], 100, strategy="default", config=self.settings)

    def tried(self, name: str, budget: int, model: ChatModel | None) -> Outcome:
        calls: list[tuple[str, str]] = []

        def recorded(prompt: str) -> str:
            calls.append((prompt, reply := model(prompt) if model else ""))
            return reply

        outcome = Outcome(name=name, source="strategy", uses_model=model is not None)
        strategy, summarizer = choose_strategy(name, self.settings), model and recorded
        before, started = self.compaction.before, time.perf_counter()
        try:
            result = compact(before, budget, summarizer=summarizer, strategy=strategy, config=self.settings)
        except BudgetError as error:
            return replace(outcome, notes=(str(error),))
        outcome = replace(outcome, seconds=round(time.perf_counter() - started, 3), notes=result.warnings)
        sent, written = (sum(count_text(call[side]) for call in calls) for side in (0, 1))
        return self.measured(outcome, result.messages, Spent(input=sent, output=written))

    def agents(self, agent: str) -> Outcome:
        """An agent's summariser is taken to read the whole context from the cache."""
        before, after = self.compaction.before, self.compaction.after
        written = self.meter.total(message for message in after if message.voice == "summary")
        outcome = Outcome(name=agent, source="agent", uses_model=self.compaction.kind == "summary")
        if hidden := self.compaction.hidden_summary:
            why = "is encrypted" if hidden == "encrypted" else "is not in the log"
            return replace(outcome, notes=(f"Its summary {why}, so it cannot be scored.",))
        spent = Spent(cached=self.meter.total(before), output=written) if outcome.uses_model else Spent()
        return self.measured(outcome, after, spent)

    def measured(self, outcome: Outcome, after: Sequence[Message], spent: Spent) -> Outcome:
        hindsight = self._hindsight
        names, said, answers = hindsight.names(after), hindsight.sentences(after), hindsight.answers(after)
        shares = [share for kept in (names, said, answers) if (share := kept.share) is not None]
        return replace(
            outcome,
            tokens=self.meter.total(after),
            score=round(fmean(shares), 4) if shares else None,
            names=names,
            sentences=said,
            answers=answers,
            cost=cost(self.compaction.before, after, spent, self.prices, self.requests, self.meter),
        )


def at_other_budgets(comparison: Comparison, session: Session, settings: Settings) -> list[Comparison]:
    """For each strategy's survival curve. Only those that call no model are run again."""
    names = comparison.without_model
    budgets = {int(comparison.budget * factor) for factor in _OTHER_BUDGETS} - {0}
    return [compare(session, settings, budget=budget, strategies=names) for budget in budgets if names]
