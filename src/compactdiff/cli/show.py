"""Print the context that the model had just before or just after a compaction."""

import sys
from argparse import ArgumentParser, Namespace

from compactdiff.audit.sides import side_of
from compactdiff.cli import options, output
from compactdiff.formats.providers.openai import write_messages
from compactdiff.render.json import render_json
from compactdiff.render.messages import render_messages


def configure(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("--compaction", type=options.positive, metavar="N", help="(default: the last)")
    parser.add_argument("--side", choices=("before", "after"), default="after", help="(default: after)")
    options.add_format(parser, "text", "json")
    options.add_masking(parser)


def run(arguments: Namespace) -> None:
    messages = side_of(
        options.read_inputs(arguments), arguments.compaction, arguments.side, arguments.masking
    )
    is_json = arguments.format == "json"
    sys.stdout.write(
        render_json(write_messages(messages)) if is_json else render_messages(messages, output.screen())
    )
