"""Print the meaning of a web page, JSON, a table, a log, a document or code, in fewer tokens."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from compactdiff.cli import curated, options, output, store_options
from compactdiff.curate.content.base import HtmlMode
from compactdiff.curate.filtering import filter_text
from compactdiff.formats.decoding import read_stream


def configure(parser: ArgumentParser) -> None:
    curated.add_file(parser)
    parser.add_argument("--budget", type=options.positive, metavar="N", help="tokens (default: no limit)")
    parser.add_argument("--query", metavar="TEXT", help="keep the rows and lines that match it first")
    parser.add_argument("--fields", metavar="A,B.C", help="keep only these fields or columns, and ids")
    parser.add_argument(
        "--html",
        choices=get_args(HtmlMode),
        default="text",
        help="the main text, the same with links, or a tree of roles and controls (default: text)",
    )
    parser.add_argument(
        "--safe", action="store_true", help="drop no value, and leave code and files as they are"
    )
    parser.add_argument("--save", action="store_true", help="keep the original in the store, for recall")
    store_options.add_store(parser)


def run(arguments: Namespace) -> None:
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
        store=store_options.read_store(arguments) if arguments.save else None,
    )
    curated.write(result, arguments.format)
    if result.left_out and arguments.format == "text":
        stored = (
            f" Get the original with: compactdiff recall --id {result.original}" if result.original else ""
        )
        sizes = f"{result.tokens_before:,} → {result.tokens_after:,} tokens of {result.kind}"
        output.notice(f"{sizes}. Left out: {'; '.join(result.left_out)}.{stored}")
