"""What each mode does with a request. Where our own code fails, the request goes on as it came."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx

from compactdiff.config.settings import Settings
from compactdiff.context.errors import CompactdiffError
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction
from compactdiff.engine.bridge import in_a_thread
from compactdiff.formats.fields import as_dict, as_list
from compactdiff.formats.requests.changes import are_alike
from compactdiff.formats.requests.exchanges import read_reply
from compactdiff.formats.requests.sorter import SideCall, new_name, system_text
from compactdiff.integrations.clients import Watcher
from compactdiff.integrations.exchange import Body
from compactdiff.integrations.protecting import Compactors, Restorer, with_reminder
from compactdiff.integrations.watching.reading import Reading
from compactdiff.integrations.watching.strand import Strand
from compactdiff.integrations.watching.tracker import OvertakenError
from compactdiff.integrations.watching.watch import Watch
from compactdiff.monitor.faults import Faults
from compactdiff.proxy.conversations import Conversations, Step
from compactdiff.proxy.wire import CONVERSATION_HEADER, Answer, Incoming, Upstream
from compactdiff.store import Store

SAME_MODEL = "same"
_TOO_LARGE = (400, 413)
"""A request that was refused for its size still shows the history that the agent will compact."""
_TRIES = 5
_MOST_WAITING = 256 * 2**20  # Bytes of requests.


def _is_shared(store: Store) -> bool:
    """Replicas share a PostgreSQL store. A file serves one proxy, which need not write on every request."""
    return store.location.startswith(("postgresql://", "postgres://"))


class _Watch(Watch):
    _source = "proxy"

    def __init__(self, settings: Settings, store: Store, clock: Callable[[], float]) -> None:
        super().__init__(config=settings, store=store)
        if _is_shared(store):
            self._tracker.share(clock)

    def _audit(self, strand: Strand, compaction: Compaction, model: str | None) -> Report:
        """Reports are read from the store, so none is held."""
        return self._tracker.audit(strand, compaction, model)


class _Auditor(Watcher):
    """Audits requests once they are answered, on a thread of its own, so that no request waits for it."""

    def __init__(self, settings: Settings, store: Store, faults: Faults) -> None:
        super().__init__(config=settings, store=store)
        self._watch = _Watch(settings, store, lambda: self._ended)
        self._faults = faults
        self._thread = ThreadPoolExecutor(1, "compactdiff-audit")
        self._lock = threading.Lock()
        self._waiting = 0
        self._ended = 0.0

    def later(self, work: Callable[[], object], size: int) -> None:
        """In the order given. When auditing falls far behind, requests are left out, and none is slowed."""
        with self._lock:
            if self._waiting > _MOST_WAITING:
                behind = CompactdiffError("it is too far behind, and skips requests; add a replica")
                return self._faults.tell("auditing", behind)
            self._waiting += size

        def audit(ended: float) -> None:
            self._ended = ended
            with self._faults.contained("auditing"):
                work()
            with self._lock:
                self._waiting -= size

        self._thread.submit(audit, time.time())
        return None

    def observe(self, step: Step, sent: Body, response: Body) -> None:
        model, items = step.incoming.model, as_list(sent.get("input"))
        if items and as_dict(items[-1]).get("type") == "compaction_trigger":
            # The agent chooses what to keep beside the server's summary, so only its next request tells.
            sent, response = {**sent, "input": items[:-1]}, {}
        self._listener(step.exchange, {**sent, "model": model} if model else sent)(response)

    def finish(self) -> None:
        self._thread.shutdown()


class Watching:
    _compacts = False

    def __init__(self, settings: Settings, store: Store) -> None:
        self._faults = Faults()
        self._conversations = Conversations(store, self._faults, only_grow=self._compacts)
        self._auditor = _Auditor(settings, store, self._faults)

    async def send(self, incoming: Incoming, upstream: Upstream) -> Answer:
        answer = await upstream.open(incoming)
        if _shows_history(answer):
            audit = partial(self._audit, incoming, upstream, answer)
            answer.on_end = partial(self._auditor.later, audit, len(incoming.content))
        return answer

    def finish(self) -> None:
        """Wait for the audits that are under way."""
        self._auditor.finish()

    def _audit(self, incoming: Incoming, upstream: Upstream, answer: Answer) -> None:
        if step := self._conversations.step(incoming, upstream):
            reply = self._reply(answer)
            self._conversations.replied(step, reply)
            self._auditor.observe(step, step.body, reply)

    def _reply(self, answer: Answer) -> Body:
        with self._faults.contained("reading a response"):
            return answer.reply
        return {}


class _Editing(Watching):
    """Requests and replies are sorted in turn, so that a summary is known before the request that has it."""

    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(settings, store)
        self._sorting = ThreadPoolExecutor(1, "compactdiff-sort")

    async def send(self, incoming: Incoming, upstream: Upstream) -> Answer:
        step = None
        with self._faults.contained("reading a request"):
            reading = self._sorting.submit(self._conversations.step, incoming, upstream)
            step = await asyncio.wrap_future(reading)
        if step is None:
            return await upstream.open(incoming)
        answer = await self._send(step, upstream)
        if not incoming.key:
            answer.headers.append((CONVERSATION_HEADER.encode(), step.key.encode()))
        return answer

    def finish(self) -> None:
        self._sorting.shutdown()
        super().finish()

    async def _send(self, step: Step, upstream: Upstream) -> Answer:
        raise NotImplementedError

    def _take_reply(self, step: Step, answer: Answer, listener: Callable[[Body], object]) -> None:
        def take() -> None:
            with self._faults.contained("reading a response"):
                self._conversations.replied(step, answer.reply)
                listener(answer.reply)

        self._sorting.submit(take)


class _Restorer(Restorer):
    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(budget=settings.hook.budget, store=store, config=settings)
        if _is_shared(store):
            self._tracker.share()

    def text_for(self, reading: Reading, name: str) -> tuple[str, SideCall | None]:
        """What reads as a call for a summary is no step, but gets the edit that its history did."""
        for _ in range(_TRIES - 1):
            with suppress(OvertakenError):
                return self._text_for(reading, name)
        return self._text_for(reading, name)

    def _text_for(self, reading: Reading, name: str) -> tuple[str, SideCall | None]:
        with self._tracker.strands(name) as strands:
            call = strands.side_call(reading)
            strand = call and strands.strand_of(call)
        if call is None:
            return self.reminder(reading, name), None
        is_same_agent = (
            strand and reading.size > 1 and are_alike(*map(system_text, (reading, strand.request)))
        )
        return self.reminder(strand.request, name) if strand and is_same_agent else "", call


class Protecting(_Editing):
    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(settings, store)
        self._restorer = _Restorer(settings, store)

    async def _send(self, step: Step, upstream: Upstream) -> Answer:
        edited, body, call = step.incoming, step.body, None
        with self._faults.contained("putting back what was lost"):
            edited, body, call = await in_a_thread(lambda _: self._restored(step))
        answer = await upstream.open(edited)

        def replied(reply: Body) -> None:
            if call:
                call.reply = read_reply(reply)

        def ended() -> None:
            self._take_reply(step, answer, replied)
            self._auditor.later(
                lambda: self._auditor.observe(step, body, self._reply(answer)), len(edited.content)
            )

        answer.on_end = ended if _shows_history(answer) else None
        return answer

    def _restored(self, step: Step) -> tuple[Incoming, Body, SideCall | None]:
        if step.reading is None:
            return step.incoming, step.body, None
        text, call = self._restorer.text_for(step.reading, step.name)
        body = with_reminder(step.body, text) if text and not step.is_guess else step.body
        return step.incoming.with_body(body), body, call


class _RefusedError(Exception):
    """In the shape of an SDK's error, for the engine to tell whether it is an overflow."""

    def __init__(self, answer: Answer, body: object) -> None:
        super().__init__("the provider refused the request")
        self.answer, self.status_code, self.body = answer, answer.status, body


class Compacting(_Editing):
    """`summarizer` names a model of the upstream's. With none, the settings decide whether any is called."""

    _compacts = True

    def __init__(self, settings: Settings, store: Store, window: int | None, summarizer: str | None) -> None:
        super().__init__(settings, store)
        chosen = None if summarizer == SAME_MODEL else summarizer or False
        self._compactors = Compactors(window, chosen, store=store, config=settings)

    async def _send(self, step: Step, upstream: Upstream) -> Answer:
        if step.exchange.is_left_to_server(step.body):
            return await upstream.open(step.incoming)
        try:
            return await self._compacted(step, upstream)
        except _RefusedError as error:
            return error.answer
        except httpx.TransportError:
            raise
        except Exception as error:
            self._faults.tell("compacting", error)
            if isinstance(error.__cause__, _RefusedError):
                return error.__cause__.answer
        return await upstream.open(step.incoming)

    async def _compacted(self, step: Step, upstream: Upstream) -> Answer:
        incoming = step.incoming
        name = incoming.name(new_name()) if step.is_guess else step.name
        compactor = self._compactors.get(name, incoming.model, step.exchange.asking)

        async def send(view: Body) -> Answer:
            answer = await upstream.open(await asyncio.to_thread(self._edited, step, view))
            try:
                is_refused = answer.status >= 400
                failure = not is_refused and incoming.api == "responses" and await answer.failure_in_stream()
                if is_refused or failure:
                    await answer.read()
                    raise _RefusedError(answer, failure or answer.content.decode(errors="replace"))
            except BaseException:
                await answer.close()
                raise
            return answer

        answer = await compactor.acall(send, step.body)
        answer.on_end = partial(self._take_reply, step, answer, compactor.record_usage)
        return answer

    def _edited(self, step: Step, view: Body) -> Incoming:
        edited = step.incoming.with_body(view)
        if edited is not step.incoming and step.reading and step.sorted_as and not step.is_guess:
            self._conversations.claim(step.incoming, step.reading, step.key)
        return edited


def _shows_history(answer: Answer) -> bool:
    return answer.status < 300 or answer.status in _TOO_LARGE
