"""Take a port, and answer on it until stopped."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from compactdiff.audit.privacy import Masking
from compactdiff.config.listening import choose_token, listen, url_of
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
    with listen(*address) as listener:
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
        announce(url_of(host, bound, port) + (f"?token={token}" if token and not given else ""))
        # Or the signal would end the process with a temporary index, of unmasked text, still on disk.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        catalog.start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            catalog.stop()
