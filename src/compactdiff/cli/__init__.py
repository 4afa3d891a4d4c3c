"""The command line. Each command is a module with `run(arguments)`, which gives the text to print or an exit
status, and with `configure(parser)` if it takes arguments.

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
    from typing import Any, NoReturn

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


class Parser(argparse.ArgumentParser):
    """It has the kinds of argument that commands take, and the arguments that several of them share."""

    section: "argparse._ArgumentGroup | None" = None
    """The heading in the help under which the next arguments go."""

    def value(self, name: str, metavar: str | None, help: str = "", **details: "Any") -> None:
        """The help ends with the default, unless it puts that in words of its own."""
        if (default := details.get("default")) and "(default:" not in help:
            help = f"{help} (default: {default})".lstrip()
        (self.section or self).add_argument(name, metavar=metavar, help=help, **details)

    def number(self, name: str, help: str, metavar: str = "N", **details: "Any") -> None:
        self.value(name, metavar, help, type=_positive, **details)

    def flag(self, name: str, help: str, **details: "Any") -> None:
        (self.section or self).add_argument(name, action="store_true", help=help, **details)

    def add_inputs(self, default: str = "the newest compacted session of this folder") -> None:
        either = "an agent's log, or the first of two snapshots; - is standard input"
        self.value("log", "LOG|BEFORE", f"{either} (default: {default})", nargs="?")
        self.value("after", "AFTER", "the second snapshot", nargs="?")
        self.value("--session", "ID", "the id of a session, or its start")

    def add_settings(self) -> None:
        self.value("--keep", "TEXT", "a text that must survive; can be repeated", action="append")
        self.value("--config", "FILE", "the settings (default: the project's, if any)")

    def add_store(self) -> None:
        self.value("--store", "PATH|URL", "a file or a postgresql:// URL (default: as in the settings)")
        self.value("--config", "FILE", "the settings (default: your own, if any)")

    def add_judge(self) -> None:
        from compactdiff.config.settings import JUDGES
        from compactdiff.plugins import entry_points

        names = list(dict.fromkeys([*JUDGES, *entry_points("judges")]))
        self.value("--judge", None, "(default: lexical, which is offline)", choices=names)

    def add_address(self, port: int) -> None:
        self.value("--port", "N", "0 is any", type=_port, default=port)
        self.value("--host", "H", default="127.0.0.1")

    def add_format(self, *formats: str) -> None:
        self.value("--format", None, choices=formats, default=formats[0])

    def add_masking(self) -> None:
        group = self.add_mutually_exclusive_group()
        for flag, masking, help in (
            ("--redact", "redact", "also mask e-mail addresses, phone numbers and home paths, for sharing"),
            ("--show-secrets", "none", "do not mask keys and passwords"),
        ):
            group.add_argument(flag, dest="masking", action="store_const", const=masking, help=help)

    def error(self, message: str) -> "NoReturn":
        from compactdiff.cli.output import notice

        notice(f"compactdiff: {message}; see: {self.prog} --help")
        self.exit(_COULD_NOT_RUN)


def _positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # A log makes many objects and no cycles, so looking for them is wasted, above all on the way out.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    _prepare_streams()
    try:
        status = _run(argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        from compactdiff.cli import output

        is_closed = isinstance(error, BrokenPipeError)
        if not is_closed:
            if os.environ.get("COMPACTDIFF_DEBUG"):
                raise
            output.report_failure(error)
        if isinstance(error, OSError):
            output.discard(sys.stdout)
        return _PIPE_CLOSED if is_closed else _COULD_NOT_RUN
    return status


def command_parser(name: str) -> Parser:
    module = import_module(f"compactdiff.cli.{name}")
    parser = Parser(prog=f"compactdiff {name}", description=module.__doc__, allow_abbrev=False)
    if hasattr(module, "configure"):
        module.configure(parser)
    parser.set_defaults(after=None, keep=[], judge=None, masking="secrets")
    return parser


def run_command(name: str, words: list[str]) -> int:
    module, parser = import_module(f"compactdiff.cli.{name}"), command_parser(name)
    # The intermixed way would take another program's flags, after --, for ours.
    parse = parser.parse_args if name == "run" else parser.parse_intermixed_args
    # A command that reads no log, settings or store does not pay for importing `Arguments`.
    result: str | int | None = module.run(parse(words, getattr(module, "Arguments", argparse.Namespace)()))
    if isinstance(result, str):
        sys.stdout.write(result)
        return 0
    return result or 0


def _run(argv: list[str]) -> int:
    if argv and argv[0] in COMMANDS:
        from compactdiff.config.home import user_home

        os.environ.setdefault("HOME", user_home())
        return run_command(argv[0], argv[1:])
    about = "See what an LLM agent forgot when it compacted its context."
    parser = Parser(prog="compactdiff", description=about)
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
