"""Decide whether a request may be answered at all."""

from urllib.parse import quote, unquote, unquote_plus, urlencode

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from compactdiff.config.listening import LOOPBACK_NAMES, digest, host_name, is_other_origin, is_same
from compactdiff.web.pages import respond, sign_in_page

_LARGEST_FORM = 4096


class Guard:
    """With no token, only a loopback name may be asked for: that defeats DNS rebinding.

    With one, any name may, as a page on another site has neither the token nor the cookie.
    """

    def __init__(self, host: str, port: int, token: str | None) -> None:
        self._names = LOOPBACK_NAMES | {host.lower()}
        self._cookie = f"compactdiff-{port}"  # Browsers share cookies among a host's ports.
        self._token = token

    async def intercept(self, request: Request) -> Response | None:
        """The answer to give in place of the page, if any."""
        host = request.headers.get("host", "")
        if not self._token and host_name(host) not in self._names:
            return _refusal(
                403, "this server answers only at localhost; set COMPACTDIFF_TOKEN for other names"
            )
        if _is_cross_site(request, host):
            return _refusal(403, "requests from other sites are refused; open the server's own address")
        if not self._token:
            return None
        offered = await _offered_tokens(request)
        if any(map(self._is_token, offered)):
            return self._sign_in(request)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._is_token(bearer.strip()):
            return None
        if is_same(request.cookies.get(self._cookie, ""), self._pass):
            return None
        response = _refusal(401, "a token is needed; send Authorization: Bearer TOKEN")
        if "text/html" in request.headers.get("accept", ""):
            response = respond(sign_in_page(has_failed=bool(offered)), 401)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    @property
    def _pass(self) -> str:
        """What the cookie holds, so that the token itself is not kept in the browser."""
        return digest(f"cookie {self._token}").hex()

    def _is_token(self, given: str) -> bool:
        return is_same(given, (self._token or "").strip())

    def _sign_in(self, request: Request) -> Response:
        """The redirect leads where the reader was going on this server, and leaves the token out."""
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        response = RedirectResponse(f"/{quote(request.scope['path'].lstrip('/'))}{query and '?'}{query}", 303)
        is_secure = request.scope["scheme"] == "https"
        response.set_cookie(self._cookie, self._pass, httponly=True, samesite="lax", secure=is_secure)
        return response


async def _offered_tokens(request: Request) -> list[str]:
    """From the address or the form. A token that was pasted into an address has its plus signs unescaped."""
    fields = request.scope["query_string"].split(b"&")
    if request.method == "POST" and 0 < int(request.headers.get("content-length", 0)) <= _LARGEST_FORM:
        fields += (await request.body()).split(b"&")
    values = [field[6:].decode("latin-1") for field in fields if field.startswith(b"token=")]
    return [read(value).strip() for value in values for read in (unquote, unquote_plus)]


def _is_cross_site(request: Request, host: str) -> bool:
    """Following a link to here is allowed; being fetched or embedded by another site is not."""
    if is_other_origin(request.headers.get("origin"), host):
        return True
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return is_foreign and request.headers.get("sec-fetch-dest") != "document"


def _refusal(status: int, reason: str) -> Response:
    return PlainTextResponse(f"compactdiff: {reason}\n", status)
