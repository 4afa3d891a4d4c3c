"""Capabilities that see a step's history before any hook has changed it, and the request after all have."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from copy import copy
from typing import Any, Self

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from compactdiff.context.message import Message
from compactdiff.integrations.adapting.bases import BasePutBackMiddleware, BaseWatcher
from compactdiff.integrations.keys import Keyed
from compactdiff.integrations.pydantic_ai.messages import PYDANTIC_AI, instructions_of, is_server_summary
from compactdiff.integrations.watching import Reading


class _Step(Keyed, AbstractCapability[Any]):
    _history: Sequence[ModelMessage] = ()

    @abstractmethod
    def to_send(
        self, messages: list[ModelMessage], model: Model, parameters: ModelRequestParameters
    ) -> list[ModelMessage]: ...

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy(self)
        own._given_key = self._conversation or ctx.conversation_id
        return own

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        self._history = list(request_context.messages)
        response: ModelResponse = await handler(request_context)
        return response

    def get_wrapper_model(self, model: Model) -> Model:
        return _SteppedModel(model, self)

    def _readings(
        self,
        messages: list[ModelMessage],
        view: list[Message],
        model: Model,
        parameters: ModelRequestParameters,
    ) -> tuple[Reading, Reading]:
        """The request, and the history as it would have been sent. `view` is `messages` as read."""
        text = instructions_of(parameters)
        instructions = [Message("system", text)] if text else []
        is_summarised = any(map(is_server_summary, view))
        request = Reading.of([*instructions, *(_from_server_summary(view) if is_summarised else view)])
        if messages != self._history:
            history = PYDANTIC_AI.skim(model.prepare_messages(list(self._history), parameters))
        elif is_summarised:
            history = view
        else:
            return request, request
        return request, Reading.of([message for message in history if not is_server_summary(message)])


class _SteppedModel(WrapperModel):
    def __init__(self, wrapped: Model, step: _Step) -> None:
        super().__init__(wrapped)
        self._step = step

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        view = await asyncio.to_thread(self._step.to_send, messages, self.wrapped, model_request_parameters)
        return await self.wrapped.request(view, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        view = await asyncio.to_thread(self._step.to_send, messages, self.wrapped, model_request_parameters)
        async with self.wrapped.request_stream(
            view, model_settings, model_request_parameters, run_context
        ) as stream:
            yield stream


class Watcher(BaseWatcher, _Step):
    """Audits every compaction between an agent's history and what its model is sent.

    It takes `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store`, `config`, and `conversation` in
    place of each run's `conversation_id`.
    """

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def to_send(
        self, messages: list[ModelMessage], model: Model, parameters: ModelRequestParameters
    ) -> list[ModelMessage]:
        readings = None
        with self._watch.faults.contained("watching"):
            readings = self._readings(messages, PYDANTIC_AI.skim(messages), model, parameters)
        if readings:
            request, history = readings
            self._watch.sent(request, self._conversation, history=history, model=model.model_name)
        return messages


class PutBackMiddleware(BasePutBackMiddleware, _Step):
    """Leaves the agent's own compaction in place, and adds one message with the user's words that it lost.

    It takes `budget`, `keep`, `store`, `config` and `conversation`.
    """

    def to_send(
        self, messages: list[ModelMessage], model: Model, parameters: ModelRequestParameters
    ) -> list[ModelMessage]:
        with self._restorer.faults.contained("putting back what was lost"):
            view = PYDANTIC_AI.read_all(messages)
            request, history = self._readings(messages, view, model, parameters)
            if restored := self._put_back(view, request, self._conversation, history):
                return PYDANTIC_AI.write(restored)
        return messages


def _from_server_summary(messages: list[Message]) -> list[Message]:
    """A model leaves out the conversation ahead of its provider's last summary."""
    start = max(index for index, message in enumerate(messages) if is_server_summary(message))
    return [*(message for message in messages[:start] if message.role == "system"), *messages[start:]]
