"""Print the meaning of a web page, JSON, a table, a log, a document or code, in fewer tokens."""

import sys
from pathlib import Path
from typing import get_args

from compactdiff.cli import Parser, curated, output
from compactdiff.cli.arguments import Arguments
from compactdiff.curate.content.base import HtmlMode
from compactdiff.curate.filtering import filter_text
from compactdiff.formats.decoding import read_stream


def configure(parser: Parser) -> None:
    curated.add_file(parser)
    parser.number("--budget", "tokens (default: no limit)")
    parser.value("--query", "TEXT", "keep the rows and lines that match it first")
    parser.value("--fields", "A,B.C", "keep only these fields or columns, and ids")
    modes = "the main text, the same with links, or a tree of roles and controls"
    parser.value("--html", None, modes, choices=get_args(HtmlMode), default="text")
    parser.flag("--safe", "drop no value, and leave code and files as they are")
    parser.flag("--save", "keep the original in the store, for recall")
    parser.add_store()


def run(arguments: Arguments) -> None:
    result = filter_text(
        read_stream(sys.stdin.buffer, "standard input") if arguments.file == "-" else Path(arguments.file),
        name="standard input" if arguments.file == "-" else None,
        kind=arguments.kind,
        budget=arguments.budget,
        query=arguments.query,
        fields=arguments.fields and arguments.fields.split(","),
        html=arguments.html,
        outline=not arguments.safe,
        safe=arguments.safe,
        masking=arguments.masking,
        encoding=arguments.encoding,
        store=arguments.read_store() if arguments.save else None,
    )
    sys.stdout.write(curated.rendered(result, arguments.format))
    if result.left_out and arguments.format == "text":
        sizes = f"{result.tokens_before:,} → {result.tokens_after:,} tokens of {result.kind}"
        stored = result.original and f" Get the original with: compactdiff recall --id {result.original}"
        output.notice(f"{sizes}. Left out: {'; '.join(result.left_out)}.{stored or ''}")
