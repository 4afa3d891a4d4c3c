"""Print a stored conversation's originals, in a section for each compaction, or list the conversations."""

from msgspec.structs import replace

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments, require_conversation
from compactdiff.render.originals import render_conversations, render_export, render_export_json


def configure(parser: Parser) -> None:
    parser.value("conversation", "CONVERSATION", "(default: list them all)", nargs="?")
    parser.add_format("markdown", "json")
    parser.add_store()
    parser.add_masking()


def run(arguments: Arguments) -> str:
    store = arguments.read_store()
    if arguments.conversation is None:
        output.notice(arguments.mask(f"Reading the store at {store.location}"))
        stored = [replace(each, id=arguments.mask(each.id)) for each in store.conversations()]
        return arguments.rendered(stored, render_conversations)
    batches = store.batches(arguments.conversation)
    if not batches:
        require_conversation(store, arguments.conversation)
    render = render_export_json if arguments.format == "json" else render_export
    return render(arguments.conversation, batches, arguments.masking)
