"""Pydantic AI: capabilities that watch its compaction, replace it, or put back what it lost."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple, Self

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    BaseToolReturnPart,
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
    is_multi_modal_content,
)
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from compactdiff.context.message import Attachment, Message, Role, ToolCall
from compactdiff.engine.loop.compactor import Compactor, Summarizer
from compactdiff.formats.providers.base import Meaning, Piece, is_unchanged, media_kind
from compactdiff.integrations.adapting import (
    BaseCompactionMiddleware,
    BasePutBackMiddleware,
    BaseWatcher,
    Layer,
    ObjectProvider,
    Seen,
)
from compactdiff.integrations.watching import Reading, new_name

__all__ = ["CompactionMiddleware", "PutBackMiddleware", "Watcher"]

_SERVER_SETTINGS = (
    "anthropic_context_management",
    "openai_context_management",
    "openai_conversation_id",
    "openai_previous_response_id",
)
_FILE_KINDS = {"image-url": "image", "audio-url": "audio"}
_Messages = list[ModelMessage]


class _Call(NamedTuple):
    model: Model
    settings: ModelSettings | None
    parameters: ModelRequestParameters


class _Capability(Layer, AbstractCapability[Any]):
    """It wraps the model, which is sent the request after all hooks have changed it."""

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy(self)
        own._given_key = self._conversation or ctx.conversation_id
        return own

    def get_wrapper_model(self, model: Model) -> Model:
        return _Model(model, self)

    def _streamed(self, call: _Call, stream: StreamedResponse) -> None:
        """Called at the end of a stream."""


class _Model(WrapperModel):
    def __init__(self, wrapped: Model, capability: _Capability) -> None:
        super().__init__(wrapped)
        self._capability = capability

    async def request(
        self,
        messages: _Messages,
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> Any:
        call = _Call(self.wrapped, model_settings, model_request_parameters)

        def send(view: _Messages) -> Awaitable[ModelResponse]:
            return self.wrapped.request(view, call.settings, call.parameters)

        return await self._capability._around(call, True, send, messages)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: _Messages,
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        call = _Call(self.wrapped, model_settings, model_request_parameters)
        async with AsyncExitStack() as opened:

            async def send(view: _Messages) -> list[StreamedResponse]:
                """In a list, so that the usage of a stream that has only begun is not taken for the whole."""
                stream = self.wrapped.request_stream(view, call.settings, call.parameters, run_context)
                return [await opened.enter_async_context(stream)]

            [stream] = await self._capability._around(call, True, send, messages)
            yield stream
            self._capability._streamed(call, stream)


class _Step(_Capability):
    """It also sees each step's history, before any hook has changed it."""

    _history: Sequence[ModelMessage] = ()

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        self._history = list(request_context.messages)
        response: ModelResponse = await handler(request_context)
        return response

    def to_send(self, messages: _Messages, model: Model, parameters: ModelRequestParameters) -> Any:
        return self._to_send(_Call(model, None, parameters), messages)

    def _read(self, call: _Call, messages: _Messages) -> Seen:
        view, text = PYDANTIC_AI.skim(messages), _instructions(call.parameters)
        start = max((index for index, m in enumerate(view) if _is_server_summary(m)), default=None)
        # A model leaves out the conversation ahead of its provider's last summary.
        sent = [*(m for m in view[:start] if m.role == "system"), *view[start:]] if start else view
        request = history = Reading.of([Message("system", text), *sent] if text else sent)
        if is_changed := messages != self._history:  # The history is read as it would have been sent.
            view = PYDANTIC_AI.skim(call.model.prepare_messages(list(self._history), call.parameters))
        if is_changed or start is not None:
            history = Reading.of([message for message in view if not _is_server_summary(message)])
        return Seen(request, history, self._conversation, call.model.model_name)


class Watcher(BaseWatcher, _Step):
    """Audits every compaction between an agent's history and what its model is sent.

    It takes `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store`, `config`, and `conversation` in
    place of each run's `conversation_id`.
    """

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")


class PutBackMiddleware(BasePutBackMiddleware, _Step):
    """Leaves the agent's own compaction in place, and adds one message with the user's words that it lost.

    It takes `budget`, `keep`, `store`, `config` and `conversation`.
    """

    def _with_reminder(self, view: Any, reminder: str) -> Any:
        return PYDANTIC_AI.with_reminder(view, reminder)


class CompactionMiddleware(BaseCompactionMiddleware, _Capability):
    """Keeps each request within the window, gives the agent a `recall` tool, and retries on overflow.

    Args:
        window: In tokens; by default from the model's profile.
        summarizer: A model, its name or a `(prompt) -> str`; by default the agent's own. False uses none.
        conversation: The name in the store; by default each run's `conversation_id`.
        options: Those of `compactdiff.Compactor`, such as `keep`, `strategy` and `trigger_tokens`.
    """

    _run_model: Any = None

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = await super().for_run(ctx)
        own._given_key, own._run_model = own._given_key or new_name(), ctx.model
        return own

    def get_toolset(self) -> FunctionToolset[Any]:
        recall = self._compactors.recall(self._conversation or new_name())

        async def answer(**arguments: Any) -> str:
            return await asyncio.to_thread(recall, **arguments)

        tool = Tool.from_schema(answer, recall.name, recall.description, recall.parameters)
        return FunctionToolset([tool], id="compactdiff")

    def get_wrapper_model(self, model: Model) -> Model:
        """Not `compact_history`, which would replace the history."""
        # A durable engine sends requests without the run's capabilities, and so without a name.
        return _Model(model, self) if self._conversation else model

    def _around(
        self, call: _Call, is_async: bool, send: Callable[[_Messages], Any], messages: _Messages
    ) -> Any:
        history = PYDANTIC_AI.read_all(messages)
        chosen = {**(call.model.settings or {}), **(call.settings or {})}
        is_asked = any(map(chosen.get, _SERVER_SETTINGS)) or chosen.get("openai_truncation") == "auto"
        if is_asked or any(map(_is_server_summary, history)):
            return send(messages)
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
            for tool in (*call.parameters.function_tools, *call.parameters.output_tools)
        ]
        return self._compactor(call.model).acall(
            lambda view: send(messages if view == history else PYDANTIC_AI.write(view)),
            history,
            tools=tools,
            system=_instructions(call.parameters),
        )

    def _streamed(self, call: _Call, stream: StreamedResponse) -> None:
        self._compactor(call.model).record_usage(stream.get().usage.input_tokens)

    def _compactor(self, model: Model) -> Compactor:
        """The run's own model summarises: the wrapped one would show that call to a Watcher as a step."""
        name = self._conversation or new_name()
        return self._compactors.get(name, self._run_model or model, _asking, model.context_window)


def _asking(model: Model | str) -> Summarizer:
    async def ask(prompt: str) -> str:
        return (await model_request(model, [ModelRequest.user_text_prompt(prompt)])).text or ""

    return ask


class PydanticAI(ObjectProvider):
    """Each part of a request is a message. An Origin's item has the `message`, and the `parts` read of it.

    A message that is unchanged is written back as the object that was read.
    """

    name = "pydantic-ai"

    def read(self, item: ModelMessage) -> list[Message]:
        if isinstance(item, ModelRequest):
            return [self._read_part(item, part) for part in item.parts]
        messages = []
        for is_summary, run in groupby(item.parts, lambda part: isinstance(part, CompactionPart)):
            parts: list[Any] = list(run)
            if is_summary:
                messages += [self._read_summary("assistant", item, part) for part in parts]
            else:
                messages.append(
                    self.compose("assistant", {"message": item, "parts": parts}, self.pieces(parts))
                )
        return messages

    def skim(self, items: Sequence[ModelMessage]) -> list[Message]:
        """As `read_all` but several times as fast, for a watcher: plain parts cannot be written back."""
        messages: list[Message] = []
        for item in items:
            if isinstance(item, ModelRequest):
                for part in item.parts:
                    messages.append(_plain_part(part) or self._read_part(item, part))
            elif response := _plain_response(item):
                messages.append(response)
            else:
                messages += self.read(item)
        return messages

    def write(self, messages: Sequence[Message], read: Sequence[Message] = ()) -> list[ModelMessage]:
        items: list[ModelMessage] = []
        tools = {call.id: call.name for message in messages for call in message.calls}
        for is_response, group in groupby(messages, lambda message: message.role == "assistant"):
            run = list(group)
            parts = [part for message in run for part in self._write_parts(message, tools)]
            holders = [origin.item["message"] for origin in map(self.origin, run) if origin]
            old = holders[-1] if holders else ModelResponse([]) if is_response else ModelRequest([])
            is_same = list(map(id, parts)) == list(map(id, old.parts))
            items.append(old if is_same else replace(old, parts=parts))
        return items

    def meaning(self, block: Any) -> Meaning:
        if isinstance(block, str):
            return block
        if isinstance(block, ToolCallPart):
            return _call(block)
        if isinstance(block, ThinkingPart):  # Claude's is valid only after the history that led to it.
            return Attachment("reasoning", "thinking" if block.provider_name == "anthropic" else "reasoning")
        if is_multi_modal_content(block):
            return Attachment(
                media_kind(block.media_type if block.kind == "binary" else _FILE_KINDS.get(block.kind, ""))
            )
        kind = getattr(block, "part_kind", None) or getattr(block, "kind", "")
        if kind == "cache-point":
            return None
        return str(block.content) if kind in ("text", "text-content") else Attachment("other", str(kind))

    def call_block(self, call: ToolCall, old: Any) -> Any:
        return replace(old, args=call.arguments) if old else ToolCallPart(call.name, call.arguments, call.id)

    def _read_part(self, request: ModelRequest, part: Any) -> Message:
        item = {"message": request, "parts": [part]}
        if isinstance(part, SystemPromptPart | UserPromptPart):
            role: Role = "system" if isinstance(part, SystemPromptPart) else "user"
            return self.compose(role, item, self.pieces(part.content))
        if isinstance(part, BaseToolReturnPart):
            pieces = self.pieces([part.model_response_str(wrap_if_error=False), *part.files])
            return self.compose(
                "tool", item, pieces, call_id=part.tool_call_id, is_error=part.outcome != "success"
            )
        if isinstance(part, CompactionPart):
            return self._read_summary("user", request, part)
        pieces = self.pieces(part.model_response() if hasattr(part, "model_response") else [part])
        if part.part_kind == "retry-prompt" and part.tool_name:
            return self.compose("tool", item, pieces, call_id=part.tool_call_id, is_error=True)
        return self.compose("user", item, pieces, voice="injected")

    def _read_summary(self, role: Role, holder: ModelMessage, part: CompactionPart) -> Message:
        sealed = part.encrypted_content or (part.provider_details or {}).get("encrypted_content")
        item = {"message": holder, "parts": [part], "encrypted_content": sealed}
        piece: Piece = (
            (part.content, part.content) if part.content else (part, Attachment("encrypted", "summary"))
        )
        return self.compose(role, item, [piece], voice="summary")

    def _write_parts(self, message: Message, tools: dict[str, str]) -> list[Any]:
        origin = self.origin(message)
        if origin and is_unchanged(message):
            return list(origin.item["parts"])
        blocks = self.blocks(message)
        if message.role == "assistant":
            return [TextPart(block) if isinstance(block, str) else block for block in blocks]
        if message.role == "system":
            return [SystemPromptPart(message.text)]
        content = blocks if origin and message.attachments else message.text
        if message.role == "user":
            return [UserPromptPart(content)]
        call_id = message.call_id or ""
        outcome: Any = "failed" if message.is_error else "success"
        return [ToolReturnPart(tools.get(call_id, ""), content, call_id, outcome=outcome)]


PYDANTIC_AI = PydanticAI()


def _plain_part(part: Any) -> Message | None:
    if type(part) is UserPromptPart and type(part.content) is str:
        return Message("user", part.content)
    if type(part) is ToolReturnPart and type(part.content) is str:
        return Message("tool", part.content, (), part.tool_call_id, part.outcome != "success")
    return None


def _plain_response(response: ModelResponse) -> Message | None:
    """If it is only calls, and one text at most."""
    text, calls = "", []
    for part in response.parts:
        if type(part) is ToolCallPart:
            calls.append(_call(part))
        elif type(part) is TextPart and not text:
            text = part.content
        else:
            return None
    return Message("assistant", text, tuple(calls)) if response.parts else None


def _call(part: ToolCallPart) -> ToolCall:
    return ToolCall(part.tool_call_id, part.tool_name, part.args_as_json_str())


def _is_server_summary(message: Message) -> bool:
    return message.voice == "summary" and message.role == "assistant"


def _instructions(parameters: ModelRequestParameters) -> str:
    return "\n\n".join(part.content for part in parameters.instruction_parts or ())
