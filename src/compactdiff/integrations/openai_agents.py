"""OpenAI Agents: watch what filters and sessions leave out, put it back, or let the engine compact."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, Unpack, cast

from agents import (
    Agent,
    FunctionTool,
    Model,
    ModelProvider,
    ModelSettings,
    ModelTracing,
    MultiProvider,
    Session,
)
from agents.run import CallModelData, ModelInputData
from agents.sandbox.capabilities import CompactionModelInfo
from agents.tool_context import ToolContext

from compactdiff.audit.alignment import content_key
from compactdiff.context.errors import InputError
from compactdiff.engine.loop.compactor import Compactor, Summarizer
from compactdiff.formats.fields import as_dict, as_text
from compactdiff.formats.providers.base import as_object
from compactdiff.integrations.adapting import (
    BaseCompactionMiddleware,
    BasePutBackMiddleware,
    BaseWatcher,
    Layer,
    Seen,
    started,
)
from compactdiff.integrations.exchange import BEFORE_OUTPUT, FAILURES
from compactdiff.integrations.protecting import RestorerOptions, with_reminder
from compactdiff.integrations.watching import Reading, WatchOptions, new_name, read_request
from compactdiff.integrations.watching.recent import Recent
from compactdiff.integrations.watching.strand import REMINDER_OPENING
from compactdiff.monitor.faults import Faults
from compactdiff.store.recall_tool import RecallTool

__all__ = ["CompactionMiddleware", "PutBackMiddleware", "Watcher"]

_Agent = TypeVar("_Agent", bound=Agent[Any])
_Filter = Callable[[CallModelData[Any]], Any]
_EVERY_ITEM = 2**31 - 1
"""No limit would mean the session's own."""
_ARGUMENTS = list(inspect.signature(Model.get_response).parameters)[1:]
_HELD_BY_SERVER = ("previous_response_id", "conversation_id")
_OF_A_TOOL = ("name", "description", "params_json_schema")
_OF_A_HANDOFF = ("tool_name", "tool_description", "input_json_schema")


def _name(conversation: str | None, session: Session | None) -> str | None:
    return conversation or (None if session is None else session.session_id)


def _only_adds_reminders(request: Reading, history: Reading) -> bool:
    others = (i for i in request.items if not as_text(as_dict(i).get("content")).startswith(REMINDER_OPENING))
    return request.size > history.size and list(others) == history.items


class _Wrapper(Layer):
    """A filter round the user's own. Unlike run hooks, a filter also reaches an agent used as a tool."""

    def __init__(self, filter: _Filter | None, session: Session | None, faults: Faults) -> None:
        self._filter = filter
        self._session = session
        self._faults = faults
        self._main_agents: set[str] = set()
        self._last: Reading | None = None

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        conversation, history = self._conversation_of(data.agent), None
        with self._faults.contained("reading the history"):
            history = read_request(data.model_data.input)
            if self._session and conversation == self._conversation:
                history = await self._with_withheld(history, self._session)
        view: Any = self._filter(data) if self._filter else data.model_data
        view = await view if inspect.isawaitable(view) else view
        if isinstance(view, ModelInputData):  # The SDK has its own words for anything else.
            view = await asyncio.to_thread(self._to_send, Seen(None, history, conversation), view)
        return cast(ModelInputData, view)

    def _read(self, before: Seen, view: ModelInputData) -> Seen:
        return before._replace(request=read_request(view.input, view.instructions))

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

    def _read(self, before: Seen, view: ModelInputData) -> Seen:
        seen = super()._read(before, view)
        if seen.history and _only_adds_reminders(seen.request, seen.history):
            return seen._replace(history=seen.request)  # A rewritten session shows against the last request.
        return seen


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

    def _with_reminder(self, view: Any, reminder: str) -> Any:
        return replace(view, input=with_reminder({"input": view.input}, reminder)["input"])


class CompactionMiddleware(BaseCompactionMiddleware):
    """Keeps each request within the window, gives the agent a `recall` tool, and retries on overflow.

    Args:
        window: In tokens; by default the one that the SDK knows for the model's name.
        summarizer: A `Model` or a `(prompt) -> str`; by default the agent's own model. False uses none.
        conversation: The name in the store. With none, conversations are told apart by their histories.
        options: Those of `compactdiff.Compactor`, such as `keep`, `strategy` and `trigger_tokens`.
    """

    @cached_property
    def _askers(self) -> Recent[str, str]:
        """The conversation of each `recall` call: a tool is told only its call's id."""
        return Recent()

    def attach(self, agent: _Agent, model_provider: ModelProvider | None = None) -> _Agent:
        """Protect this agent, and return it. Give the run's `model_provider`, if it has one of its own."""
        if isinstance(agent.model, _CompactingModel):
            raise InputError(f"the agent {agent.name!r} is protected already; attach it only once")
        provider = model_provider or MultiProvider()
        if not isinstance(agent.model, Model) and not agent.prompt:
            # The SDK applies a model's default settings only while the agent has the model's name.
            agent.model_settings = replace(agent.model_settings)
        agent.model = _CompactingModel(agent.model, provider, self)
        agent.tools = [*agent.tools, self._recall_tool()]
        return agent

    def compactor_for(self, history: Any, model: Model) -> Compactor:
        known = CompactionModelInfo.maybe_for_model(str(getattr(model, "model", "")))
        name = self._conversation or self._compactors.name_of(history)
        return self._compactors.get(name, model, _asking, known.context_window if known else None)

    def note_recalls(self, output: Iterable[Any], compactor: Compactor) -> None:
        for item in output:
            if item.type == "function_call" and item.name == RecallTool.name:
                self._askers.get(item.call_id, lambda: compactor.conversation)

    def _recall_tool(self) -> FunctionTool:
        async def answer(context: ToolContext[Any], arguments: str) -> str:
            name = self._conversation or self._askers.get(context.tool_call_id, new_name)
            return await asyncio.to_thread(self._compactors.recall(name), **as_object(arguments, "query"))

        recall = self._compactors.recall("")
        return FunctionTool(
            recall.name, recall.description, recall.parameters, answer, strict_json_schema=False
        )


class _CompactingModel(Model):
    """The engine stands round the model: an input filter sees neither the tools nor an overflow."""

    def __init__(
        self, model: Model | str | None, provider: ModelProvider, middleware: CompactionMiddleware
    ) -> None:
        self._given = model
        self._provider = provider
        self._middleware = middleware

    @cached_property
    def wrapped(self) -> Model:
        """Looked up late, as the SDK does: a key or a default client may be set after the agent is made."""
        return self._given if isinstance(self._given, Model) else self._provider.get_model(self._given)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("wrapped", "_given"):
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def get_default_model_settings(self) -> ModelSettings | None:
        return self.wrapped.get_default_model_settings()

    def get_retry_advice(self, request: Any) -> Any:
        return self.wrapped.get_retry_advice(request)

    async def close(self) -> None:
        await self.wrapped.close()

    async def get_response(self, *given: Any, **named: Any) -> Any:
        compactor, response = await self._call(lambda sent: self.wrapped.get_response(**sent), given, named)
        if compactor:
            self._middleware.note_recalls(response.output, compactor)
        return response

    async def stream_response(self, *given: Any, **named: Any) -> AsyncIterator[Any]:
        def send(request: dict[str, Any]) -> Awaitable[AsyncIterator[Any]]:
            stream = self.wrapped.stream_response(**request)
            return started(stream, lambda event: event.type in BEFORE_OUTPUT + FAILURES)

        compactor, events = await self._call(send, given, named)
        try:
            async for event in events:
                if compactor and event.type == "response.completed":
                    compactor.record_usage(event.response)
                    self._middleware.note_recalls(event.response.output, compactor)
                yield event
        finally:
            await events.aclose()

    async def _call(
        self, send: Callable[[dict[str, Any]], Awaitable[Any]], given: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[Compactor | None, Any]:
        request = dict(zip(_ARGUMENTS, given, strict=False)) | named
        settings, is_held = request["model_settings"], any(map(request.get, _HELD_BY_SERVER))
        if is_held or getattr(settings, "context_management", None) or settings.truncation == "auto":
            return None, await send(request)
        items = request["input"]
        body = {"input": [{"role": "user", "content": items}] if isinstance(items, str) else items}
        compactor = self._middleware.compactor_for(body, self.wrapped)
        return compactor, await compactor.acall(
            lambda view: send(request | view),
            body,
            tools=[*map(_schema, request["tools"]), *map(_schema, request["handoffs"])],
            system=request["system_instructions"],
        )


def _schema(tool: Any) -> dict[str, Any]:
    """Enough of a tool or a handoff to count its tokens."""
    return {name: getattr(tool, name) for name in (*_OF_A_TOOL, *_OF_A_HANDOFF) if hasattr(tool, name)}


def _asking(model: Model) -> Summarizer:
    async def ask(prompt: str) -> str:
        unset: dict[str, Any] = dict.fromkeys([*_HELD_BY_SERVER, "prompt"])
        response = await model.get_response(
            None, prompt, ModelSettings(), [], None, [], ModelTracing.DISABLED, **unset
        )
        messages = (item for item in response.output if item.type == "message")
        return "".join(part.text for item in messages for part in item.content if part.type == "output_text")

    return ask
