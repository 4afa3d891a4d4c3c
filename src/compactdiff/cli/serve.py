"""Serve the sessions on this machine and in the store as pages, and their figures as Prometheus metrics.
On any address but loopback it requires a token: COMPACTDIFF_TOKEN, or else one that it makes."""

from pathlib import Path

from compactdiff.cli import Parser
from compactdiff.cli.arguments import Arguments


def configure(parser: Parser) -> None:
    parser.value("places", "DIR", "(default: the agents' own places)", nargs="*", type=Path, default=[])
    parser.add_address(8377)
    parser.add_store()
    parser.add_masking()


def run(arguments: Arguments) -> None:
    from compactdiff.web.server import serve

    settings, address = arguments.settings, (arguments.host, arguments.port)
    serve(arguments.places, arguments.read_store(), settings, arguments.masking, address, _announce)


def _announce(url: str) -> None:
    print(f"Serving on {url} (Ctrl-C stops it)", flush=True)
