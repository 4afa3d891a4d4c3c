"""List the compacted sessions, with what they lost and what reading files again cost."""

from pathlib import Path

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.evaluate.scan import scan
from compactdiff.render.scan import render_scan


def configure(parser: Parser) -> None:
    parser.value("folder", "DIR", "(default: the agents' own places)", nargs="?", type=Path)
    parser.flag("--all", "list sessions with no compaction too, as JSON does")
    parser.add_settings()
    parser.add_format("text", "json")
    parser.add_masking()


def run(arguments: Arguments) -> str:
    found = scan(arguments.folder, arguments.settings, arguments.masking, output.progress)
    output.warn(found.warnings)
    return arguments.rendered(found, render_scan, every=arguments.all)
