"""What is told when a compaction loses a protected fact or a watched keyword, and how it gets there."""

import base64
import html
import threading
import urllib.request
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from multiprocessing.util import Finalize
from time import sleep
from typing import Literal

import httpx
import msgspec
from msgspec import Struct

from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.masking import mask_secrets
from compactdiff.context.report import CompactionReport
from compactdiff.context.text import shorten
from compactdiff.engine.bridge import Bridge
from compactdiff.monitor.faults import Faults
from compactdiff.store.events import Record

_MOST_LOSSES = 100
_MOST_QUOTED = 5
_LONGEST_TEXT = 500
_MOST_WAITING = 256
_SECONDS_AT_EXIT = 2.0
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 30.0
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class Loss(Struct, frozen=True, kw_only=True):
    kind: Literal["protected", "keyword"]
    text: str
    verdict: str = "lost"
    evidence: str | None = None
    """What stands in its place, if it was altered."""


class Alert(Struct, frozen=True, kw_only=True):
    """The callback's argument and the webhook's body. `id` stays the same when a delivery is retried."""

    schema: Literal[1] = 1
    id: str
    text: str
    """One line for a chat, with &, < and > escaped so that a quotation cannot mention or link."""
    conversation: str
    source: str
    time: str | None
    losses: tuple[Loss, ...]


def alert_for(record: Record) -> Alert | None:
    [compaction] = record.report.compactions
    if not (losses := _losses(compaction)):
        return None
    conversation = _shown(record.report.session)
    quoted = ", ".join(f"“{loss.text}”" for loss in losses[:_MOST_QUOTED])
    more = f" and {len(losses) - _MOST_QUOTED} more" if len(losses) > _MOST_QUOTED else ""
    return Alert(
        id=uuid.uuid4().hex,
        text=html.escape(f"A compaction in {conversation} lost {quoted}{more}", quote=False),
        conversation=conversation,
        source=record.source,
        time=compaction.time,
        losses=tuple(losses[:_MOST_LOSSES]),
    )


def _losses(compaction: CompactionReport) -> list[Loss]:
    protected = [
        Loss(
            kind="protected",
            text=_shown(fact.text),
            verdict=fact.verdict,
            evidence=fact.evidence and _shown(fact.evidence),
        )
        for fact in compaction.facts
        if fact.kind == "protected" and fact.newly_lost
    ]
    told = {loss.text for loss in protected}
    keywords = (_shown(found.quote or "") for found in compaction.findings if found.code == "lost-keyword")
    return protected + [
        Loss(kind="keyword", text=text) for text in dict.fromkeys(keywords) if text not in told
    ]


def _shown(text: str) -> str:
    """Masked before it is cut, or half a key would no longer be known for one."""
    return shorten(mask_secrets(text), _LONGEST_TEXT)


class Delivery:
    """A bounded queue for one receiver, off the agent's path. Its thread lives only while alerts wait."""

    def __init__(self, name: str, receive: Callable[[Alert], object]) -> None:
        self.name = name
        self._receive = receive
        self._faults = Faults(recovers=True)
        self.forget()

    def forget(self) -> None:
        """Start afresh, as the child of a fork must: what waits is the parent's to deliver."""
        self._waiting: deque[Alert] = deque()
        self._changed = threading.Condition()
        self._bridge = Bridge()
        self._flushes_at_exit = False

    def send(self, alert: Alert) -> None:
        with self._changed:
            if len(self._waiting) >= _MOST_WAITING:
                raise CompactdiffError(f"{_MOST_WAITING} alerts are waiting, so newer ones are dropped")
            if not self._waiting:
                threading.Thread(target=self._work, name="compactdiff-alerts", daemon=True).start()
            if not self._flushes_at_exit:
                # Unlike atexit, this also runs when a worker of multiprocessing ends.
                Finalize(None, self.flush, args=(_SECONDS_AT_EXIT,), exitpriority=0)
                self._flushes_at_exit = True
            self._waiting.append(alert)

    def flush(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, timeout)

    def _work(self) -> None:
        while True:
            with self._changed:
                alert = self._waiting[0]
            # Even sys.exit() in a callback must not leave the queue without its thread.
            with self._faults.contained(self.name, BaseException):
                self._bridge.call(self._receive, alert)
            with self._changed:
                self._waiting.popleft()
                if not self._waiting:
                    self._changed.notify_all()
                    return


class Webhook:
    """Posts an alert as JSON. The address is itself a credential, so only its host is ever shown."""

    def __init__(self, address: str, *, retries: int, timeout: float) -> None:
        url = _parsed(address)
        self.name = f"the webhook at {url.netloc.decode()}"
        self._address = str(url.copy_with(userinfo=b""))
        self._headers = {"Content-Type": "application/json", "User-Agent": "compactdiff"}
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {login}"
        self._retries = retries
        self._timeout = timeout
        # Not httpx, which logs each whole address. With these handlers alone, no redirect is followed.
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
            self._opener.add_handler(handler())

    def post(self, alert: Alert) -> None:
        for attempt in range(self._retries + 1):
            wait = _FIRST_WAIT * 2**attempt
            try:
                request = urllib.request.Request(self._address, msgspec.json.encode(alert), self._headers)
                with self._opener.open(request, timeout=self._timeout) as reply:
                    status, asked = reply.status, reply.headers.get("Retry-After", "")
            except (OSError, HTTPException) as error:
                # The kind alone: the text of an error may repeat the request.
                failure = type(getattr(error, "reason", error)).__name__
            else:
                if 200 <= status < 300:
                    return
                failure, wait = f"status {status}", max(wait, float(asked) if asked.isdecimal() else 0)
                if status < 500 and status not in _PASSING:
                    break
            if attempt < self._retries:
                sleep(min(wait, _LONGEST_WAIT))
        raise CompactdiffError(f"an alert was dropped after {failure}; check the address and its receiver")


def _parsed(address: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(address.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    raise InputError("the webhook's address cannot be used; give a URL such as https://example.org/alerts")
