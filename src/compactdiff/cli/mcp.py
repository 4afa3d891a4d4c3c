"""Serve diff, recall, filter, select and peek to an MCP client, over standard input and output."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from compactdiff.cli import options, output, store_options
from compactdiff.config.loading import load_settings
from compactdiff.context.errors import InputError
from compactdiff.curate.peeking import DEFAULT_BUDGET
from compactdiff.curate.roots import Roots


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "roots", nargs="*", metavar="ROOT", help="the folders whose files may be read (default: this one)"
    )
    parser.add_argument(
        "--budget",
        type=options.positive,
        default=DEFAULT_BUDGET,
        metavar="N",
        help=f"the most tokens in one answer (default: {DEFAULT_BUDGET})",
    )
    store_options.add_store(parser)


def run(arguments: Namespace) -> None:
    roots = Roots(arguments.roots or _this_folder())
    from compactdiff.integrations.mcp import serve

    if sys.stdin.isatty():
        output.notice("Waiting for an MCP client on standard input; Ctrl-D ends it.")
    settings = load_settings(arguments.config)
    with store_options.read_store(arguments, settings) as store:
        serve(roots, store, settings, arguments.budget)


def _this_folder() -> Path:
    """Desktop clients start their servers in / or at home, which nobody means to open to a model."""
    folder = Path.cwd()
    if Path.home().resolve().is_relative_to(folder):
        raise InputError(f"started in {folder}, which holds all your files; name a project's folder as ROOT")
    return folder
