"""An agent's LLM with layers round its calls.

CrewAI's own hooks will not do: they are global, run before it summarises, and swallow exceptions.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

from crewai import Agent, BaseLLM
from crewai.context import get_current_task_id
from crewai.execution import get_execution_uuid

from compactdiff.context.errors import InputError
from compactdiff.context.text import one_line, shorten
from compactdiff.integrations.adapting.extending import extend
from compactdiff.integrations.watching.recent import Recent

Messages = list[dict[str, Any]]
_Agent = TypeVar("_Agent", bound=Agent)
_LONGEST_ROLE = 60


@dataclass
class Summary:
    """What CrewAI summarised, and each request to its summariser with the reply."""

    before: Messages
    calls: list[tuple[Any, Any]] = field(default_factory=list)
    message: dict[str, Any] | None = None


@dataclass(frozen=True)
class Owner:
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


@dataclass(frozen=True)
class Step:
    llm: Any
    owner: Owner
    tools: Any
    summary: Summary | None
    """Set if CrewAI has summarised since the last step."""


class Layer(ABC):
    depth: ClassVar[int]
    """The deepest is nearest to the model."""
    compacts: ClassVar[bool] = False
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
        others = [layer for layer in getattr(llm, "compactdiff_layers", ()) if layer.depth != self.depth]
        llm.compactdiff_layers = sorted([*others, self], key=lambda layer: layer.depth)
        llm.compactdiff_owner, llm.compactdiff_summaries = Owner.of(agent), _Waiting()
        agent.llm = llm
        return agent

    @abstractmethod
    def call(self, step: Step, send: Callable[[Messages], Any], messages: Messages) -> Any: ...

    @abstractmethod
    async def acall(
        self, step: Step, send: Callable[[Messages], Awaitable[Any]], messages: Messages
    ) -> Any: ...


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

        return _through(self, "call", send, messages, tools, named.get("from_agent"))

    async def acall(self: Any, messages: Any, tools: Any = None, *rest: Any, **named: Any) -> Any:
        plain = super().acall  # type: ignore[misc]

        async def send(view: Any) -> Any:
            token = _sending.set(view)
            try:
                return _noted(view, await plain(view, tools, *rest, **named))
            finally:
                _sending.reset(token)

        return await _through(self, "acall", send, messages, tools, named.get("from_agent"))

    def is_context_window_overflowing_threshold(self: Any, *given: Any, **named: Any) -> bool:
        if any(layer.compacts for layer in self.compactdiff_layers):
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


def _through(llm: Any, method: str, send: Any, messages: Any, tools: Any, agent: Any) -> Any:
    """Only an agent's steps go through the layers: not its summariser's, planner's or memory's calls."""
    if agent is None or not isinstance(messages, list) or not messages or messages is _sending.get():
        return send(messages)
    step = Step(llm, llm.compactdiff_owner, tools, _take_summary(llm, messages))
    for layer in reversed(llm.compactdiff_layers):
        send = partial(getattr(layer, method), step, send)
    return send(messages)


def _take_summary(llm: Any, messages: Messages) -> Summary | None:
    """It is known by the message that it left, as CrewAI copies the list between summarising and sending."""
    held = llm.compactdiff_summaries.held()
    waiting = next((held[id(m)] for m in messages if held.get(id(m))), None)
    return waiting.pop() if waiting else None


def _noted(request: Any, reply: Any) -> Any:
    if summary := _summarising.get():
        summary.calls.append((request, reply))
    return reply
