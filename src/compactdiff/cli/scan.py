"""List the compacted sessions, with what they lost and what reading files again cost."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from compactdiff.cli import options, output
from compactdiff.evaluate.scan import scan
from compactdiff.render.json import render_json
from compactdiff.render.scan import render_scan


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="(default: the agents' own places)"
    )
    parser.add_argument(
        "--all", action="store_true", help="list sessions with no compaction too, as JSON does"
    )
    options.add_settings(parser)
    options.add_format(parser, "text", "json")
    options.add_masking(parser)


def run(arguments: Namespace) -> None:
    found = scan(arguments.folder, options.read_settings(arguments), arguments.masking, output.progress)
    output.warn(found.warnings)
    sys.stdout.write(
        render_json(found)
        if arguments.format == "json"
        else render_scan(found, output.screen(), every=arguments.all)
    )
