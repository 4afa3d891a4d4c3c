"""Print a completion script. For bash, put `eval "$(compactdiff completion bash)"` in ~/.bashrc."""

from argparse import ArgumentParser, Namespace

import shtab

from compactdiff.cli import COMMANDS, Parser, command_parser

_TAKES_A_PATH = ("LOG", "BEFORE", "AFTER", "FILE", "DIR", "PATH", "ROOT")


def configure(parser: Parser) -> None:
    parser.value("shell", None, "the shell", choices=shtab.SUPPORTED_SHELLS)


def run(arguments: Namespace) -> str:
    parser = ArgumentParser(prog="compactdiff")
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, parents=[command_parser(name)], add_help=False)
        for action in command._actions:
            if str(action.metavar).startswith(_TAKES_A_PATH):
                action.complete = shtab.FILE  # type: ignore[attr-defined]
    return shtab.complete(parser, arguments.shell)
