"""Input filters that wrap your own. Unlike run hooks, a filter also reaches an agent used as a tool."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Unpack

from agents import Agent, Session
from agents.run import CallModelData, ModelInputData

from compactdiff.audit.alignment import content_key
from compactdiff.formats.fields import as_dict, as_text
from compactdiff.integrations.adapting.bases import BasePutBackMiddleware, BaseWatcher
from compactdiff.integrations.keys import Keyed
from compactdiff.integrations.protecting import RestorerOptions
from compactdiff.integrations.watching import Reading, WatchOptions, read_request
from compactdiff.integrations.watching.strand import REMINDER_OPENING
from compactdiff.monitor.faults import Faults

_Filter = Callable[[CallModelData[Any]], Any]
_EVERY_ITEM = 2**31 - 1
"""No limit would mean the session's own."""


def _name(conversation: str | None, session: Session | None) -> str | None:
    return conversation or (None if session is None else session.session_id)


def _is_reminder(item: Any) -> bool:
    return as_text(as_dict(item).get("content")).startswith(REMINDER_OPENING)


def _only_adds_reminders(request: Reading, history: Reading) -> bool:
    items = request.items
    return len(items) > len(history.items) and [i for i in items if not _is_reminder(i)] == history.items


class _Wrapper(Keyed, ABC):
    def __init__(self, filter: _Filter | None, session: Session | None, faults: Faults) -> None:
        self._filter = filter
        self._session = session
        self._faults = faults
        self._main_agents: set[str] = set()
        self._last: Reading | None = None

    @abstractmethod
    def _step(
        self, view: ModelInputData, conversation: str | None, history: Reading | None
    ) -> ModelInputData:
        """What to send."""

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        conversation, history = self._conversation_of(data.agent), None
        with self._faults.contained("reading the history"):
            history = read_request(data.model_data.input)
            if self._session and conversation == self._conversation:
                history = await self._with_withheld(history, self._session)
        view: Any = self._filter(data) if self._filter else data.model_data
        view = await view if inspect.isawaitable(view) else view
        if isinstance(view, ModelInputData):  # The SDK has its own words for anything else.
            view = await asyncio.to_thread(self._step, view, conversation, history)
        filtered: ModelInputData = view
        return filtered

    def _conversation_of(self, agent: Agent[Any]) -> str | None:
        """A handoff goes on with the conversation. An agent that none leads to runs as a tool."""
        if self._conversation is None:
            return None
        if self._main_agents and agent.name not in self._main_agents:
            return f"{self._conversation}/{agent.name}"
        targets = (
            target.name if isinstance(target, Agent) else target.agent_name for target in agent.handoffs
        )
        self._main_agents.update([agent.name, *targets])
        return self._conversation

    async def _with_withheld(self, history: Reading, session: Session) -> Reading:
        """Add what a session's limit hides from the very first call, or all that an emptied session held."""
        earlier, self._last = self._last, history
        if earlier is None:
            earlier = read_request(await session.get_items(_EVERY_ITEM))
        elif len(history.items) > 1 or history.messages[0].voice == "summary":
            return history
        known = set(map(content_key, earlier.messages))
        new = [message for message in history.messages if content_key(message) not in known]
        whole = [*earlier.messages, *new]
        return Reading.of([*history.system, *whole]) if len(whole) > len(history.messages) else history


class Watcher(BaseWatcher, _Wrapper):
    """Audits what the model is not sent: `RunConfig(call_model_input_filter=Watcher(your_filter))`.

    Args:
        filter: Your own `call_model_input_filter`, if you have one.
        session: The run's session. It names the conversation, and shows what its limit hides from the start.
        conversation: The name in the store. With neither, conversations are told apart by content.
        options: `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store` and `config`.
    """

    def __init__(
        self,
        filter: _Filter | None = None,
        *,
        session: Session | None = None,
        conversation: str | None = None,
        **options: Unpack[WatchOptions],
    ) -> None:
        BaseWatcher.__init__(self, conversation=_name(conversation, session), **options)
        _Wrapper.__init__(self, filter, session, self._watch.faults)

    def _step(
        self, view: ModelInputData, conversation: str | None, history: Reading | None
    ) -> ModelInputData:
        request = None
        with self._faults.contained("watching"):
            request = read_request(view.input, view.instructions)
            if history and _only_adds_reminders(request, history):
                history = request  # A session that was rewritten shows only against the last request.
        if request:
            self._watch.sent(request, conversation, history=history)
        return view


class PutBackMiddleware(BasePutBackMiddleware, _Wrapper):
    """Leaves your filter and session in place, and adds one message with the user's words that they lost.

    It takes `filter`, `session` and `conversation` as `Watcher` does, and also `budget`, `keep`, `store`
    and `config`.
    """

    def __init__(
        self,
        filter: _Filter | None = None,
        *,
        session: Session | None = None,
        conversation: str | None = None,
        **options: Unpack[RestorerOptions],
    ) -> None:
        BasePutBackMiddleware.__init__(self, conversation=_name(conversation, session), **options)
        _Wrapper.__init__(self, filter, session, self._restorer.faults)

    def _step(
        self, view: ModelInputData, conversation: str | None, history: Reading | None
    ) -> ModelInputData:
        body = {"input": view.input, "instructions": view.instructions}
        return ModelInputData(
            self._restorer.restore(body, conversation, history=history)["input"], view.instructions
        )
