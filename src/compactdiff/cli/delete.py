"""Remove conversations from the store for good: their originals, events and state."""

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments, require_conversation
from compactdiff.context.errors import InputError
from compactdiff.render.originals import render_deleted


def configure(parser: Parser) -> None:
    parser.value("conversation", "CONVERSATION", "its whole name", nargs="?")
    parser.number("--older-than", "those not written to for so many days", "DAYS")
    parser.flag("--all", "every conversation")
    parser.add_store()


def run(arguments: Arguments) -> str:
    if (arguments.conversation is not None) + (arguments.older_than is not None) + arguments.all != 1:
        raise InputError("say what to delete: give one of CONVERSATION, --older-than DAYS and --all")
    store = arguments.read_store()
    if arguments.all:
        removed = store.delete_all()
    elif arguments.older_than:
        removed = store.delete_older_than(arguments.older_than)
    elif not (removed := store.delete(arguments.conversation)):
        require_conversation(store, arguments.conversation)
    return render_deleted(removed, store.location, output.screen())
