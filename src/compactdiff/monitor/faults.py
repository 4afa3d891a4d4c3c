"""A fault in monitoring, watching or putting back is logged, and never reaches the agent."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from compactdiff.context.masking import mask_secrets
from compactdiff.store.database import StoreError

_log = logging.getLogger("compactdiff")


class Faults:
    """Tells the log of each kind once; if it `recovers`, again after what failed has worked in between.

    In watching a success is no recovery: most calls have nothing to audit.
    """

    def __init__(self, *, recovers: bool = False) -> None:
        self._recovers = recovers
        self._failing: dict[object, str] = {}

    @contextmanager
    def contained(self, what: str, caught: type[BaseException] = Exception) -> Iterator[None]:
        try:
            yield
        except caught as error:
            self.tell(what, error)
        else:
            if self._recovers:
                self._failing.pop(what, None)

    def tell(self, what: str, error: BaseException) -> None:
        topic: object = what if self._recovers else (what, type(error))
        text = f"{what} failed, and the agent goes on: {type(error).__name__}: {error}"
        if isinstance(error, StoreError) and not self._recovers:
            topic, text = StoreError, f"compactdiff goes on without its store: {error}"
        if self._failing.setdefault(topic, text) is text:  # Of two threads, one finds its own.
            _log.warning("%s", mask_secrets(text))
