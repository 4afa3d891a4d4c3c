"""What `Watcher`, `CompactionMiddleware` and `PutBackMiddleware` take and report in every framework."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.engine.loop.compactor import Compactor
from compactdiff.integrations.keys import Keyed
from compactdiff.integrations.protecting import CompactorOptions, Compactors, Restorer, RestorerOptions
from compactdiff.integrations.protecting.compactors import Summarizer, model_name
from compactdiff.integrations.protecting.restorer import with_reminder
from compactdiff.integrations.watching import Reading, Watch, WatchOptions


class BaseWatcher(Keyed):
    def __init__(self, *, conversation: str | None = None, **options: Unpack[WatchOptions]) -> None:
        self._given_key = conversation
        self._watch = Watch(**options)

    @property
    def conversations(self) -> list[str]:
        """The conversations and subagents that were seen to compact."""
        return self._watch.conversations

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default of the named one, or the one that compacted last."""
        return self._watch.report(conversation or self._conversation)


class BaseCompactionMiddleware(Keyed):
    def __init__(
        self,
        window: int | None = None,
        *,
        summarizer: Any = None,
        conversation: str | None = None,
        **options: Unpack[CompactorOptions],
    ) -> None:
        self._compactors = Compactors(window, **options)
        self._summarizer = summarizer
        self._given_key = conversation

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default of the named one, or the one that ran last."""
        return self._compactors.report(conversation or self._conversation)

    def _compactor(
        self, conversation: str, window: int | None, model: Any, asking: Callable[[Any], Summarizer]
    ) -> Compactor:
        """`window` is the one that the framework knows; `asking` makes a summariser of one of its models."""
        chosen = model if self._summarizer is None else self._summarizer
        summarizer = None if chosen is False else chosen if callable(chosen) else asking(chosen)
        return self._compactors.get(
            conversation, model={"context_window": window, "model": model_name(model)}, summarizer=summarizer
        )


class BasePutBackMiddleware(Keyed):
    def __init__(self, *, conversation: str | None = None, **options: Unpack[RestorerOptions]) -> None:
        self._given_key = conversation
        self._restorer = Restorer(**options)

    def _put_back(
        self, view: Sequence[Message], request: Reading, conversation: str | None, history: Reading
    ) -> list[Message] | None:
        """The view with the reminder, if one is due."""
        reminder = self._restorer.reminder(request, conversation, history=history)
        if not reminder:
            return None
        return with_reminder(view, reminder) if view else [Message("user", reminder)]
