"""What `filter` and `peek` share: how a file is named, and how a result is printed."""

import sys
from argparse import ArgumentParser
from typing import get_args

from msgspec.structs import asdict

from compactdiff.cli import options, output
from compactdiff.curate.kinds import TextKind
from compactdiff.curate.result import Result, unsaid_warnings
from compactdiff.render.json import render_json
from compactdiff.render.terminal import harmless


def add_file(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="- is standard input")
    parser.add_argument("--kind", choices=get_args(TextKind), help="(default: detected)")
    parser.add_argument("--encoding", metavar="NAME", help="(default: detected)")
    options.add_format(parser, "text", "json")
    options.add_masking(parser)


def write(result: Result, form: str) -> None:
    if form == "json":
        sys.stdout.write(render_json({key: value for key, value in asdict(result).items() if key != "image"}))
        return
    output.warn(unsaid_warnings(result))
    # A pipe gets the text exactly; a terminal must not obey it.
    text = harmless(result.text) if sys.stdout.isatty() else result.text
    sys.stdout.write(text if text.endswith("\n") or not text else f"{text}\n")
