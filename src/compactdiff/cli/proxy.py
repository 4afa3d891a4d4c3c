"""Stand between any agent and its provider: OpenAI Chat and Responses, Anthropic or Gemini.
On any address but loopback it requires a token: COMPACTDIFF_TOKEN, or else one that it makes."""

import gc
import logging
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from compactdiff.cli import options, output
from compactdiff.cli.serve import port_number
from compactdiff.store import open_store

if TYPE_CHECKING:
    from compactdiff.proxy.server import Options

_PORT = 8378
_MEGABYTES = 64


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--upstream", required=True, metavar="URL", help="the provider; a request's path is added to it"
    )
    parser.add_argument(
        "--port", type=port_number, default=_PORT, metavar="N", help=f"0 is any (default: {_PORT})"
    )
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="(default: 127.0.0.1)")
    add_options(parser)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--mode",
        choices=("watch", "protect", "compact"),
        default="watch",
        help="watch changes nothing; protect puts back what the agent's own compaction lost; "
        "compact keeps requests within --window (default: watch)",
    )
    parser.add_argument(
        "--window", type=options.positive, metavar="N", help="the model's, in tokens (default: 128000)"
    )
    parser.add_argument(
        "--summarizer",
        metavar="MODEL",
        help="in compact mode, a model of the upstream's that summarises with the request's key, "
        'or "same" for the request\'s own (default: the one in the settings, if any)',
    )
    parser.add_argument(
        "--max-body",
        type=options.positive,
        default=_MEGABYTES,
        metavar="MB",
        help=f"a larger request gets status 413 (default: {_MEGABYTES})",
    )
    parser.add_argument(
        "--store", metavar="PATH|URL", help="a file or a postgresql:// URL (default: as in the settings)"
    )
    options.add_settings(parser)


def read_options(arguments: Namespace, level: int) -> "Options":
    """It also readies the process to serve: the library's log, from this level up, goes to standard error."""
    from compactdiff.proxy.server import Options

    # The command line all but turns the collector off, which suits only a process that soon ends.
    gc.freeze()
    gc.set_threshold(10_000, 2, 10)
    log = logging.getLogger("compactdiff")
    log.addHandler(_Notices())
    log.setLevel(level)
    if arguments.window and arguments.mode != "compact":
        output.warn([f"--window does nothing in {arguments.mode} mode; add --mode compact"])
    settings = options.read_settings(arguments)
    return Options(
        settings=settings,
        store=open_store(settings, arguments.store),
        mode=arguments.mode,
        window=arguments.window,
        summarizer=arguments.summarizer,
        megabytes=arguments.max_body,
    )


def run(arguments: Namespace) -> None:
    from compactdiff.proxy.server import TOKEN_HEADER, running

    chosen, given = read_options(arguments, logging.INFO), os.environ.get("COMPACTDIFF_TOKEN")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with running({"": arguments.upstream}, chosen, arguments.host, arguments.port, given) as proxy:
        print(f"Proxy on {proxy.url} in {chosen.mode} mode (Ctrl-C stops it)", flush=True)
        if proxy.app.token and not given:
            print(f"Send the header {TOKEN_HEADER}: {proxy.app.token}", flush=True)
        while proxy.thread.is_alive():
            proxy.thread.join(1)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        output.notice(record.getMessage())
