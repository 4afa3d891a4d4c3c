"""Print the context that the model had just before or just after a compaction."""

from compactdiff.audit.sides import side_of
from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.formats.providers.openai import write_messages
from compactdiff.render.json import render_json
from compactdiff.render.messages import render_messages


def configure(parser: Parser) -> None:
    parser.add_inputs()
    parser.number("--compaction", "(default: the last)")
    parser.value("--side", None, choices=("before", "after"), default="after")
    parser.add_format("text", "json")
    parser.add_masking()


def run(arguments: Arguments) -> str:
    messages = side_of(arguments.read_session(), arguments.compaction, arguments.side, arguments.masking)
    if arguments.format == "json":
        return render_json(write_messages(messages))
    return render_messages(messages, output.screen())
