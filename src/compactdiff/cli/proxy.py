"""Stand between any agent and its provider: OpenAI Chat and Responses, Anthropic or Gemini.
On any address but loopback it requires a token: COMPACTDIFF_TOKEN, or else one that it makes."""

import gc
import logging
import os
import signal
import sys
from typing import TYPE_CHECKING

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.store import open_store

if TYPE_CHECKING:
    from compactdiff.proxy.server import Options


def configure(parser: Parser) -> None:
    parser.value("--upstream", "URL", "the provider; a request's path is added to it", required=True)
    parser.add_address(8378)
    add_options(parser)


def add_options(parser: Parser) -> None:
    parser.value(
        "--mode",
        None,
        "watch changes nothing; protect puts back what the agent's own compaction lost; "
        "compact keeps requests within --window",
        choices=("watch", "protect", "compact"),
        default="watch",
    )
    parser.number("--window", "the model's, in tokens (default: 128000)")
    parser.value(
        "--summarizer",
        "MODEL",
        "in compact mode, a model of the upstream's that summarises with the request's key, "
        'or "same" for the request\'s own (default: the one in the settings, if any)',
    )
    parser.number("--max-body", "a larger request gets status 413", "MB", default=64)
    parser.value("--store", "PATH|URL", "a file or a postgresql:// URL (default: as in the settings)")
    parser.add_settings()


def read_options(arguments: Arguments, level: int) -> "Options":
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
    settings = arguments.settings
    return Options(
        settings=settings,
        store=open_store(settings, arguments.store),
        mode=arguments.mode,
        window=arguments.window,
        summarizer=arguments.summarizer,
        megabytes=arguments.max_body,
    )


def run(arguments: Arguments) -> None:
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
