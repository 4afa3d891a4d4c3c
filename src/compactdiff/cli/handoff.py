"""Print the handoff of a whole session, to paste after /clear or into another agent."""

import sys
from argparse import ArgumentParser, Namespace

from compactdiff.cli import options, output
from compactdiff.engine.session import session_handoff, whole_past
from compactdiff.facts.reading import originals
from compactdiff.render.terminal import harmless

_BUDGET = 4000


def configure(parser: ArgumentParser) -> None:
    options.add_log(parser)
    parser.add_argument(
        "--budget", type=options.positive, default=_BUDGET, metavar="N", help=f"tokens (default: {_BUDGET})"
    )
    parser.add_argument("--focus", metavar="TEXT", help='what to keep above all, such as "the open TODOs"')
    options.add_settings(parser)


def run(arguments: Namespace) -> None:
    settings = options.read_settings(arguments)
    session = options.read_log(arguments)
    past = whole_past(originals(session), arguments.budget, settings, focus=arguments.focus, cwd=session.cwd)
    text = session_handoff(past) + "\n"
    sys.stdout.write(harmless(text) if sys.stdout.isatty() else text)
    output.warn(past.job.warnings)
