"""`compactdiff.Compactor`."""

import asyncio
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

from compactdiff.audit.report import audit_session
from compactdiff.config.loading import Config, load_settings
from compactdiff.context.errors import BudgetError
from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.context.session import Session
from compactdiff.context.tokens import TokenCounter, count_text
from compactdiff.engine.driver import leaving, shrink
from compactdiff.engine.job import Job
from compactdiff.engine.loop.admission import Admission
from compactdiff.engine.loop.curation import Curation, ResultFilter, audit_curation, pipeline
from compactdiff.engine.loop.history import History
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.loop.overflow import Attempts
from compactdiff.engine.loop.pacing import Demand, Pacer
from compactdiff.engine.loop.request import Request
from compactdiff.engine.loop.threads import Loop, in_a_thread, resolved
from compactdiff.engine.loop.views import View, Views
from compactdiff.engine.meter import Meter, count_tools
from compactdiff.engine.result import Compacted
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.engine.strategies.choice import choose_strategy
from compactdiff.formats.providers.edits import is_edited_by_server
from compactdiff.formats.usage import prompt_tokens
from compactdiff.store import Store, StoreError
from compactdiff.store.recall_tool import RecallTool
from compactdiff.store.store import open_store

_Reply = TypeVar("_Reply")
Tools = Sequence[Any] | None


class Compactor:
    """Keeps one conversation within a model's window. Threads and tasks may share it.

    Pass `prepare` the whole history before each model call, or the last view and what came since.
    The same `conversation` in a new process resumes with the same view.
    """

    def __init__(
        self,
        window: int,
        *,
        conversation: str | None = None,
        store: Store | None = None,
        summarizer: Callable[[str], str | Awaitable[str]] | None = None,
        strategy: str | BaseCompactor | None = None,
        config: Config = None,
        keep: Iterable[str] = (),
        trigger_share: float | None = None,
        trigger_tokens: int | None = None,
        reserve: int | None = None,
        enabled: bool = True,
        on_compaction: Callable[[Compacted], object] | None = None,
        curate: bool | None = None,
        filter_result: ResultFilter | None = None,
        count: TokenCounter = count_text,
    ) -> None:
        self._settings = load_settings(config).keeping(keep)
        self.conversation = uuid.uuid4().hex if conversation is None else conversation
        self.store = store or open_store(self._settings)
        self.recall = RecallTool(self.store, self.conversation)
        self.enabled = enabled
        self._summarizer = summarizer
        self._strategy = choose_strategy(strategy, self._settings)
        self._on_compaction = on_compaction
        self._count = count
        self._count_beside = lru_cache(maxsize=16)(count)
        self._journal = Journal(self.store, self.conversation)
        self._pacer = Pacer(
            window, self._settings, self._journal, share=trigger_share, tokens=trigger_tokens, reserve=reserve
        )
        if self._settings.curate.enabled if curate is None else curate:
            filter_result = pipeline(filter_result, self._settings, window)
        self._curation = Curation(filter_result, self.store, self.conversation, self._journal)
        admission = Admission(self._curation, self.store, self.conversation, self._journal)
        self._views = Views(History(count, admission), self._journal)
        self._lock = threading.Lock()

    @property
    def window(self) -> int:
        """As given, or lower once the provider has shown it to be."""
        return self._pacer.gauge.window

    def prepare(self, messages: Any, *, tools: Tools = None, system: Any = None) -> Any:
        """The view to send, in the input's format. Give `tools` and `system` if they are sent apart."""
        return self._prepare(Request(messages, tools, system))[0].value

    async def aprepare(self, messages: Any, *, tools: Tools = None, system: Any = None) -> Any:
        return (await self._aprepare(Request(messages, tools, system)))[0].value

    def compact(
        self, messages: Any, *, focus: str | None = None, tools: Tools = None, system: Any = None
    ) -> Compacted:
        """Compact now, full or not, and enabled or not. Later calls of `prepare` go on from the result."""
        return _made(self._prepare(Request(messages, tools, system), Demand("manual", focus=focus)))

    async def acompact(
        self, messages: Any, *, focus: str | None = None, tools: Tools = None, system: Any = None
    ) -> Compacted:
        return _made(await self._aprepare(Request(messages, tools, system), Demand("manual", focus=focus)))

    def call(
        self, send: Callable[[Any], _Reply], messages: Any, *, tools: Tools = None, system: Any = None
    ) -> _Reply:
        """Give `send` the view and return its reply. If the view is too large, retry with smaller ones."""
        request = Request(messages, tools, system)
        with Attempts(self._pacer, is_enabled=self.enabled) as attempts:
            while True:
                view = attempts.sending(self._prepare(request, attempts.demand)[0])
                try:
                    reply = send(view)
                except Exception as error:
                    if not attempts.mends(error):
                        raise
                else:
                    if attempts.accepts(reply):
                        return reply

    async def acall(
        self,
        send: Callable[[Any], Awaitable[_Reply]],
        messages: Any,
        *,
        tools: Tools = None,
        system: Any = None,
    ) -> _Reply:
        request = Request(messages, tools, system)
        with Attempts(self._pacer, is_enabled=self.enabled) as attempts:
            while True:
                view = attempts.sending((await self._aprepare(request, attempts.demand))[0])
                try:
                    reply = await send(view)
                except Exception as error:
                    if not attempts.mends(error):
                        raise
                else:
                    if attempts.accepts(reply):
                        return reply

    def record_usage(self, usage: Any) -> None:
        """Correct the count by the provider's usage for the last view: the usage, or the whole response."""
        self._pacer.record(prompt_tokens(usage))

    def report(self) -> Report:
        """Every compaction of this conversation so far, audited."""
        nothing_yet = Session(id=self.conversation, format="compactdiff")
        return self.store.report(self.conversation) or audit_session(nothing_yet, self._settings)

    async def _aprepare(
        self, request: Request, demand: Demand | None = None
    ) -> tuple[View, Compacted | None]:
        return await in_a_thread(partial(self._prepare, request, demand, asyncio.get_running_loop()))

    def _prepare(
        self, request: Request, demand: Demand | None = None, loop: Loop = None
    ) -> tuple[View, Compacted | None]:
        started, compacted = time.perf_counter(), None
        with self._lock:
            view = self._view(request)
            if self.enabled and not demand:
                demand = self._pacer.demand(view.size, has_news=view.has_news)
            if demand:
                view, compacted = self._compact(request, view, demand, loop)
            self._pacer.sending(view.size, is_comparable=not is_edited_by_server(request.parameters))
            curated = self._curation.settle()
        if curated:
            self._journal.tell_curated(partial(audit_curation, curated, self.conversation, self._settings))
        if demand and compacted and compacted.changed:
            self._journal.tell(compacted, time.perf_counter() - started, demand.retries)
            if self._on_compaction:
                resolved(self._on_compaction(compacted), loop)
        return view, compacted

    def _view(self, request: Request) -> View:
        prompts = Meter(self._count_beside).total(request.system + request.frame)
        return self._views.view(request, prompts + count_tools(request.tools, self._count_beside))

    def _compact(self, request: Request, view: View, demand: Demand, loop: Loop) -> tuple[View, Compacted]:
        reading = self._views.read(request, self._settings.tools)
        job = Job(
            messages=request.system + reading.view,
            budget=view.size.tokens,
            settings=self._settings,
            meter=Meter(self._count),
            summarizer=self._summarizer_on(loop),
            focus=demand.focus,
            is_recallable=True,
            tool_tokens=count_tools(request.tools, self._count_beside),
            max_images=demand.max_images,
            parameters=request.parameters,
            lineage=reading.lineage,
        )
        job, after = self._shrunk(job, demand)
        if after != job.messages:
            self._views.commit(reading, after[len(request.system) :])
            before, view = view.size, self._view(request)
            self._pacer.compacted(before, view.size)
        return view, Compacted(view.value, job, after, self.conversation, demand.trigger)

    def _summarizer_on(self, loop: Loop) -> Callable[[str], Any] | None:
        """With no loop of the caller's the engine awaits it, in a thread that does not hold up the exit."""
        summarizer = self._summarizer
        return (lambda prompt: resolved(summarizer(prompt), loop)) if summarizer and loop else summarizer

    def _shrunk(self, job: Job, demand: Demand) -> tuple[Job, tuple[Message, ...]]:
        """Try the budgets from the smallest. A view that still fits is better sent than refused."""
        failure: Exception | None = None
        for budget in self._pacer.budgets(job, demand):
            attempt = replace(job, budget=budget, warnings=[])
            try:
                after = shrink(attempt, self._strategy)
                self.store.save(self.conversation, *leaving(attempt, after))
            except BudgetError as error:
                failure = error
            except StoreError as error:
                failure = error
                break
            else:
                return attempt, after
        if failure:
            self._pacer.put_off(job, demand, failure)
        return job, job.messages


def _made(prepared: tuple[View, Compacted | None]) -> Compacted:
    assert prepared[1] is not None
    return prepared[1]
