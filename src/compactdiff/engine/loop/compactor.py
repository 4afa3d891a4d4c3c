"""`compactdiff.Compactor`."""

import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Self, TypeVar, cast

from compactdiff.audit.recall import recall_tool
from compactdiff.audit.report import audit_session
from compactdiff.config.loading import Config, load_settings
from compactdiff.context.errors import BudgetError
from compactdiff.context.report import Report
from compactdiff.context.session import Session
from compactdiff.context.tokens import TokenCounter, count_text
from compactdiff.engine.api import Compacted, leaving, shrink
from compactdiff.engine.bridge import Bridge, in_a_thread
from compactdiff.engine.job import Job, Meter, count_tools
from compactdiff.engine.loop.ahead import Ahead, Drafted
from compactdiff.engine.loop.curation import Curation, ResultFilter, pipeline
from compactdiff.engine.loop.history import History, Request
from compactdiff.engine.loop.journal import Journal
from compactdiff.engine.loop.pacing import Attempts, Demand, Pacer
from compactdiff.engine.loop.views import Reading, View, Views
from compactdiff.engine.strategies.base import BaseCompactor, choose_strategy
from compactdiff.formats.fields import prompt_tokens
from compactdiff.formats.providers.edits import is_edited_by_server
from compactdiff.store import StoreError, StoreOrPlace, open_store

_Reply = TypeVar("_Reply")
_Prepared = tuple[View, Compacted | None]
Tools = Sequence[Any] | None
Summarizer = Callable[[str], str | Awaitable[str]]


class Compactor:
    """Keeps one conversation within a model's window. Threads and tasks may share it.

    Pass `prepare` the whole history before each model call, or the last view and what came since.
    All that have the same `conversation` and store send the same view, in any process and after a restart.
    """

    def __init__(
        self,
        window: int,
        *,
        conversation: str | None = None,
        store: StoreOrPlace = None,
        summarizer: Summarizer | None = None,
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
        self.store = open_store(self._settings, store)
        self.recall = recall_tool(self.store, self.conversation, self._settings)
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
        self._curation = Curation(filter_result, self._journal)
        self._views = Views(History(count, self._curation), self._journal)
        self._ahead = Ahead(self._journal, self._strategy)
        self._bridge = Bridge()
        self._model: str | None = None
        self._lock = threading.Lock()

    @property
    def window(self) -> int:
        """As given, or lower once the provider has shown it to be."""
        return self._pacer.gauge.window

    def with_options(self, *, summarizer: Summarizer | None = None, model: str | None = None) -> Self:
        """The same Compactor, for a request with its own summariser, or one that does not name its model."""
        other = copy(self)
        other._summarizer, other._model = summarizer or self._summarizer, model or self._model
        return other

    def prepare(self, messages: Any, *, tools: Tools = None, system: Any = None) -> Any:
        """The view to send, in the input's format. Give `tools` and `system` if they are sent apart."""
        return self._prepare(Request(messages, tools, system, self._model))[0].value

    async def aprepare(self, messages: Any, *, tools: Tools = None, system: Any = None) -> Any:
        return (await self._aprepare(Request(messages, tools, system, self._model)))[0].value

    def compact(
        self, messages: Any, *, focus: str | None = None, tools: Tools = None, system: Any = None
    ) -> Compacted:
        """Compact now, full or not, and enabled or not. Later calls of `prepare` go on from the result."""
        request = Request(messages, tools, system, self._model)
        return cast(Compacted, self._prepare(request, Demand("manual", focus=focus))[1])

    async def acompact(
        self, messages: Any, *, focus: str | None = None, tools: Tools = None, system: Any = None
    ) -> Compacted:
        request = Request(messages, tools, system, self._model)
        return cast(Compacted, (await self._aprepare(request, Demand("manual", focus=focus)))[1])

    def call(
        self, send: Callable[[Any], _Reply], messages: Any, *, tools: Tools = None, system: Any = None
    ) -> _Reply:
        """Give `send` the view and return its reply. If the view is too large, retry with smaller ones."""
        request = Request(messages, tools, system, self._model)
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
        request = Request(messages, tools, system, self._model)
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

    async def _aprepare(self, request: Request, demand: Demand | None = None) -> _Prepared:
        return await in_a_thread(partial(self._prepare, request, demand))

    def _prepare(
        self, request: Request, asked: Demand | None = None, bridge: Bridge | None = None
    ) -> _Prepared:
        started, compacted, bridge = time.perf_counter(), None, bridge or self._bridge
        with self._lock:
            view = self._view(request)
            while demand := asked or self._due(view):
                view, compacted = self._compact(request, view, demand, bridge)
                if compacted:
                    break
                # Another worker was first. Its view will do, unless the caller wants a compaction of its own.
                asked = demand if demand.trigger == "manual" else None
            has_model = self._summarizer or self._settings.model.label
            if self.enabled and has_model and not demand and self._pacer.is_nearly_due(view.size):
                read = self._views.reader(request, self._settings.tools)
                self._ahead.start(self._views.revision, partial(self._plan, request, read, bridge), bridge)
            self._pacer.sending(view.size, is_comparable=not is_edited_by_server(request.parameters))
            curated = self._curation.settle()
        if curated:
            self._journal.tell_curated(curated, self._settings)
        if demand and compacted and compacted.changed:
            self._journal.tell(compacted, time.perf_counter() - started, demand.retries)
            if self._on_compaction:
                bridge.call(self._on_compaction, compacted)
        return view, compacted

    def _view(self, request: Request) -> View:
        prompts = Meter(self._count_beside).total(request.system + request.frame)
        return self._views.view(request, prompts + count_tools(request.tools, self._count_beside))

    def _due(self, view: View) -> Demand | None:
        return self._pacer.demand(view.size, has_news=view.has_news) if self.enabled else None

    def _job(self, request: Request, reading: Reading, bridge: Bridge) -> Job:
        return Job(
            messages=request.system + reading.view,
            budget=0,
            settings=self._settings,
            meter=Meter(self._count),
            summarizer=self._summarizer and partial(bridge.call, self._summarizer),
            is_recallable=True,
            tool_tokens=count_tools(request.tools, self._count_beside),
            parameters=request.parameters,
            lineage=reading.lineage,
        )

    def _plan(
        self, request: Request, read: Callable[[], Reading], bridge: Bridge
    ) -> tuple[Reading, Job | None]:
        reading = read()
        job = self._job(request, reading, bridge)
        budget = self._pacer.budget_ahead(job)
        return reading, replace(job, budget=budget) if budget else None

    def _compact(self, request: Request, view: View, demand: Demand, bridge: Bridge) -> _Prepared:
        """Try the budgets from the smallest. A view that still fits is better sent than refused."""
        reading = self._views.reader(request, self._settings.tools)()
        job = self._job(request, reading, bridge)
        job = replace(job, budget=view.size.tokens, focus=demand.focus, max_images=demand.max_images)
        failure: Exception | None = None
        for strategy, budget in self._attempts(job, reading, demand, bridge):
            attempt = replace(job, budget=budget, warnings=[])
            try:
                after = shrink(attempt, strategy)
                if after == job.messages:
                    break
                is_first = self._views.commit(reading.checkpoint(after), leaving(attempt, after))
            except BudgetError as error:
                failure = error
            except StoreError as error:
                failure = error
                break
            else:
                before, view = view.size, self._view(request)
                self._pacer.compacted(before, view.size)
                made = Compacted(view.value, attempt, after, self.conversation, demand.trigger)
                return view, made if is_first else None
        if failure:
            self._pacer.put_off(job, demand, failure)
        return view, Compacted(view.value, job, job.messages, self.conversation, demand.trigger)

    def _attempts(
        self, job: Job, reading: Reading, demand: Demand, bridge: Bridge
    ) -> Iterator[tuple[BaseCompactor, int]]:
        budgets = self._pacer.budgets(job, demand)
        if budgets and demand.trigger == "auto":
            self._ahead.wait(bridge)
            draft = self._ahead.draft(self._views.revision)
            if draft and draft.checkpoint and self._views.covers(draft.checkpoint):
                drafted = Drafted(draft, draft.checkpoint, reading)
                size = job.meter.total([*job.messages[: -len(reading.view)], *drafted.messages])
                if budget := self._pacer.budget_for_draft(job, size, budgets[0]):
                    yield drafted, budget
        yield from ((self._strategy, budget) for budget in budgets)
