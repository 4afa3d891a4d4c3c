"""HTTP on both sides of the proxy: the request that came, the provider, and its answer."""

import io
import json
import re
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any
from urllib.parse import parse_qsl

import httpx
import zstandard

from compactdiff.config.listening import LOOPBACK_NAMES
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.formats.fields import as_dict, as_dicts, as_text
from compactdiff.formats.providers.envelope import find_envelope
from compactdiff.integrations.exchange import BEFORE_OUTPUT, FAILURES, Api, Body, api_of, assembled
from compactdiff.store.encoding import UnreadableError, decode

Headers = list[tuple[bytes, bytes]]

CONVERSATION_HEADER = "x-compactdiff-conversation"
_AGENTS_HEADERS = ("x-claude-code-session-id", "session_id", "session-id", "x-session-affinity")
_CREDENTIAL = re.compile(rb"(?:^|-)(?:authorization|api-?key|subscription-key)$")
_GEMINI_MODEL = re.compile(r"(?<=/models/)[^/:]+(?=:)")
_LONGEST_KEY = 200
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_OURS_TO_SET = (b"host", b"content-length", b"expect")
_DATA = re.compile(rb"^data: ?(.*)\n", re.MULTILINE)
_SECONDS_TO_CONNECT = 30


@dataclass(frozen=True, repr=False)
class Incoming:
    """A request as it came, and what can be read from it."""

    method: str
    path: str
    """As it was written, escapes and all."""
    query: str
    headers: Headers
    content: bytes
    limit: int
    """The most bytes to which a compressed body is unpacked."""

    def header(self, name: str) -> str | None:
        wanted = name.encode()
        return next((value.decode(errors="replace") for key, value in self.headers if key == wanted), None)

    @cached_property
    def api(self) -> Api | None:
        return api_of(self.path) if self.method == "POST" else None

    @cached_property
    def json(self) -> Any:
        """None if it is not JSON, or is packed in a way that we do not read."""
        try:
            return decode(self._unpacked())
        except (UnreadableError, RecursionError, zlib.error, zstandard.ZstdError):
            return None

    @cached_property
    def body(self) -> Body | None:
        """If the request is a step of a conversation."""
        body = self.json if self.api else None
        return body if isinstance(body, dict) and find_envelope(body) else None

    @property
    def model(self) -> str | None:
        in_path = _GEMINI_MODEL.search(self.path) if self.api == "gemini" else None
        return in_path[0] if in_path else as_text((self.body or {}).get("model")) or None

    @cached_property
    def owner(self) -> str:
        """A digest of the request's keys, wherever they stand. It ends the name of each conversation."""
        values = [value.decode("latin-1") for name, value in self.headers if _CREDENTIAL.search(name)]
        values += (value for name, value in parse_qsl(self.query) if name in ("key", "access_token"))
        keys = sorted({re.sub(r"(?i)^bearer\s+", "", value.strip()) for value in values})
        return blake2b(ascii(keys).encode(), digest_size=10, person=b"compactdiff").hexdigest()

    @property
    def key(self) -> str | None:
        """What the caller, or the agent by itself, calls the conversation."""
        return next(filter(None, map(self.header, (CONVERSATION_HEADER, *_AGENTS_HEADERS))), None)

    def name(self, key: str) -> str:
        """In the store. No key that one account chooses can name another's conversation."""
        if len(key) > _LONGEST_KEY or not key.isprintable():
            key = blake2b(ascii(key).encode(), digest_size=16).hexdigest()
        return f"{key}@{self.owner}"

    def with_body(self, body: Body) -> "Incoming":
        """Equal bodies give equal bytes. Half a surrogate pair goes back as the escape that it came as."""
        if body == self.body:
            return self
        text = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        headers = [pair for pair in self.headers if pair[0] != b"content-encoding"]
        return replace(self, headers=headers, content=text.encode(errors="backslashreplace"))

    def asking(self, body: Body) -> "Incoming":
        """A call of our own with this request's key, and not streamed."""
        path, query = self.path, self.query
        if self.api == "gemini":
            body = dict(body)
            path = _GEMINI_MODEL.sub(lambda _: str(body["model"]), path).replace(":streamG", ":g")
            query = "&".join(field for field in query.split("&") if field != "alt=sse")
            del body["model"]
        made = self.with_body(body)
        headers = [pair for pair in made.headers if pair[0] != b"accept" and b"idempotency" not in pair[0]]
        return replace(made, path=path, query=query, headers=headers)

    def _unpacked(self) -> bytes:
        """Cut at the limit, which leaves no JSON."""
        packing = (self.header("content-encoding") or "identity").lower()
        if packing in ("gzip", "deflate"):
            return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(self.content, self.limit)
        if packing == "zstd":
            return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(self.content)).read(self.limit)
        return self.content if packing == "identity" else b""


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
            events = (event for event in _events(self.content) if event.get("type") not in BEFORE_OUTPUT)
            if first := next(events, None):
                is_failure = first.get("type") in FAILURES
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
        if isinstance(whole, list):
            return assembled(as_dicts(whole))
        return as_dict(as_dict(whole).get("response")) or as_dict(whole)


class Upstream:
    """The provider: the one place that requests go to."""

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

    async def ask(self, incoming: Incoming, body: Body) -> Body:
        """A call of our own, with this request's key."""
        answer = await self.open(incoming.asking(body))
        try:
            await answer.read()
        finally:
            await answer.close()
        if answer.status >= 300:  # Not its words: a provider may quote the key that it refused.
            raise CompactdiffError(f"the summariser's request got status {answer.status}")
        return answer.reply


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
