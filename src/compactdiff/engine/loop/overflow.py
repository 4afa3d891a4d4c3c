"""The attempts of one model call: which failures a smaller view can mend, and when to give up."""

from typing import Any, Self

from compactdiff.context.errors import BudgetError
from compactdiff.engine.loop.pacing import Demand, Pacer, Size
from compactdiff.engine.loop.views import View
from compactdiff.formats.fields import prompt_tokens
from compactdiff.models.errors import classify_error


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
