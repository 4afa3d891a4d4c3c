"""Decide when a view is compacted and to what size, and learn from what the provider says of it."""

import math
import re
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Literal, NamedTuple, Self

import msgspec
from msgspec.structs import asdict

from compactdiff.config.settings import Settings, TriggerSettings
from compactdiff.context.errors import BudgetError, InputError
from compactdiff.context.message import Message
from compactdiff.context.text import HAN
from compactdiff.engine.job import Job, Meter
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.loop.views import Size, View
from compactdiff.engine.plan import head_size, pinned_indices, protected_passages
from compactdiff.facts.content_types import content_type
from compactdiff.formats.fields import prompt_tokens
from compactdiff.models.errors import ClassifiedError, classify_error
from compactdiff.text.ranking import distinctness
from compactdiff.text.terms import character_pairs

# How full the window is: our estimate, corrected by what the provider reports.

_RESERVE = 20_000
_RESERVE_SHARE = 0.125
_STEEPEST = 2.0
_CUT_BELOW = 0.65
"""No tokenizer in use needs so few tokens for each of ours."""
_TOO_SMALL_TO_TELL = 200
_SMALLEST_WINDOW = 512
_ONLY_THE_UNCACHED = 0.4


def _is_too_few(sent: Size, reported: int) -> bool:
    text = sent.tokens - sent.attached_tokens
    return text > _TOO_SMALL_TO_TELL and reported < _CUT_BELOW * text


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """Limits are in the provider's tokens; `estimate` and `reported` convert."""

    settings: TriggerSettings
    window: int
    reply_room: int = 0
    """What an error showed the caller to set aside for the reply."""
    anchor: tuple[int, int] = (1, 1)
    """Our estimate and the provider's count of one request."""
    largest_taken: int = 0
    undercounts: bool = False
    """Some servers report only what they had not cached, or a mere guess."""

    @property
    def limit(self) -> int:
        """The largest prompt that leaves the reserve free."""
        reserve = self.settings.reserve
        if reserve is None or reserve >= self.window:
            reserve = min(_RESERVE, int(self.window * _RESERVE_SHARE))
        return self.window - max(reserve, self.reply_room)

    @property
    def trigger(self) -> int:
        return min(self.settings.tokens or int(self.window * self.settings.share), self.limit)

    def reported(self, estimate: int) -> int:
        """What the provider would count. What it adds unseen, such as tools, does not grow with the talk."""
        ours, theirs = self.anchor
        if estimate <= ours:
            return estimate * theirs // ours
        return theirs + int((estimate - ours) * self._slope)

    def estimate(self, reported: int) -> int:
        ours, theirs = self.anchor
        if reported <= theirs:
            return reported * ours // theirs
        return ours + int((reported - theirs) / self._slope)

    @property
    def _slope(self) -> float:
        return min(max(self.anchor[1] / self.anchor[0], 1), _STEEPEST)

    def was_cut(self, sent: Size, reported: int) -> bool:
        """Whether the server took in less than it was sent, as opposed to counting in a way of its own."""
        could_be_a_window = reported >= max(_SMALLEST_WINDOW, _ONLY_THE_UNCACHED * self.largest_taken)
        return _is_too_few(sent, reported) and could_be_a_window and not self.undercounts

    def after_usage(self, sent: Size, reported: int) -> "Gauge":
        if self.was_cut(sent, reported):
            return replace(self, window=min(self.window, max(reported, self.largest_taken)))
        if _is_too_few(sent, reported):
            return replace(self, undercounts=True)
        if reported < _CUT_BELOW * (sent.tokens - sent.attached_tokens) or not sent.tokens:
            return self
        return replace(self, anchor=(sent.tokens, reported), largest_taken=max(self.largest_taken, reported))

    def after_overflow(self, sent: Size, error: ClassifiedError) -> "Gauge":
        size = self.reported(sent.tokens)
        if not error.limit:
            return replace(self, window=min(self.window, max(size, 1)))
        gauge = replace(self, window=min(self.window, error.limit))
        if error.kind == "input_plus_output":
            reply_room = (error.requested or 0) - size
            return replace(gauge, reply_room=reply_room) if 0 < reply_room < gauge.window else gauge
        return replace(gauge, anchor=(max(sent.tokens, 1), error.requested or max(size, error.limit)))


# When to compact, and with which budgets.

_WORTH_THE_CACHE = 0.85
"""While a view fits, it is compacted only if that brings it below this share of its size."""
_EARLY_FROM = 0.5
_EARLY_STRIDE = 0.1
_SMALLER = 0.75


class Demand(NamedTuple):
    """A reason to compact."""

    trigger: Literal["auto", "early", "manual", "overflow"]
    focus: str | None = None
    retries: int = 0
    max_images: int | None = None


class Pacer:
    """It has a lock of its own, so that reporting usage never waits for a compaction."""

    def __init__(self, window: int, settings: Settings, journal: Journal, **overrides: float | None) -> None:
        if isinstance(window, bool) or not isinstance(window, int) or window < 1:
            raise InputError(f"the window is {window!r}; give the model's context size in tokens")
        self.gauge = Gauge(settings=_overridden(settings.trigger, overrides), window=window)
        self._max_images = settings.compact.max_images
        self._journal = journal
        self._lock = threading.Lock()
        self._sent: Size | None = None
        self._outdated: tuple[int, ...] = ()
        self._looked_at = Size(0)
        self._looked_ahead = 0

    def demand(self, size: Size, *, has_news: bool) -> Demand | None:
        """After a look that led to nothing, the next waits until the view has grown."""
        gauge, looked_at = self.gauge, self._looked_at
        tokens = gauge.reported(size.tokens)
        has_grown = not 0 <= tokens - gauge.reported(looked_at.tokens) < _EARLY_STRIDE * gauge.trigger
        if tokens > gauge.limit:
            return Demand("auto")
        if not has_news:
            return None
        if tokens > gauge.trigger and (has_grown or gauge.reported(looked_at.tokens) <= gauge.trigger):
            return Demand("auto")
        if size.images > max(self._max_images, looked_at.images):
            return Demand("auto")
        if gauge.settings.early and has_grown and tokens > _EARLY_FROM * gauge.trigger:
            return Demand("early")
        return None

    def budgets(self, job: Job, demand: Demand) -> list[int]:
        """The budgets to try, smallest first; none if compacting would gain too little."""
        gauge, size = self.gauge, job.meter.total(job.messages)
        self._looked_at = Size(job.budget, images=job.images)
        trigger, limit, window = (
            gauge.estimate(tokens) - job.tool_tokens
            for tokens in (gauge.trigger, gauge.limit, gauge.window - gauge.reply_room)
        )
        if demand.trigger == "early" and not _is_mostly_spent(job.messages, gauge.settings, job.meter):
            return []
        if job.images > job.image_limit and size <= trigger:
            return [size]
        aim = _target(job, min(trigger, size))
        if demand.trigger == "overflow":
            smaller = int(size * _SMALLER)
            return sorted({min(aim, smaller), min(limit, smaller), min(window, size - 1)})
        if size <= limit:
            return [aim] if aim < _WORTH_THE_CACHE * size else []
        return sorted({budget for budget in (min(aim, limit), limit, window) if budget < size})

    def is_nearly_due(self, size: Size) -> bool:
        """True once for each stride by which the view grows towards the trigger."""
        gauge = self.gauge
        tokens = gauge.reported(size.tokens)
        is_near = gauge.settings.ahead * gauge.trigger < tokens <= gauge.trigger
        if not is_near or 0 <= tokens - self._looked_ahead < _EARLY_STRIDE * gauge.trigger:
            return False
        self._looked_ahead = tokens
        return True

    def budget_ahead(self, job: Job) -> int | None:
        size = job.meter.total(job.messages)
        aim = _target(job, size)
        return aim if aim < _WORTH_THE_CACHE * size else None

    def budget_for_draft(self, job: Job, size: int, aim: int) -> int | None:
        """With what came after it, a draft must still free a third of what a new compaction would."""
        trigger = self.gauge.estimate(self.gauge.trigger) - job.tool_tokens
        return trigger if size <= min(trigger, (aim + 2 * trigger) / 3) else None

    def put_off(self, job: Job, demand: Demand, failure: Exception) -> None:
        """Raise the failure, unless the view can be sent as it is."""
        gauge = self.gauge
        if demand.trigger in ("manual", "overflow") or gauge.reported(job.budget) > gauge.window:
            raise failure
        text = f"the history is sent uncompacted while it fits the window: {failure}"
        self._journal.warn_once(type(failure).__name__, text)

    def compacted(self, before: Size, after: Size) -> None:
        with self._lock:
            self._outdated = (before.tokens, (self._sent or before).tokens)
            self._sent, self._looked_at, self._looked_ahead = None, after, 0

    def sending(self, size: Size, *, is_comparable: bool) -> None:
        """Usage says nothing about our estimate where the server adds to the request or takes from it."""
        with self._lock:
            if self._sent not in (None, size):
                self._outdated = ()
            self._sent = size if is_comparable else None

    def record(self, reported: int | None) -> bool:
        """Take in the usage of the last view, and tell whether the server cut that view."""
        with self._lock:
            sent, gauge = self._sent, self.gauge
            if not (reported and sent) or self._is_stale(reported, sent):
                return False
            self.gauge = gauge.after_usage(sent, reported)
        if was_cut := gauge.was_cut(sent, reported):
            self._journal.warn_once(
                f"cut to {self.gauge.window}",
                f"the server read only {reported:,} of about {sent.tokens:,} tokens, so its window is now "
                f"taken to be {self.gauge.window:,}; give the real one, or raise the server's",
            )
        elif _is_too_few(sent, reported):
            self._journal.warn_once(
                "undercount",
                f"the server reported {reported:,} tokens for about {sent.tokens:,}, so such usage is "
                "ignored; if it cuts long prompts, give its real window",
            )
        return was_cut

    def overflowed(self, sent: Size, error: ClassifiedError) -> None:
        with self._lock:
            self.gauge = self.gauge.after_overflow(sent, error)

    def _is_stale(self, reported: int, sent: Size) -> bool:
        """Whether it better fits a view from before the last compaction."""
        if not self._outdated:
            return False
        miss = abs(reported - self.gauge.reported(sent.tokens))
        is_larger = reported > self.gauge.reported(sent.tokens)
        return is_larger and any(abs(reported - self.gauge.reported(old)) < miss for old in self._outdated)


def _overridden(settings: TriggerSettings, overrides: dict[str, float | None]) -> TriggerSettings:
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return msgspec.convert(asdict(settings) | given, TriggerSettings)
    except msgspec.ValidationError as error:
        raise InputError(
            f"the trigger cannot be used ({error}); give a share up to 1, or a whole number of tokens"
        ) from None


# How far to shrink a view, and whether to do so before it is full.

_SHARE_KEPT = 0.4
"""Of the room that compaction can free. Each compaction costs the prompt cache, so they should be rare."""
_LEAST_FOR_THE_PAST = 0.15
_SPENT_SHARE = 0.5


def _target(job: Job, trigger: int) -> int:
    """A size well below the trigger, unless what should stay word for word is nearly as large as that."""
    messages, meter, staying = job.messages, job.meter, pinned_indices(job.messages)
    protected = [p for p in protected_passages(messages, job.settings) if p.message not in staying]
    pinned = meter.total(messages[index] for index in staying) + sum(meter.text(p.text) for p in protected)
    return pinned + int(max(_SHARE_KEPT * (trigger - pinned), _LEAST_FOR_THE_PAST * trigger))


def _is_mostly_spent(messages: Sequence[Message], settings: TriggerSettings, meter: Meter) -> bool:
    """Whether most of the conversation's tokens say little, or have not been spoken of for long."""
    body = [message for message in messages[head_size(messages) :] if message.voice != "summary"]
    spent: set[Message] = set()
    if "density" in settings.early:
        for message, value in zip(body, density(body), strict=True):
            if value < settings.density_by_type.get(content_type(message), settings.density):
                spent.add(message)
    if "idle" in settings.early:
        idle = zip(body, idle_turns(body), strict=True)
        spent.update(message for message, turns in idle if turns >= settings.idle_turns)
    return meter.total(spent) > _SPENT_SHARE * meter.total(body)


# The attempts of one model call: which failures a smaller view can mend, and when to give up.


class Attempts:
    """A context manager round the attempts. `demand` is what the next one needs."""

    def __init__(self, pacer: Pacer, *, is_enabled: bool) -> None:
        self.demand: Demand | None = None
        self._pacer = pacer
        self._gauge = pacer.gauge
        self._allowed = pacer.gauge.settings.retries if is_enabled else 0
        self._retries = 0
        self._sent = Size(0)
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        """A window guessed from errors is kept only if it led to an answer."""
        if error and self._error:
            self._pacer.gauge = self._gauge
            if isinstance(error, BudgetError):
                error.__cause__ = self._error

    def sending(self, view: View) -> Any:
        if self._error and view.size.tokens >= self._sent.tokens:
            raise self._error
        self._sent = view.size
        return view.value

    def mends(self, error: Exception) -> bool:
        """Whether to try again after this error."""
        if self._retries == self._allowed:
            return False
        found = classify_error(error)
        if found.overflow:
            self._pacer.overflowed(self._sent, found)
            self._retry(error)
        elif found.kind in ("media", "bytes") and self._sent.images:
            self._retry(error, max_images=self._sent.images // 2)
        return self._error is error

    def accepts(self, reply: object) -> bool:
        """A reply to a prompt that the server cut is asked for again."""
        if not self._pacer.record(prompt_tokens(reply)) or self._retries == self._allowed:
            return True
        self._retry(None)
        return False

    def _retry(self, error: Exception | None, max_images: int | None = None) -> None:
        self._retries += 1
        self._error = error
        self.demand = Demand("overflow", retries=self._retries, max_images=max_images)


# Two signs that a message can go early: it says little, or nobody speaks of it any more.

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
    rare = (term for term, rarity in distinctness(counts).items() if rarity >= _DISTINCTIVE)
    distinctive = {term for term in rare if len(term) > _SHORT_WORD or not term.isascii()}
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
