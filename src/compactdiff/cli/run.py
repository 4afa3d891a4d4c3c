"""Run a command through a proxy on a free port, and print on standard error what its compactions lost.
It sets OPENAI_BASE_URL, ANTHROPIC_BASE_URL and GOOGLE_GEMINI_BASE_URL, and exits as the command did."""

import logging
import sys

from compactdiff.cli import Parser, output, proxy
from compactdiff.cli.arguments import Arguments
from compactdiff.render import wording
from compactdiff.render.terminal import Screen
from compactdiff.render.text import render_text


def configure(parser: Parser) -> None:
    parser.value("command", "COMMAND", "after --, with its arguments", nargs="+")
    parser.value("--upstream", "URL", "(default: what those variables say now, or the providers' own)")
    proxy.add_options(parser)


def run(arguments: Arguments) -> int:
    from compactdiff.proxy.running import run_command

    options = proxy.read_options(arguments, logging.WARNING)
    status, requests, reports = run_command(arguments.command, arguments.upstream, options)
    for report in reports:
        print(f"\n{render_text(report, Screen.of(sys.stderr), hints=False)}", end="", file=sys.stderr)
    if reports:
        print("\nEvery fact and message: compactdiff serve", file=sys.stderr)
    elif not requests:
        output.notice(
            "compactdiff: no request came through the proxy; if the command has a base URL of its own, "
            "point that at compactdiff proxy"
        )
    else:
        output.notice(f"compactdiff: no compaction in {wording.count(requests, 'request')}.")
    return status
