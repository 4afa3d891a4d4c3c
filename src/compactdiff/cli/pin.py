"""Pin a rule: hooks put it back after each compaction, and reports say if it was lost."""

from argparse import Namespace

from compactdiff.cli import Parser, output
from compactdiff.config.loading import own_file
from compactdiff.context.errors import InputError
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import one_line
from compactdiff.integrations.hooks.pins import add_pin, pins, remove_pin
from compactdiff.render.terminal import harmless


def configure(parser: Parser) -> None:
    parser.value("words", "TEXT", "the rule, as the agent should read it", nargs="*")
    parser.flag("--global", "for every project (default: this one)", dest="is_global")
    parser.flag("--list", "list the pinned rules")
    parser.value("--remove", "TEXT|N", "unpin a rule, by its words or its number")


def run(arguments: Namespace) -> None:
    if bool(arguments.words) + arguments.list + (arguments.remove is not None) > 1:
        raise InputError("give only one of TEXT, --list and --remove")
    if arguments.words:
        path = add_pin(text := " ".join(arguments.words), is_global=arguments.is_global)
        output.notice(f"Pinned in {path}." if path else "That rule is already pinned.")
        if mask_secrets(text) != text:
            output.warn(["the rule seems to hold a secret, which that file now shows and hooks will mask"])
    elif arguments.remove is not None:
        output.notice(f"Unpinned “{remove_pin(arguments.remove, is_global=arguments.is_global)}”.")
    elif pinned := pins():
        for number, (text, file) in enumerate(pinned.items(), 1):
            scope = "  (global)" if file == own_file() else ""
            print(f"{number:>2}  {harmless(one_line(mask_secrets(text)))}{scope}")
    else:
        output.notice("No rule is pinned. Add one with: compactdiff pin TEXT")
