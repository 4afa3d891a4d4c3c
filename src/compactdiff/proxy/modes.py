"""What each mode does with a request. Where our own code fails, the request goes on as it came."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from compactdiff.config.settings import Settings
from compactdiff.engine.bridge import in_a_thread
from compactdiff.formats.requests.changes import are_alike
from compactdiff.formats.requests.exchanges import read_reply
from compactdiff.formats.requests.sorter import SideCall, new_name, system_text
from compactdiff.integrations.clients.exchange import Body
from compactdiff.integrations.clients.layers import asking
from compactdiff.integrations.protecting import Compactors, Restorer
from compactdiff.integrations.protecting.restorer import with_reminder
from compactdiff.integrations.watching.reading import Reading
from compactdiff.integrations.watching.tracker import OvertakenError
from compactdiff.monitor.faults import Faults
from compactdiff.proxy.auditing import Auditor, is_shared
from compactdiff.proxy.conversations import Conversations
from compactdiff.proxy.step import Step, read_step
from compactdiff.proxy.upstream import Answer, Upstream
from compactdiff.proxy.wire import CONVERSATION_HEADER, Incoming
from compactdiff.store import Store

SAME_MODEL = "same"
_TOO_LARGE = (400, 413)
"""A request that was refused for its size still shows the history that the agent will compact."""
_TRIES = 5


class Watching:
    _compacts = False

    def __init__(self, settings: Settings, store: Store) -> None:
        self._faults = Faults()
        self._conversations = Conversations(store, self._faults, only_grow=self._compacts)
        self._auditor = Auditor(settings, store, self._faults)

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
        if step := read_step(incoming, upstream, self._conversations):
            reply = self._reply(answer)
            self._conversations.replied(incoming, step.place, step.reading, reply)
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
            reading = self._sorting.submit(read_step, incoming, upstream, self._conversations)
            step = await asyncio.wrap_future(reading)
        if step is None:
            return await upstream.open(incoming)
        answer = await self._send(step, upstream)
        if not incoming.key:
            answer.headers.append((CONVERSATION_HEADER.encode(), step.place.key.encode()))
        return answer

    def finish(self) -> None:
        self._sorting.shutdown()
        super().finish()

    async def _send(self, step: Step, upstream: Upstream) -> Answer:
        raise NotImplementedError

    def _take_reply(self, step: Step, answer: Answer, listener: Callable[[Body], object]) -> None:
        def take() -> None:
            with self._faults.contained("reading a response"):
                self._conversations.replied(step.incoming, step.place, step.reading, answer.reply)
                listener(answer.reply)

        self._sorting.submit(take)


class _Restorer(Restorer):
    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(budget=settings.hook.budget, store=store, config=settings)
        if is_shared(store):
            self._tracker.share()

    def text_for(self, reading: Reading, name: str) -> tuple[str, SideCall | None]:
        """What reads as a call for a summary is no step, but gets the edit that its history did."""
        for _ in range(_TRIES - 1):
            try:
                return self._text_for(reading, name)
            except OvertakenError:
                continue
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
        body = with_reminder(step.body, text) if text and not step.place.is_guess else step.body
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
        self._compactors = Compactors(window, store=store, config=settings)
        self._summarizer = summarizer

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
        model = incoming.model if self._summarizer == SAME_MODEL else self._summarizer
        compactor = self._compactors.get(
            incoming.name(new_name()) if step.place.is_guess else step.name,
            model=incoming.model,
            summarizer=asking(step.exchange, model) if model else None,
        )

        async def send(view: Body) -> Answer:
            answer = await upstream.open(await asyncio.to_thread(self._edited, step, view))
            try:
                if answer.status >= 400:
                    await answer.read()
                    raise _RefusedError(answer, answer.content.decode(errors="replace"))
                if incoming.api == "responses" and (failure := await answer.failure_in_stream()):
                    await answer.read()
                    raise _RefusedError(answer, failure)
            except BaseException:
                await answer.close()
                raise
            return answer

        answer = await compactor.acall(send, step.body)
        answer.on_end = partial(self._take_reply, step, answer, compactor.record_usage)
        return answer

    def _edited(self, step: Step, view: Body) -> Incoming:
        edited = step.incoming.with_body(view)
        if edited is not step.incoming and step.reading and step.place.sorted_as and not step.place.is_guess:
            self._conversations.claim(step.incoming, step.reading, step.place.key)
        return edited


def _shows_history(answer: Answer) -> bool:
    return answer.status < 300 or answer.status in _TOO_LARGE
