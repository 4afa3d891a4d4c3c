"""The provider: the one place that requests go to, and its answers as they come."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cached_property

import httpx

from compactdiff.config.listening import LOOPBACK_NAMES
from compactdiff.context.errors import InputError
from compactdiff.formats.fields import as_dict, as_dicts
from compactdiff.integrations.clients.exchange import Body
from compactdiff.integrations.clients.replies import assembled
from compactdiff.proxy.wire import Headers, Incoming
from compactdiff.store.encoding import UnreadableError, decode

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_OURS_TO_SET = (b"host", b"content-length", b"expect")
_DATA = re.compile(rb"^data: ?(.*)\n", re.MULTILINE)
_BEFORE_ANY_OUTPUT = ("response.created", "response.queued", "response.in_progress")
_FAILURES = ("error", "response.failed")
_SECONDS_TO_CONNECT = 30


class Answer:
    """Its bytes go to the caller as they came. Those that are `kept` can be read once it has ended."""

    def __init__(self, response: httpx.Response, *, is_kept: bool) -> None:
        self.status = response.status_code
        self.headers = _end_to_end([(name.lower(), value) for name, value in response.headers.raw])
        self.on_end: Callable[[], object] | None = None
        self._response = response
        self._rest = response.aiter_raw()
        self._chunks: list[bytes] = []
        self._is_kept = is_kept

    async def chunks(self) -> AsyncIterator[bytes]:
        for chunk in self._chunks:
            yield chunk
        async for chunk in self._rest:
            if self._is_kept:
                self._chunks.append(chunk)
            yield chunk

    async def close(self) -> None:
        on_end, self.on_end = self.on_end, None
        try:
            if on_end:
                on_end()
        finally:
            await self._response.aclose()

    async def read(self) -> None:
        self._chunks += [chunk async for chunk in self._rest]

    async def failure_in_stream(self) -> Body | None:
        """The Responses API tells of an overflow after it has said 200. This waits for the first output."""
        if "event-stream" not in self._response.headers.get("content-type", "event-stream"):
            return None
        async for chunk in self._rest:
            self._chunks.append(chunk)
            events = (event for event in _events(self.content) if event.get("type") not in _BEFORE_ANY_OUTPUT)
            if first := next(events, None):
                is_failure = first.get("type") in _FAILURES
                return as_dict(as_dict(first.get("response")).get("error")) or first if is_failure else None
        return None

    @property
    def content(self) -> bytes:
        """Unpacked; empty if it cannot be."""
        packing = {"content-encoding": self._response.headers.get("content-encoding", "identity")}
        try:
            return httpx.Response(200, headers=packing, content=b"".join(self._chunks)).content
        except httpx.DecodingError:
            return b""

    @cached_property
    def reply(self) -> Body:
        """The response, or the one that a stream stands for; empty if there is none to read."""
        if self.status >= 300:
            return {}
        content = self.content
        try:
            whole: object = decode(content)
        except UnreadableError:
            return assembled(_events(content))
        return assembled(as_dicts(whole)) if isinstance(whole, list) else _unwrapped(as_dict(whole))


class Upstream:
    def __init__(self, url: str) -> None:
        self._url = _checked(url)
        # A company's proxy for the outside world cannot reach this machine's own ports.
        self._client = httpx.AsyncClient(
            trust_env=self._url.host not in LOOPBACK_NAMES,
            verify=self._url.scheme == "https",  # Loading the certificates takes a while.
            timeout=httpx.Timeout(None, connect=_SECONDS_TO_CONNECT),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )

    def __str__(self) -> str:
        return str(self._url)

    async def open(self, incoming: Incoming) -> Answer:
        """The request is built here and not by the client, which would add headers and others' cookies."""
        target = f"{incoming.path}{'?' * bool(incoming.query)}{incoming.query}".encode()
        headers = [
            (name, value)
            for name, value in _end_to_end(incoming.headers)
            if name not in _OURS_TO_SET and not name.startswith(b"x-compactdiff-")
        ]
        url = self._url.copy_with(raw_path=self._url.raw_path.rstrip(b"/") + target)
        request = httpx.Request(incoming.method, url, headers=headers, content=incoming.content)
        return Answer(await self._client.send(request, stream=True), is_kept=incoming.api is not None)


def _checked(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.userinfo or url.query:
            raise InputError("the upstream's URL holds a password or a query; let the agent send those")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise InputError("the upstream is not a URL; give one such as https://api.openai.com")


def _end_to_end(headers: Headers) -> Headers:
    named = {
        word.strip() for name, value in headers if name == b"connection" for word in value.lower().split(b",")
    }
    return [pair for pair in headers if pair[0] not in _HOP_BY_HOP and pair[0] not in named]


def _events(content: bytes) -> list[Body]:
    events: list[object] = []
    for data in _DATA.findall(content):
        with suppress(UnreadableError):
            events.append(decode(data))
    return as_dicts(events)


def _unwrapped(response: Body) -> Body:
    return as_dict(response.get("response")) or response
