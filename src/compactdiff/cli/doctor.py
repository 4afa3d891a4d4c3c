"""Say what is installed and found: extras, settings, the store, and each agent's logs and hook."""

from compactdiff.cli import Parser
from compactdiff.cli.arguments import Arguments
from compactdiff.integrations.hooks.checkup import check_up
from compactdiff.render.doctor import render_checks


def configure(parser: Parser) -> None:
    parser.add_format("text", "json")


def run(arguments: Arguments) -> str:
    return arguments.rendered(check_up(), render_checks)
