"""Agent middleware. Both kinds change only what the model is sent, never the agent's state."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NotRequired, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.channels import UntrackedValue
from langgraph.constants import TAG_NOSTREAM

from compactdiff.context.report import Report
from compactdiff.engine.loop.compactor import Compactor, Summarizer
from compactdiff.integrations.langchain.conversations import SUMMARISING, current_conversation
from compactdiff.integrations.protecting import CompactorOptions, Compactors, Restorer, RestorerOptions
from compactdiff.integrations.watching.recent import Recent
from compactdiff.store.recall_tool import RecallTool

_Handler = Callable[[ModelRequest], ModelResponse]
_AsyncHandler = Callable[[ModelRequest], Awaitable[ModelResponse]]


class CompactionMiddleware(AgentMiddleware):
    """Keeps each request within the window, gives the agent a `recall` tool, and retries on overflow.

    Args:
        window: In tokens; by default from the model's profile.
        summarizer: A chat model or a `(prompt) -> str`; by default the agent's own model. False uses none.
        options: Those of `compactdiff.Compactor`, such as `keep`, `strategy` and `trigger_tokens`.
    """

    def __init__(
        self,
        window: int | None = None,
        *,
        summarizer: BaseChatModel | Summarizer | Literal[False] | None = None,
        **options: Unpack[CompactorOptions],
    ) -> None:
        self._compactors = Compactors(window, summarizer, **options)
        self._schemas: Recent[tuple[str, str], dict[str, Any]] = Recent()
        self.tools = [self._recall_tool()]

    @property
    def name(self) -> str:
        """deepagents lets its own summariser be replaced only by one of the same name."""
        return "SummarizationMiddleware"

    def report(self, thread_id: object = None) -> Report:
        """All compactions of a thread; by default, of the conversation that ran last."""
        return self._compactors.report(None if thread_id is None else str(thread_id))

    def wrap_model_call(self, request: ModelRequest, handler: _Handler) -> ModelResponse:
        def send(view: list[AnyMessage]) -> _Answer:
            return _Answer(handler(request.override(messages=view)))

        return self._compactor(request).call(send, request.messages, **self._beside(request)).whole

    async def awrap_model_call(self, request: ModelRequest, handler: _AsyncHandler) -> ModelResponse:
        async def send(view: list[AnyMessage]) -> _Answer:
            return _Answer(await handler(request.override(messages=view)))

        return (await self._compactor(request).acall(send, request.messages, **self._beside(request))).whole

    def _conversation(self, state: Any) -> str:
        return current_conversation() or self._compactors.name_of(state["messages"])

    def _compactor(self, request: ModelRequest) -> Compactor:
        return self._compactors.get(self._conversation(request.state), request.model, _asking)

    def _beside(self, request: ModelRequest) -> dict[str, Any]:
        return {"system": request.system_message, "tools": list(map(self._schema, request.tools))}

    def _schema(self, tool: BaseTool | dict[str, Any]) -> dict[str, Any]:
        if isinstance(tool, dict):
            return tool
        return self._schemas.get((tool.name, tool.description), lambda: convert_to_openai_tool(tool))

    def _recall_tool(self) -> BaseTool:
        def recall(runtime: ToolRuntime, query: str = "", id: str = "", offset: int = 0) -> str:
            return self._compactors.recall(self._conversation(runtime.state))(query, id, offset)

        return StructuredTool.from_function(recall, name=RecallTool.name, description=RecallTool.description)


class _Answer:
    """A response, with its message where a Compactor looks for the usage."""

    def __init__(self, whole: ModelResponse) -> None:
        self.whole = whole
        self.message = next(iter(whole.result), None)


def _asking(model: BaseChatModel) -> Summarizer:
    config: RunnableConfig = {"metadata": dict(SUMMARISING), "tags": [TAG_NOSTREAM]}
    return lambda prompt: str(model.invoke(prompt, config).text)


class _OpeningState(AgentState[Any]):
    compactdiff_opening: NotRequired[Annotated[list[AnyMessage], PrivateStateAttr, UntrackedValue]]


class PutBackMiddleware(AgentMiddleware):
    """Leaves the agent's own compaction in place, and adds one message with a record of what it lost.

    List it last. It takes `budget`, `keep`, `store` and `config`.
    """

    state_schema = _OpeningState

    def __init__(self, **options: Unpack[RestorerOptions]) -> None:
        self._restorer = Restorer(**options)

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any]:
        """A summariser may delete messages before the first model call, and this hook runs ahead of it."""
        return {"compactdiff_opening": list(state["messages"])}

    def wrap_model_call(self, request: ModelRequest, handler: _Handler) -> ModelResponse:
        return handler(self._restored(request))

    async def awrap_model_call(self, request: ModelRequest, handler: _AsyncHandler) -> ModelResponse:
        return await handler(await asyncio.to_thread(self._restored, request))

    def _restored(self, request: ModelRequest) -> ModelRequest:
        state: Any = request.state
        opening, stored = state.get("compactdiff_opening", []), state["messages"]
        history = opening if opening[-1:] == stored[-1:] else stored
        view = self._restorer.restore(request.messages, current_conversation(), history=history)
        messages: Any = convert_to_messages(view)  # An empty view does not show which format to write.
        return request.override(messages=messages)
