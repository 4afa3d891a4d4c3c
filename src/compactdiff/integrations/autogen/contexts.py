"""Model contexts that wrap another, and see both all that it was given and what it gives the model."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Unpack

from autogen_core import ComponentModel
from autogen_core.model_context import ChatCompletionContext, ChatCompletionContextState
from autogen_core.models import LLMMessage

from compactdiff.context.errors import InputError
from compactdiff.integrations.adapting.bases import BasePutBackMiddleware, BaseWatcher
from compactdiff.integrations.autogen.messages import AUTOGEN
from compactdiff.integrations.protecting import RestorerOptions
from compactdiff.integrations.watching import Reading, WatchOptions, new_name

_STATE_KEY = "compactdiff_conversation_v1"


class _Wrapper(ChatCompletionContext):
    def __init__(self, context: ChatCompletionContext, conversation: str | None) -> None:
        if not isinstance(context, ChatCompletionContext):
            raise InputError(
                f"{type(context).__name__} is not a model context; wrap the agent's model_context"
            )
        ChatCompletionContext.__init__(self)
        self._context = context
        self._given_name = conversation
        self._name = conversation or new_name()
        self._history: list[LLMMessage] | None = None

    @abstractmethod
    def _step(self, view: list[LLMMessage], history: list[LLMMessage]) -> list[LLMMessage]:
        """What to send."""

    async def get_messages(self) -> list[LLMMessage]:
        history = list(await self._whole_history())
        return await asyncio.to_thread(self._step, await self._context.get_messages(), history)

    async def add_message(self, message: LLMMessage) -> None:
        (await self._whole_history()).append(message)
        await self._context.add_message(message)

    async def clear(self) -> None:
        self._name, self._history = self._given_name or new_name(), None
        await self._context.clear()

    async def save_state(self) -> Mapping[str, Any]:
        return {**await self._context.save_state(), _STATE_KEY: self._name}

    async def load_state(self, state: Mapping[str, Any]) -> None:
        self._name, self._history = self._given_name or state.get(_STATE_KEY) or new_name(), None
        await self._context.load_state(state)

    def dump_component(self) -> ComponentModel:
        return self._context.dump_component()

    async def _whole_history(self) -> list[LLMMessage]:
        """Read once and then followed, since `save_state` encodes every message and image."""
        if self._history is None:
            try:
                self._history = ChatCompletionContextState.model_validate(
                    await self._context.save_state()
                ).messages
            except (ValueError, NotImplementedError):  # A context with a state of its own kind.
                self._history = []
        return self._history


class Watcher(BaseWatcher, _Wrapper):
    """Audits what a model context leaves out: `model_context=Watcher(BufferedChatCompletionContext(6))`.

    It takes `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store` and `config`.
    """

    def __init__(
        self,
        context: ChatCompletionContext,
        *,
        conversation: str | None = None,
        **options: Unpack[WatchOptions],
    ) -> None:
        _Wrapper.__init__(self, context, conversation)
        BaseWatcher.__init__(self, conversation=conversation, **options)

    def _step(self, view: list[LLMMessage], history: list[LLMMessage]) -> list[LLMMessage]:
        readings = None
        with self._watch.faults.contained("watching"):
            request = _reading(view)
            readings = request, request if view == history else _reading(history)
        if readings:
            self._watch.sent(readings[0], self._conversation or self._name, history=readings[1])
        return view


class PutBackMiddleware(BasePutBackMiddleware, _Wrapper):
    """Leaves a model context in place, and adds one message with the user's words that it lost.

    It takes `budget`, `keep`, `store` and `config`.
    """

    def __init__(
        self,
        context: ChatCompletionContext,
        *,
        conversation: str | None = None,
        **options: Unpack[RestorerOptions],
    ) -> None:
        _Wrapper.__init__(self, context, conversation)
        BasePutBackMiddleware.__init__(self, conversation=conversation, **options)

    def _step(self, view: list[LLMMessage], history: list[LLMMessage]) -> list[LLMMessage]:
        with self._restorer.faults.contained("putting back what was lost"):
            messages = AUTOGEN.read_all(view)
            if restored := self._put_back(
                messages, Reading.of(messages), self._conversation or self._name, _reading(history)
            ):
                return AUTOGEN.write(restored)
        return view


def _reading(messages: list[LLMMessage]) -> Reading:
    return Reading.of(AUTOGEN.skim(messages))
