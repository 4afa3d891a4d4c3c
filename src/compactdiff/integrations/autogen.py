"""AutoGen: watch a model context, put back what it lost, or let the engine compact in the model client."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any, Unpack, cast

from autogen_core import ComponentModel, FunctionCall
from autogen_core.model_context import ChatCompletionContext, ChatCompletionContextState
from autogen_core.models import (
    AssistantMessage,
    ChatCompletionClient,
    CreateResult,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    ModelInfo,
    RequestUsage,
    SystemMessage,
    UserMessage,
)

from compactdiff.context.errors import InputError
from compactdiff.context.message import Attachment, Message, ToolCall, Voice
from compactdiff.engine.loop.compactor import Summarizer
from compactdiff.formats.providers.base import Meaning, as_object, is_unchanged
from compactdiff.integrations.adapting import (
    BaseCompactionMiddleware,
    BasePutBackMiddleware,
    BaseWatcher,
    Layer,
    ObjectProvider,
    Seen,
    started,
)
from compactdiff.integrations.protecting import CompactorOptions, RestorerOptions, infer_window
from compactdiff.integrations.watching import Reading, WatchOptions, new_name

__all__ = ["CompactionMiddleware", "PutBackMiddleware", "Watcher"]

_Chunks = AsyncGenerator[str | CreateResult, None]
_MOST_RECALLS = 4
_STATE_KEY = "compactdiff_conversation_v1"
_FRAMEWORK = "System"
"""The source of the note with which HeadAndTailChatCompletionContext counts what it skipped."""


class _Wrapper(Layer, ChatCompletionContext):
    """It sees both all that a model context was given and what that gives the model."""

    def __init__(self, context: ChatCompletionContext, conversation: str | None) -> None:
        if not isinstance(context, ChatCompletionContext):
            raise InputError(
                f"{type(context).__name__} is not a model context; wrap the agent's model_context"
            )
        ChatCompletionContext.__init__(self)
        self._context = context
        self._name = conversation or new_name()
        self._history: list[LLMMessage] | None = None

    async def get_messages(self) -> list[LLMMessage]:
        history, view = list(await self._whole_history()), await self._context.get_messages()
        return cast(list[LLMMessage], await asyncio.to_thread(self._to_send, history, view))

    def _read(self, history: list[LLMMessage], view: list[LLMMessage]) -> Seen:
        request = Reading.of(AUTOGEN.skim(view))
        whole = request if view == history else Reading.of(AUTOGEN.skim(history))
        return Seen(request, whole, self._conversation or self._name)

    async def add_message(self, message: LLMMessage) -> None:
        (await self._whole_history()).append(message)
        await self._context.add_message(message)

    async def clear(self) -> None:
        self._name, self._history = self._given_key or new_name(), None
        await self._context.clear()

    async def save_state(self) -> Mapping[str, Any]:
        return {**await self._context.save_state(), _STATE_KEY: self._name}

    async def load_state(self, state: Mapping[str, Any]) -> None:
        self._name, self._history = self._given_key or state.get(_STATE_KEY) or new_name(), None
        await self._context.load_state(state)

    def dump_component(self) -> ComponentModel:
        return self._context.dump_component()

    async def _whole_history(self) -> list[LLMMessage]:
        """Read once and then followed, since `save_state` encodes every message and image."""
        if self._history is None:
            try:
                state = await self._context.save_state()
                self._history = ChatCompletionContextState.model_validate(state).messages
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

    def _with_reminder(self, view: Any, reminder: str) -> Any:
        return AUTOGEN.with_reminder(view, reminder)


class CompactionMiddleware(BaseCompactionMiddleware, ChatCompletionClient):
    """Keeps each request within the window, answers the model's `recall` calls, and retries on overflow.

    It is a model client, as only there are the system message, the tools and an overflow all seen.

    Args:
        client: The model client to wrap.
        window: In tokens; by default the one that the client knows.
        summarizer: A model client or a `(prompt) -> str`; by default `client`. False uses none.
        conversation: The name in the store, for a client that serves one agent. With none, conversations
            are told apart by their histories.
        options: Those of `compactdiff.Compactor`, such as `keep`, `strategy` and `trigger_tokens`.
    """

    def __init__(
        self,
        client: ChatCompletionClient,
        window: int | None = None,
        *,
        summarizer: Any = None,
        conversation: str | None = None,
        **options: Unpack[CompactorOptions],
    ) -> None:
        if not isinstance(client, ChatCompletionClient):
            raise InputError(f"{type(client).__name__} is not a model client; wrap the agent's model_client")
        super().__init__(window, summarizer=summarizer, conversation=conversation, **options)
        self._client = client
        self._window = window

    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult:
        [result] = [result async for result in self._turn(messages, options, is_streamed=False)]
        return cast(CreateResult, result)

    def create_stream(self, messages: Sequence[LLMMessage], **options: Any) -> _Chunks:
        return self._turn(messages, options, is_streamed=True)

    async def close(self) -> None:
        await self._client.close()

    def actual_usage(self) -> RequestUsage:
        return self._client.actual_usage()

    def total_usage(self) -> RequestUsage:
        return self._client.total_usage()

    def count_tokens(self, messages: Sequence[LLMMessage], **options: Any) -> int:
        return self._client.count_tokens(messages, **options)

    def remaining_tokens(self, messages: Sequence[LLMMessage], **options: Any) -> int:
        return self._client.remaining_tokens(messages, **options)

    @property
    def capabilities(self) -> Any:
        return self._client.capabilities

    @property
    def model_info(self) -> ModelInfo:
        return self._client.model_info

    def dump_component(self) -> ComponentModel:
        return self._client.dump_component()

    @cached_property
    def _known_window(self) -> int | None:
        if window := self._window or infer_window(self._client):
            return window
        # A client raises what it likes for a model, or a tokenizer, that it does not have.
        with suppress(Exception):
            return self._client.remaining_tokens([]) + self._client.count_tokens([])
        return None

    async def _turn(
        self, messages: Sequence[LLMMessage], options: dict[str, Any], is_streamed: bool
    ) -> _Chunks:
        """Recalls are answered here, since an agent by default ends its turn with its first tool result."""
        history, usage = AUTOGEN.read_all(messages), RequestUsage(0, 0)
        name = self._conversation or self._compactors.name_of(Reading.of(history))
        window = await asyncio.to_thread(lambda: self._known_window)
        compactor = self._compactors.get(name, self._client, _asking, window)
        recall, own_tools = compactor.recall, [getattr(t, "schema", t) for t in options.get("tools", ())]
        is_taken = any(schema["name"] == recall.name for schema in own_tools)
        is_free = options.get("tool_choice", "auto") == "auto" and not options.get("json_output")
        may_recall = self.model_info["function_calling"] and is_free and not is_taken

        async def send(view: list[Message]) -> Any:
            if is_streamed:
                return await started(self._client.create_stream(AUTOGEN.write(view), **options))
            return await self._client.create(AUTOGEN.write(view), **options)

        for recalls_left in range(_MOST_RECALLS if may_recall else 0, -1, -1):
            options["tools"] = [*own_tools, recall.openai_schema["function"]] if recalls_left else own_tools
            result = await compactor.acall(send, history, tools=options["tools"])
            if is_streamed:
                chunks, result = result, None
                async for chunk in chunks:
                    if isinstance(chunk, CreateResult):
                        result = chunk
                    else:
                        yield chunk
                if result is None:
                    return
                compactor.record_usage(result)
            usage.prompt_tokens += result.usage.prompt_tokens
            usage.completion_tokens += result.usage.completion_tokens
            asked = result.content if recalls_left and isinstance(result.content, list) else []
            if not (calls := tuple(_call(call) for call in asked if call.name == recall.name)):
                break
            history.append(Message("assistant", calls=calls))
            for call in calls:
                text = await asyncio.to_thread(recall, **as_object(call.arguments, "query"))
                history.append(Message("tool", text, call_id=call.id))
        yield result.model_copy(update={"usage": usage})


def _asking(client: ChatCompletionClient) -> Summarizer:
    async def ask(prompt: str) -> str:
        return cast(str, (await client.create([UserMessage(content=prompt, source="user")])).content)

    return ask


class AutoGen(ObjectProvider):
    """A message that is unchanged is written back as the object that was read."""

    name = "autogen"

    def read(self, item: LLMMessage) -> list[Message]:
        if isinstance(item, FunctionExecutionResultMessage):
            return [
                self.compose(
                    "tool", one, self.pieces(one.content), call_id=one.call_id, is_error=bool(one.is_error)
                )
                for one in item.content
            ]
        pieces = self.pieces(item.content)
        if isinstance(item, SystemMessage):
            return [self.compose("system", item, pieces)]
        if isinstance(item, UserMessage):
            return [self.compose("user", item, pieces, voice=_voice(item))]
        if item.thought and not isinstance(item.content, str):  # Beside calls it is sent as the text.
            pieces.insert(0, (item.thought, item.thought))
        return [self.compose("assistant", item, pieces)]

    def skim(self, items: Sequence[LLMMessage]) -> list[Message]:
        """As `read_all` but several times as fast, for a watcher: plain items cannot be written back."""
        messages: list[Message] = []
        for item in items:
            if type(item) is FunctionExecutionResultMessage:
                for one in item.content:
                    messages.append(Message("tool", one.content, (), one.call_id, bool(one.is_error)))
            elif type(item) is UserMessage and type(item.content) is str:
                messages.append(Message("user", item.content, voice=_voice(item)))
            elif type(item) is not AssistantMessage:
                messages += self.read(item)
            elif isinstance(item.content, str):
                messages.append(Message("assistant", item.content))
            else:
                messages.append(Message("assistant", item.thought or "", tuple(map(_call, item.content))))
        return messages

    def write(self, messages: Sequence[Message], read: Sequence[Message] = ()) -> list[LLMMessage]:
        items: list[LLMMessage] = []
        for are_results, run in groupby(messages, lambda message: message.role == "tool"):
            written = list(map(self._write_one, run))
            items += [FunctionExecutionResultMessage(content=written)] if are_results else written
        return items

    def meaning(self, block: Any) -> Meaning:
        if isinstance(block, FunctionCall):
            return _call(block)
        return block if isinstance(block, str) else Attachment("image")

    def call_block(self, call: ToolCall, old: Any) -> Any:
        return FunctionCall(id=call.id, name=call.name, arguments=call.arguments)

    def _write_one(self, message: Message) -> Any:
        origin = self.origin(message)
        if origin and is_unchanged(message):
            return origin.item
        old = origin.item if origin else None
        if message.role == "system":
            return SystemMessage(content=message.text)
        if message.role == "tool":
            return FunctionExecutionResult(
                content=message.text,
                name=old.name if old else "",
                call_id=message.call_id or "",
                is_error=message.is_error,
            )
        source, blocks = old.source if old else message.role, self.blocks(message)
        if message.role == "user":
            return UserMessage(content=blocks if message.attachments else message.text, source=source)
        calls = [block for block in blocks if isinstance(block, FunctionCall)]
        thought = message.text if calls else None
        return AssistantMessage(content=calls or message.text, thought=thought or None, source=source)


AUTOGEN = AutoGen()


def _voice(item: UserMessage) -> Voice:
    return "injected" if item.source == _FRAMEWORK else "own"


def _call(call: FunctionCall) -> ToolCall:
    return ToolCall(call.id, call.name, call.arguments)
