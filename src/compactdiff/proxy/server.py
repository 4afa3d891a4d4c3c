"""Take a port, and be the proxy on it."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

from compactdiff.config.listening import (
    LOOPBACK_NAMES,
    choose_token,
    host_name,
    is_other_origin,
    is_same,
    listen,
    url_of,
)
from compactdiff.config.settings import Settings
from compactdiff.context.errors import CompactdiffError, InputError, MissingExtraError
from compactdiff.context.masking import mask_secrets
from compactdiff.engine.bridge import in_a_thread
from compactdiff.render.json import render_json
from compactdiff.store import Store, StoreError

try:
    import httpx
    import uvicorn
    from starlette.responses import Response
    from starlette.types import Receive, Scope, Send
except ImportError as error:
    raise MissingExtraError("the proxy", "web") from error

from compactdiff.proxy.calls import CALLS
from compactdiff.proxy.modes import Compacting, Protecting, Watching
from compactdiff.proxy.wire import Incoming, Upstream

TOKEN_HEADER = "x-compactdiff-token"
_MEGABYTE = 2**20
_CALLS_PATH = "/compactdiff/v1/"
_SECONDS_TO_FINISH = 10
_SECONDS_IDLE = 120
"""Longer than clients keep an idle connection, so that none sends on one that is just being closed."""

_log = logging.getLogger("compactdiff")


@dataclass(frozen=True, kw_only=True)
class Options:
    settings: Settings
    store: Store
    mode: str
    window: int | None
    summarizer: str | None
    megabytes: int


class _RefusalError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class App:
    """The ASGI application: it lets a request in, reads it, and relays its answer."""

    mode: Watching
    options: Options
    upstreams: Mapping[str, Upstream]
    """By the start of the path, which is left out of the request. The proxy's one upstream is under ""."""
    host: str
    token: str | None
    steps: int = 0
    """How many requests to a model came."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, query = (scope[part].decode("latin-1") for part in ("raw_path", "query_string"))
        limit = self.options.megabytes * _MEGABYTE
        incoming = Incoming(scope["method"], path, query, scope["headers"], b"", limit)
        try:
            self._admit(incoming)
            content = await self._content(incoming, receive)
            if content is None:
                return
            incoming = replace(incoming, content=content)
            if path.startswith(_CALLS_PATH):
                await _json(200, await self._call(incoming))(scope, receive, send)
            else:
                await self._forward_until_cancelled(incoming, receive, send)
        except _RefusalError as refusal:
            # Every provider's SDK finds its message in this shape.
            error = {
                "type": "compactdiff_error",
                "code": refusal.status,
                "message": f"compactdiff: {refusal}",
            }
            await _json(refusal.status, {"type": "error", "error": error})(scope, receive, send)

    def _admit(self, incoming: Incoming) -> None:
        """With no token, only a loopback name may be asked for: that defeats DNS rebinding."""
        host = incoming.header("host") or ""
        is_foreign = incoming.header("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or is_other_origin(incoming.header("origin"), host):
            raise _RefusalError(403, "calls from web pages are refused; call from your own server")
        if self.token is None and host_name(host) not in LOOPBACK_NAMES | {self.host.lower()}:
            raise _RefusalError(
                403, "this proxy answers only at localhost; set COMPACTDIFF_TOKEN for other names"
            )
        if self.token and not is_same(incoming.header(TOKEN_HEADER) or "", self.token.strip()):
            raise _RefusalError(401, f"the proxy's token is needed; send it in the header {TOKEN_HEADER}")
        if not incoming.path.startswith("/") or ".." in unquote(incoming.path).split("/"):
            raise _RefusalError(400, "only paths below the upstream are served; use the proxy as a base URL")
        if (incoming.header("upgrade") or "").lower() == "websocket":
            raise _RefusalError(426, "WebSockets are not carried; let the agent use HTTP")

    async def _content(self, incoming: Incoming, receive: Receive) -> bytes | None:
        """None if the caller went away."""
        chunks, size, declared = [], 0, int(incoming.header("content-length") or 0)
        while max(size, declared) <= incoming.limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            if not message.get("more_body") and size <= incoming.limit:
                return b"".join(chunks)
        raise _RefusalError(413, f"the body is over {self.options.megabytes} MB; raise --max-body")

    async def _call(self, incoming: Incoming) -> object:
        call = CALLS.get(incoming.path.removeprefix(_CALLS_PATH))
        if call is None or incoming.method != "POST":
            names = ", ".join(_CALLS_PATH + name for name in CALLS)
            raise _RefusalError(405 if call else 404, f"there is no such call; POST to one of {names}")
        try:
            return await in_a_thread(lambda _: call(incoming, self.options.settings, self.options.store))
        except CompactdiffError as error:
            raise _RefusalError(503 if isinstance(error, StoreError) else 400, str(error)) from None
        except Exception as error:
            raise _RefusalError(500, mask_secrets(f"this is a bug ({error!r}); please report it")) from None

    async def _forward_until_cancelled(self, incoming: Incoming, receive: Receive, send: Send) -> None:
        """When the caller hangs up, so do we, and the provider stops writing."""
        forwarding = asyncio.ensure_future(self._forward(incoming, send))
        hanging_up = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([forwarding, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hanging_up.cancel()
            forwarding.cancel()
        with suppress(asyncio.CancelledError):
            await forwarding

    async def _forward(self, incoming: Incoming, send: Send) -> None:
        start = next((start for start in self.upstreams if incoming.path.startswith(f"{start}/")), None)
        if start is None:
            raise _RefusalError(404, f"no upstream is there; start the path with {', '.join(self.upstreams)}")
        upstream, incoming = self.upstreams[start], replace(incoming, path=incoming.path.removeprefix(start))
        self.steps += bool(incoming.api)
        try:
            answer = await (self.mode.send(incoming, upstream) if incoming.api else upstream.open(incoming))
        except httpx.InvalidURL:
            raise _RefusalError(400, "the path cannot be part of a URL; check the base URL") from None
        except httpx.TransportError as error:  # Not its words, which may quote a header.
            reason = f"{upstream} did not answer ({type(error).__name__}); check --upstream and the network"
            _log.warning("%s", reason)
            raise _RefusalError(502, reason) from None
        # Where the provider breaks off, the server does so too: the stream must not look complete.
        with suppress(httpx.TransportError):
            try:
                await send(
                    {"type": "http.response.start", "status": answer.status, "headers": answer.headers}
                )
                async for chunk in answer.chunks():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            finally:
                await answer.close()
            await send({"type": "http.response.body"})


def _json(status: int, value: object) -> Response:
    return Response(render_json(value), status, media_type="application/json")


@dataclass(frozen=True)
class Running:
    url: str
    app: App
    thread: threading.Thread


@contextmanager
def running(
    upstreams: Mapping[str, str],
    options: Options,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
) -> Iterator[Running]:
    """It serves on a thread. At the end it lets open requests and their audits finish."""
    mode, targets = _mode(options), {start: Upstream(url) for start, url in upstreams.items()}
    with listen(host, port) as listener:
        # Or each answer's body waits 40 ms for its head to be acknowledged. Connections inherit this.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, port = listener.getsockname()[:2]
        app = App(mode, options, targets, host, choose_token(bound, token))
        config = uvicorn.Config(
            app,
            interface="asgi3",
            log_level="critical",  # Its lines quote the query, where Gemini's key may stand.
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=_SECONDS_IDLE,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(
            target=server.run, args=([listener],), name="compactdiff-proxy", daemon=True
        )
        thread.start()
        try:
            yield Running(url_of(host, bound, port).rstrip("/"), app, thread)
        finally:
            server.should_exit = True
            thread.join()
            mode.finish()


def _mode(options: Options) -> Watching:
    if options.mode == "compact":
        return Compacting(options.settings, options.store, options.window, options.summarizer)
    if options.summarizer:
        raise InputError(f"--summarizer does nothing in {options.mode} mode; add --mode compact")
    return (Protecting if options.mode == "protect" else Watching)(options.settings, options.store)
