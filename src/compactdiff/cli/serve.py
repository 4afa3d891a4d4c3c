"""Serve the sessions on this machine and in the store as pages, and their figures as Prometheus metrics.
On any address but loopback it requires a token: COMPACTDIFF_TOKEN, or else one that it makes."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from compactdiff.cli import options, store_options
from compactdiff.config.loading import load_settings

_PORT = 8377


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "places", nargs="*", type=Path, default=[], metavar="DIR", help="(default: the agents' own places)"
    )
    parser.add_argument(
        "--port", type=port_number, default=_PORT, metavar="N", help=f"0 is any (default: {_PORT})"
    )
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="(default: 127.0.0.1)")
    store_options.add_store(parser)
    options.add_masking(parser)


def run(arguments: Namespace) -> None:
    from compactdiff.web.server import serve

    settings = load_settings(arguments.config)
    serve(
        arguments.places,
        store_options.read_store(arguments, settings),
        settings,
        arguments.masking,
        (arguments.host, arguments.port),
        lambda url: print(f"Serving on {url} (Ctrl-C stops it)", flush=True),
    )


def port_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**16):
        raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
