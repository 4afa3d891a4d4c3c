"""Take a port, and answer on it until stopped."""

import errno
import os
import secrets
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from ipaddress import ip_address
from pathlib import Path

from compactdiff.audit.privacy import Masking
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError, MissingExtraError
from compactdiff.store import Store
from compactdiff.web.catalog import Catalog

try:
    import uvicorn

    from compactdiff.web.app import make_app
    from compactdiff.web.guard import Guard
except ImportError as error:
    raise MissingExtraError("the server", "web") from error

_SHORTEST_TOKEN = 16


def serve(
    places: Sequence[Path],
    store: Store,
    settings: Settings,
    masking: Masking,
    address: tuple[str, int],
    announce: Callable[[str], None],
) -> None:
    """`announce` is given the URL to open, once the port is taken."""
    for place in places:
        if not place.exists():
            raise InputError(f"{place} does not exist; give a folder of logs, or none for the agents' own")
    host, given = address[0], os.environ.get("COMPACTDIFF_TOKEN")
    with _listen(*address) as listener:
        bound, port = listener.getsockname()[:2]
        token = choose_token(bound, given)
        catalog = Catalog([place.resolve() for place in places], store, settings, masking)
        app = make_app(catalog, Guard(host, port, token))
        config = uvicorn.Config(
            app,
            log_level="error",
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        announce(_url(host, bound, port) + (f"?token={token}" if token and not given else ""))
        # Or the signal would end the process with a temporary index, of unmasked text, still on disk.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        catalog.start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            catalog.stop()


def choose_token(bound: str, given: str | None) -> str | None:
    """The user's own on any address; otherwise a new one, unless only this machine can connect."""
    if given and not (len(given.strip()) >= _SHORTEST_TOKEN and given.isascii()):
        raise InputError(f"COMPACTDIFF_TOKEN is too weak; give {_SHORTEST_TOKEN} ASCII characters or more")
    return given or (None if ip_address(bound).is_loopback else secrets.token_urlsafe(24))


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # A name that cannot be encoded gives the second.
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"port {port} is in use; choose another with --port, or 0 for any") from None
        raise InputError(f"cannot listen on {host} port {port} ({error}); check --host and --port") from None


def _url(host: str, bound: str, port: int) -> str:
    name = socket.gethostname() if ip_address(bound).is_unspecified else host
    return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
