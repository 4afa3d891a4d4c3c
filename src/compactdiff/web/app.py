"""The routes. They only read, and name a session by a key that the catalog gave it."""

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
from compactdiff.web.search import search_originals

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
        Route("/sessions/{key}", views.session),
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
        if not (query := Choice.of(request.query_params).q):
            return RedirectResponse("/", 303)
        return respond(
            pages.search_page(
                query, search_originals(self._catalog, query, Choice.of(request.query_params).start)
            )
        )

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
        if entry := self._catalog.listing.entries.get(request.path_params["key"]):
            return entry
        raise HTTPException(404)
