"""Say what a finding means and what to do about it."""

from argparse import Namespace

from compactdiff.cli import Parser, output
from compactdiff.config.checking import suggest
from compactdiff.context.errors import InputError
from compactdiff.context.findings import EXPLANATIONS
from compactdiff.render.explanation import render_codes, render_explanation


def configure(parser: Parser) -> None:
    parser.value("code", "CODE", "such as lost-rule (default: list them all)", nargs="?")


def run(arguments: Namespace) -> str:
    code = arguments.code
    if code is not None and code not in EXPLANATIONS:
        raise InputError(f"there is no finding {code!r}; {suggest(code, EXPLANATIONS)}")
    return render_explanation(code, output.screen()) if code else render_codes(output.screen())
