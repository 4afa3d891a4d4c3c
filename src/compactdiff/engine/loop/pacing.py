"""Decide when a view is compacted and to what size, and learn from what the provider says of it."""

import threading
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import asdict

from compactdiff.config.settings import Settings, TriggerSettings
from compactdiff.context.errors import InputError
from compactdiff.engine.job import Job
from compactdiff.engine.loop.gauge import Gauge, Size, is_too_few
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.loop.triggers import is_mostly_spent, target
from compactdiff.models.errors import ClassifiedError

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
        if demand.trigger == "early" and not is_mostly_spent(job.messages, gauge.settings, job.meter):
            return []
        if job.images > job.image_limit and size <= trigger:
            return [size]
        aim = target(job.messages, job.settings, job.meter, min(trigger, size))
        if demand.trigger == "overflow":
            return sorted(
                {min(budget, int(size * _SMALLER)) for budget in (aim, limit)} | {min(window, size - 1)}
            )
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
        aim = target(job.messages, job.settings, job.meter, size)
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
        elif is_too_few(sent, reported):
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
