"""Stop a line from being put back or reported in its project. Reports and hook preview --ids show ids."""

from itertools import groupby
from operator import attrgetter
from pathlib import Path

from compactdiff.audit.dismissals import every_line
from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.context.errors import InputError
from compactdiff.context.text import shorten
from compactdiff.evaluate.dismissing import dismiss, undo
from compactdiff.formats.discovery import project_sessions
from compactdiff.render.terminal import clip

_QUOTED = 120


def configure(parser: Parser) -> None:
    parser.value("id", "ID", "the id of a fact, or of a line of the preview", nargs="?")
    parser.add_inputs("every session of this project")
    parser.flag("--undo", "put it back and report it again")
    parser.flag("--list", "list what is dismissed, by project")
    parser.add_settings()


def run(arguments: Arguments) -> None:
    if arguments.list and (arguments.id or arguments.undo):
        raise InputError("give either ID or --list")
    if arguments.undo and not arguments.id:
        raise InputError("--undo needs an ID; see them with: compactdiff dismiss --list")
    if arguments.undo:
        output.notice(f"No longer dismissed: “{shorten(undo(arguments.id).text, _QUOTED)}”")
    elif arguments.id:
        is_named = arguments.log or arguments.session
        sessions = [arguments.read_session()] if is_named else project_sessions(Path.cwd(), [])
        line = dismiss(arguments.id, sessions, arguments.settings)
        output.notice(f"Dismissed in {line.project}: “{shorten(line.text, _QUOTED)}”")
        output.notice(f"To undo that: compactdiff dismiss --undo {line.id}")
    else:
        _list()


def _list() -> None:
    screen, project_of = output.screen(), attrgetter("project")
    if not (lines := sorted(every_line(), key=project_of)):
        output.notice("Nothing is dismissed.")
    for project, own in groupby(lines, project_of):
        print(screen.paint("strong", project))
        for line in own:
            print(f"  {screen.paint('plain', line.id)}  {clip(line.text, screen.width - len(line.id) - 4)}")
