"""Serve diff, recall, filter, select and peek to an MCP client, over standard input and output."""

import sys
from pathlib import Path

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.context.errors import InputError
from compactdiff.curate.peeking import DEFAULT_BUDGET
from compactdiff.curate.tool import Roots


def configure(parser: Parser) -> None:
    parser.value("roots", "ROOT", "the folders whose files may be read (default: this one)", nargs="*")
    parser.number("--budget", "the most tokens in one answer", default=DEFAULT_BUDGET)
    parser.add_store()


def run(arguments: Arguments) -> None:
    roots = Roots(arguments.roots or _this_folder())
    from compactdiff.integrations.mcp import serve

    if sys.stdin.isatty():
        output.notice("Waiting for an MCP client on standard input; Ctrl-D ends it.")
    with arguments.read_store() as store:
        serve(roots, store, arguments.settings, arguments.budget)


def _this_folder() -> Path:
    """Desktop clients start their servers in / or at home, which nobody means to open to a model."""
    folder = Path.cwd()
    if Path.home().resolve().is_relative_to(folder):
        raise InputError(f"started in {folder}, which holds all your files; name a project's folder as ROOT")
    return folder
