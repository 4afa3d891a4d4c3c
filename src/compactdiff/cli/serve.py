"""Serve the sessions on this machine and in the store as pages, and their figures as Prometheus metrics.
On any address but loopback it requires a token: COMPACTDIFF_TOKEN, or else one that it makes."""

from pathlib import Path

from compactdiff.cli import Parser
from compactdiff.cli.arguments import Arguments
from compactdiff.context.errors import MissingExtraError


def configure(parser: Parser) -> None:
    parser.value("places", "DIR", "(default: the agents' own places)", nargs="*", type=Path, default=[])
    parser.add_address(8377)
    parser.add_store()
    parser.add_masking()


def run(arguments: Arguments) -> None:
    from compactdiff.web.catalog import Catalog

    try:
        from compactdiff.web.server import serve
    except ImportError as error:
        raise MissingExtraError("the server", "web") from error
    catalog = Catalog(arguments.places, arguments.read_store(), arguments.settings, arguments.masking)
    host, port = arguments.host, arguments.port
    serve(catalog, host, port, lambda url: print(f"Serving on {url} (Ctrl-C stops it)", flush=True))
