"""The command line. Each command is a module with `configure(parser)` and `run(arguments)`.

Only the chosen command is imported, and argparse stands in for a richer library, because importing one
takes several times as long as the interpreter does to start.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from importlib import import_module

from compactdiff import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

COMMANDS = {
    "diff": "show what each compaction lost",
    "audit": "measure what compaction cost, and pass or fail it in CI",
    "scan": "list sessions with their compactions and worst losses",
    "show": "print the context before or after a compaction",
    "serve": "browse every session in a web page, and serve metrics",
    "proxy": "watch, protect or compact any agent, by one changed base URL",
    "run": "run an agent through the proxy, and print what it lost",
    "handoff": "print a whole session's handoff, to paste into a new one",
    "hook": "make a coding agent put back what its compactions lose",
    "pin": "add a rule that hooks always put back",
    "dismiss": "stop a line from being put back or reported",
    "rules": "suggest lines for AGENTS.md from what you had to repeat",
    "doctor": "say what is installed and found",
    "compact": "make a context fit a budget, and keep what the agent will need",
    "compare": "run the strategies on your own session",
    "recall": "find the original text of anything lost",
    "filter": "print the meaning of a page, JSON, a log or a document in fewer tokens",
    "peek": "print a card for a file, or only the part that you ask for",
    "select": "print the few snippets of a repository that answer a question",
    "map": "print a repository's signatures, ranked by references",
    "mcp": "serve diff, put_back, recall, filter, select and peek to an MCP client",
    "export": "list the stored conversations, or print one's originals",
    "delete": "remove conversations from the store",
    "explain": "say what a finding means and what to do about it",
    "schema": "print the JSON Schema of a report",
    "completion": "print a script that completes these commands in a shell",
    "demo": "run diff on a bundled sample session",
}
_COULD_NOT_RUN, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> "NoReturn":
        from compactdiff.cli.output import notice

        notice(f"compactdiff: {message}; see: {self.prog} --help")
        self.exit(_COULD_NOT_RUN)


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # A log makes many objects and no cycles, so looking for them is wasted, above all on the way out.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    _prepare_streams()
    try:
        status = _run(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("COMPACTDIFF_DEBUG"):
            raise
        from compactdiff.cli.output import report_failure

        report_failure(error)
        if isinstance(error, OSError):
            _discard_output()
        return _COULD_NOT_RUN
    return status


def command_parser(name: str) -> argparse.ArgumentParser:
    module = import_module(f"compactdiff.cli.{name}")
    parser = _Parser(prog=f"compactdiff {name}", description=module.__doc__, allow_abbrev=False)
    module.configure(parser)
    parser.set_defaults(run=module.run)
    return parser


def _run(argv: list[str]) -> int:
    if argv and argv[0] in COMMANDS:
        from compactdiff.config.home import user_home

        os.environ.setdefault("HOME", user_home())
        command = command_parser(argv[0])
        # The intermixed way would take another program's flags, after --, for ours.
        arguments = (command.parse_args if argv[0] == "run" else command.parse_intermixed_args)(argv[1:])
        return arguments.run(arguments) or 0
    parser = _Parser(
        prog="compactdiff", description="See what an LLM agent forgot when it compacted its context."
    )
    parser.add_argument("--version", action="version", version=f"compactdiff {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(argv)
    parser.print_help()
    return 0


def _prepare_streams() -> None:
    """Files and pipes get UTF-8 whatever the locale, a terminal shows what it can, a closed one is empty."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")


def _discard_output() -> None:
    from compactdiff.cli.output import discard

    discard(sys.stdout)
