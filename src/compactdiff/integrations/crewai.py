"""CrewAI: watch its summarising, put back what that lost, or let the engine compact instead.

Each is a layer round the calls of an agent's LLM, and the agent's own messages stay whole. CrewAI's hooks
will not do: they are global, run before it summarises, and swallow exceptions.
"""

from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from crewai import Agent, BaseLLM
from crewai.context import get_current_task_id
from crewai.execution import get_execution_uuid
from crewai.tools import BaseTool
from pydantic import PrivateAttr

from compactdiff.context.errors import InputError
from compactdiff.context.report import Report
from compactdiff.context.text import one_line, shorten
from compactdiff.engine.loop.compactor import Summarizer
from compactdiff.integrations.adapting import (
    BaseCompactionMiddleware,
    BasePutBackMiddleware,
    BaseWatcher,
    Layer,
    Seen,
    extend,
    through,
)
from compactdiff.integrations.watching.recent import Recent
from compactdiff.store.recall_tool import RecallTool

__all__ = ["CompactionMiddleware", "PutBackMiddleware", "Watcher"]

Messages = list[dict[str, Any]]
_Agent = TypeVar("_Agent", bound=Agent)
_LONGEST_ROLE = 60


@dataclass
class Summary:
    """What CrewAI summarised, and each request to its summariser with the reply."""

    before: Messages
    calls: list[tuple[Any, Any]] = field(default_factory=list)
    message: dict[str, Any] | None = None


class Owner(NamedTuple):
    """The agent as it was when attached. A crew may run a copy, with another id and its role filled in."""

    role: str
    id: str

    @classmethod
    def of(cls, agent: Agent) -> "Owner":
        return cls(shorten(one_line(agent.role), _LONGEST_ROLE), str(agent.id))

    def conversation(self, name: str | None) -> str:
        """Its work on the task at hand, in the kickoff at hand."""
        run = name or f"crew-{(get_execution_uuid() or self.id)[-12:]}"
        return "/".join(filter(None, [run, self.role, (get_current_task_id() or "")[:8]]))


class Step(NamedTuple):
    llm: Any
    tools: Any
    summary: Summary | None
    """Set if CrewAI has summarised since the last step."""


class _Layer(Layer):
    _again: Callable[[], Self]

    def __new__(cls, *given: Any, **named: Any) -> Self:
        layer = super().__new__(cls)
        layer._again = partial(cls, *given, **named)
        return layer

    def __reduce__(self) -> tuple[Any, ...]:
        """It goes with its LLM into a pickle as its arguments: locks and connections cannot."""
        return self._again, ()

    def attach(self, agent: _Agent) -> _Agent:
        """Add this to an agent, and return the agent. It gets a copy of its LLM, which others may share."""
        if not isinstance(getattr(agent, "llm", None), BaseLLM):
            raise InputError(f"{type(agent).__name__} is not an agent with an LLM; attach to a crewai.Agent")
        llm: Any = extend(copy(agent.llm), _Layered)
        others = [layer for layer in getattr(llm, "compactdiff_layers", ()) if layer._depth != self._depth]
        llm.compactdiff_layers = [*others, self]
        llm.compactdiff_owner, llm.compactdiff_summaries = Owner.of(agent), _Waiting()
        agent.llm = llm
        return agent

    def _name(self, step: Step) -> str:
        return str(step.llm.compactdiff_owner.conversation(self._conversation))

    def _read(self, step: Step, messages: Messages) -> Seen:
        return Seen(messages, step.summary and step.summary.before, self._name(step), step.llm.model)


class Watcher(BaseWatcher, _Layer):
    """Audits each summary of an agent's messages: `Watcher().attach(agent)`. Agents may share one.

    It takes `keep`, `notice`, `on_compaction`, `raise_on_loss`, `store`, `config`, and `conversation` as the
    start of each conversation's name.
    """

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of one of `conversations`; by default, of the one that compacted last."""
        return self._watch.report(conversation)

    def _read(self, step: Step, messages: Messages) -> Seen:
        for request, reply in step.summary.calls if step.summary else ():
            self._watch.summarising(request, self._name(step)).replied(reply)
        return super()._read(step, messages)


class PutBackMiddleware(BasePutBackMiddleware, _Layer):
    """Adds one message with the task and the rules that a summary lost: `PutBackMiddleware().attach(agent)`.

    It takes `budget`, `keep`, `store`, `config` and `conversation`.
    """


class CompactionMiddleware(BaseCompactionMiddleware, _Layer):
    """Keeps each request within the window, gives the agent a `recall` tool, and retries on overflow.

    Args:
        window: In tokens; by default the LLM's.
        summarizer: An LLM or a `(prompt) -> str`; by default the agent's own. False uses none.
        conversation: The start of each conversation's name in the store.
        options: Those of `compactdiff.Compactor`, such as `keep`, `strategy` and `trigger_tokens`.
    """

    def attach(self, agent: _Agent) -> _Agent:
        """Protect this agent, and return it. Do so before making its tasks, which copy its tools."""
        super().attach(agent)
        others = [tool for tool in agent.tools or () if tool.name != RecallTool.name]
        recall, owner = _Recall(cache_function=_is_never_cached), Owner.of(agent)
        recall._find = lambda: self._compactors.recall(owner.conversation(self._conversation))
        agent.tools = [*others, recall]
        return agent

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default, of the one that ran last."""
        return self._compactors.report(conversation)

    def _around(self, step: Step, is_async: bool, send: Callable[[Messages], Any], messages: Messages) -> Any:
        window = step.llm.context_window_size or step.llm.get_context_window_size()
        compactor = self._compactors.get(self._name(step), step.llm, _asking, window)
        call = compactor.acall if is_async else compactor.call
        return call(lambda view: send(_with_files(view, messages)), messages, tools=step.tools)


def _is_never_cached(*_: object) -> bool:
    """A crew's cache is shared by all of its tasks."""
    return False


class _Recall(BaseTool):  # type: ignore[misc]
    name: str = RecallTool.name
    description: str = RecallTool.description
    _find: Callable[[], RecallTool] = PrivateAttr()

    def _run(self, query: str = "", id: str = "", offset: int = 0) -> str:
        return self._find()(query, id, offset)


def _with_files(view: Messages, messages: Messages) -> Messages:
    """The task's input files hang on a user message, and must outlast it."""
    sent = {name for message in view for name in message.get("files") or ()}
    files = {
        n: file for message in messages for n, file in (message.get("files") or {}).items() if n not in sent
    }
    first = next((message for message in view if message["role"] == "user"), None)
    if not files or first is None:
        return view
    return [{**m, "files": files | (m.get("files") or {})} if m is first else m for m in view]


def _asking(llm: Any) -> Summarizer:
    return lambda prompt: str(llm.call(prompt))


class _Waiting(Recent[int, list[Summary]]):
    """The summaries that no step has met yet, by addresses that mean nothing in another process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Waiting, ()


_summarising: ContextVar[Summary | None] = ContextVar("summarising", default=None)
_sending: ContextVar[Any] = ContextVar("sending", default=None)
"""Some LLMs retry by calling themselves, with the messages that have already been through the layers."""


class _Layered:
    def call(self: Any, messages: Any, tools: Any = None, *rest: Any, **named: Any) -> Any:
        plain = super().call  # type: ignore[misc]

        def send(view: Any) -> Any:
            token = _sending.set(view)
            try:
                return _noted(view, plain(view, tools, *rest, **named))
            finally:
                _sending.reset(token)

        return _through(self, False, send, messages, tools, named.get("from_agent"))

    async def acall(self: Any, messages: Any, tools: Any = None, *rest: Any, **named: Any) -> Any:
        plain = super().acall  # type: ignore[misc]

        async def send(view: Any) -> Any:
            token = _sending.set(view)
            try:
                return _noted(view, await plain(view, tools, *rest, **named))
            finally:
                _sending.reset(token)

        return await _through(self, True, send, messages, tools, named.get("from_agent"))

    def is_context_window_overflowing_threshold(self: Any, *given: Any, **named: Any) -> bool:
        if any(isinstance(layer, CompactionMiddleware) for layer in self.compactdiff_layers):
            return False
        return bool(super().is_context_window_overflowing_threshold(*given, **named))  # type: ignore[misc]

    def summarize_messages(self: Any, messages: Messages, *rest: Any, **named: Any) -> None:
        summary = Summary(list(messages))
        token = _summarising.set(summary)
        try:
            super().summarize_messages(messages, *rest, **named)  # type: ignore[misc]
        finally:
            _summarising.reset(token)
        summary.message = messages[-1] if messages else None
        # A message that is gone may have had this address, and left an empty list under it.
        self.compactdiff_summaries.get(id(summary.message), list).append(summary)


def _through(llm: Any, is_async: bool, send: Any, messages: Any, tools: Any, agent: Any) -> Any:
    """Only an agent's steps go through the layers: not its summariser's, planner's or memory's calls."""
    if agent is None or not isinstance(messages, list) or not messages or messages is _sending.get():
        return send(messages)
    # A summary is known by the message that it left, as CrewAI copies the list before sending it.
    held = llm.compactdiff_summaries.held()
    waiting = next((held[id(m)] for m in messages if held.get(id(m))), None)
    step = Step(llm, tools, waiting.pop() if waiting else None)
    return through(llm.compactdiff_layers, step, is_async, send, messages)


def _noted(request: Any, reply: Any) -> Any:
    if summary := _summarising.get():
        summary.calls.append((request, reply))
    return reply
