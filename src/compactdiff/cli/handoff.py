"""Print the handoff of a whole session, to paste after /clear or into another agent."""

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.engine.session import session_handoff, whole_past
from compactdiff.facts.reading import originals


def configure(parser: Parser) -> None:
    log = "an agent's log, or a list of messages (default: the newest session of this folder)"
    parser.value("log", "LOG", log, nargs="?")
    parser.value("--session", "ID", "the id of a session, or its start")
    parser.number("--budget", "tokens", default=4000)
    parser.value("--focus", "TEXT", 'what to keep above all, such as "the open TODOs"')
    parser.add_settings()


def run(arguments: Arguments) -> None:
    settings, session = arguments.settings, arguments.read_session(compacted=False)
    past = whole_past(originals(session), arguments.budget, settings, focus=arguments.focus, cwd=session.cwd)
    print(output.printable(session_handoff(past)))
    output.warn(past.job.warnings)
