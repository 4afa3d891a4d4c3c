"""Print the signatures that a repository refers to most, within a token budget."""

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.curate.code.repository_map import repository_map


def configure(parser: Parser) -> None:
    parser.value("folder", "DIR", "(default: this folder)", nargs="?", default=".")
    parser.number("--budget", "in tokens", default=2000)
    parser.add_masking()


def run(arguments: Arguments) -> None:
    screen = output.screen()
    text = arguments.mask(repository_map(arguments.folder, budget=arguments.budget).text)
    for line in text.split("\n"):
        print(screen.paint("plain" if line.startswith((" ", "[")) else "accent", line))
