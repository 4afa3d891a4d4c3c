"""Take a port, and answer on it until stopped."""

import os
import signal
import sys
from collections.abc import Callable
from urllib.parse import urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from compactdiff.audit.privacy import Mask
from compactdiff.config.listening import choose_token, listen, url_of
from compactdiff.context.errors import CompactdiffError
from compactdiff.monitor.metrics import CONTENT_TYPE, exposition
from compactdiff.web import pages
from compactdiff.web.catalog import Catalog
from compactdiff.web.guard import Guard
from compactdiff.web.listing import Choice, Entry
from compactdiff.web.pages import NO_FRAMES, respond
from compactdiff.web.search import position_of, search

_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; {NO_FRAMES}",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With none at all, the sign-in form would come from the origin "null".
    "X-Content-Type-Options": "nosniff",
}
_PATIENCE = 5  # Seconds; Prometheus gives up on a scrape after 10.


def make_app(catalog: Catalog, guard: Guard) -> Starlette:
    """The routes only read, and name a session by a key that the catalog gave it."""

    async def guarded(request: Request, answer: RequestResponseEndpoint) -> Response:
        response = await guard.intercept(request) or await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    # No view is a coroutine, so Starlette runs each on a thread and a long audit holds up no other.
    def index(request: Request) -> Response:
        query = request.query_params
        return respond(pages.index_page(catalog.listing, catalog.places, Choice.of(query), query.get("at")))

    def results(request: Request) -> Response:
        if not (chosen := Choice.of(request.query_params)).q:
            return RedirectResponse("/", 303)
        version = catalog.progress  # Read first, so that the page is never newer than its results.
        return respond(pages.search_page(catalog.listing, chosen, search(catalog, chosen), version))

    def entry_of(request: Request) -> Entry:
        if entry := catalog.entry(request.path_params["key"]):
            return entry
        raise HTTPException(404)

    def session(request: Request) -> Response:
        entry = entry_of(request)
        return respond(pages.session_page(catalog.report(entry), entry))

    def passage(request: Request) -> Response:
        """Only the session's report can tell where a hit stands, so that is left until one is chosen."""
        entry, query = entry_of(request), request.query_params
        position = position_of(query.get("spot", ""), catalog.report(entry))
        view = {"search": query.get("search", ""), "message": position or ""}
        return RedirectResponse(f"/sessions/{entry.address.key}#{urlencode(view)}", 303)

    def metrics(_: Request) -> Response:
        catalog.scanned.wait(_PATIENCE)  # Counters that grew with the first scan would look like compactions.
        return Response(exposition(catalog.listing.observations), media_type=CONTENT_TYPE)

    def not_found(_: Request, __: Exception) -> Response:
        text = "The server has found no such page or session. Its log may have been moved, or not read yet."
        return respond(pages.problem_page("Not found.", text), 404)

    def unreadable(_: Request, error: Exception) -> Response:
        return respond(pages.problem_page("It could not be read.", Mask(catalog.masking)(str(error))), 503)

    routes = [
        Route("/", index),
        Route("/version", lambda _: PlainTextResponse(catalog.listing.version)),
        Route("/search", results),
        Route("/search/version", lambda _: PlainTextResponse(catalog.progress)),
        Route("/sessions/{key}", session),
        Route("/sessions/{key}/passage", passage),
        Route("/sessions/{key}/version", lambda request: PlainTextResponse(entry_of(request).version)),
        Route("/metrics", metrics),
        Route("/compaction_metrics", metrics),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guarded)],
        exception_handlers={404: not_found, CompactdiffError: unreadable},
    )


def serve(catalog: Catalog, host: str, port: int, announce: Callable[[str], None]) -> None:
    """`announce` is given the URL to open, once the port is taken."""
    given = os.environ.get("COMPACTDIFF_TOKEN")
    with listen(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        token = choose_token(bound, given)
        app = make_app(catalog, Guard(host, port, token))
        config = uvicorn.Config(
            app,
            log_level="error",
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        announce(url_of(host, bound, port) + (f"?token={token}" if token and not given else ""))
        # Or the signal would end the process with a temporary index, of unmasked text, still on disk.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        catalog.start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            catalog.stop()
