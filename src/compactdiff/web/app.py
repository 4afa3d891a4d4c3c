"""The routes. They only read, and name a session by a key that the catalog gave it."""

from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from compactdiff.audit.privacy import Mask
from compactdiff.context.errors import CompactdiffError
from compactdiff.monitor.metrics import CONTENT_TYPE, exposition
from compactdiff.web import pages
from compactdiff.web.catalog import Catalog
from compactdiff.web.entries import Entry
from compactdiff.web.guard import Guard
from compactdiff.web.listing import Choice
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
    async def guarded(request: Request, answer: RequestResponseEndpoint) -> Response:
        response = await guard.intercept(request) or await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    views = _Views(catalog)
    routes = [
        Route("/", views.index),
        Route("/version", views.version),
        Route("/search", views.search),
        Route("/search/version", views.search_version),
        Route("/sessions/{key}", views.session),
        Route("/sessions/{key}/passage", views.passage),
        Route("/sessions/{key}/version", views.session_version),
        Route("/metrics", views.metrics),
        Route("/compaction_metrics", views.metrics),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guarded)],
        exception_handlers={404: views.not_found, CompactdiffError: views.unreadable},
    )


class _Views:
    """None is a coroutine, so Starlette runs each on a thread and a long audit holds up no other."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def index(self, request: Request) -> Response:
        catalog, query = self._catalog, request.query_params
        return respond(pages.index_page(catalog.listing, catalog.places, Choice.of(query), query.get("at")))

    def version(self, _: Request) -> Response:
        return PlainTextResponse(self._catalog.listing.version)

    def search(self, request: Request) -> Response:
        catalog, chosen = self._catalog, Choice.of(request.query_params)
        if not chosen.q:
            return RedirectResponse("/", 303)
        version = catalog.progress  # Read first, so that the page is never newer than its results.
        return respond(pages.search_page(catalog.listing, chosen, search(catalog, chosen), version))

    def search_version(self, _: Request) -> Response:
        return PlainTextResponse(self._catalog.progress)

    def passage(self, request: Request) -> Response:
        """Only the session's report can tell where a hit stands, so that is left until one is chosen."""
        entry, query = self._entry(request), request.query_params
        position = position_of(query.get("spot", ""), self._catalog.report(entry))
        view = {"search": query.get("search", ""), "message": position or ""}
        return RedirectResponse(f"/sessions/{entry.address.key}#{urlencode(view)}", 303)

    def session(self, request: Request) -> Response:
        entry = self._entry(request)
        return respond(pages.session_page(self._catalog.report(entry), entry))

    def session_version(self, request: Request) -> Response:
        return PlainTextResponse(self._entry(request).version)

    def metrics(self, _: Request) -> Response:
        # Counters that grew with the first scan would look like new compactions.
        self._catalog.scanned.wait(_PATIENCE)
        return Response(exposition(self._catalog.listing.observations), media_type=CONTENT_TYPE)

    def not_found(self, _: Request, __: Exception) -> Response:
        text = "The server has found no such page or session. Its log may have been moved, or not read yet."
        return respond(pages.problem_page("Not found.", text), 404)

    def unreadable(self, _: Request, error: Exception) -> Response:
        return respond(
            pages.problem_page("It could not be read.", Mask(self._catalog.masking)(str(error))), 503
        )

    def _entry(self, request: Request) -> Entry:
        if entry := self._catalog.entry(request.path_params["key"]):
            return entry
        raise HTTPException(404)
