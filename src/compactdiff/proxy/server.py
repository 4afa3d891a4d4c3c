"""Take a port, and be the proxy on it."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from compactdiff.config.listening import choose_token, listen, url_of
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError, MissingExtraError
from compactdiff.store import Store

try:
    import uvicorn

    from compactdiff.proxy.app import MEGABYTE, App
except ImportError as error:
    raise MissingExtraError("the proxy", "web") from error

from compactdiff.proxy.calls import Calls
from compactdiff.proxy.modes import Compacting, Protecting, Watching
from compactdiff.proxy.upstream import Upstream

_SECONDS_TO_FINISH = 10
_SECONDS_IDLE = 120
"""Longer than clients keep an idle connection, so that none sends on one that is just being closed."""


@dataclass(frozen=True, kw_only=True)
class Options:
    settings: Settings
    store: Store
    mode: str
    window: int | None
    summarizer: str | None
    megabytes: int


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
        app = App(
            mode=mode,
            calls=Calls(options.settings, options.store),
            upstreams=targets,
            host=host,
            token=choose_token(bound, token),
            limit=options.megabytes * MEGABYTE,
        )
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
