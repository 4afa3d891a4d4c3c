"""Stop a line from being put back or reported in its project. Reports and hook preview --ids show ids."""

from argparse import ArgumentParser, Namespace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from compactdiff.audit.dismissals import every_line
from compactdiff.cli import options, output
from compactdiff.context.errors import InputError
from compactdiff.context.text import shorten
from compactdiff.evaluate.dismissing import dismiss, undo
from compactdiff.formats.discovery import project_sessions
from compactdiff.render.terminal import clip

_QUOTED = 120


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the id of a fact, or of a line of the preview")
    options.add_inputs(parser, "every session of this project")
    parser.add_argument("--undo", action="store_true", help="put it back and report it again")
    parser.add_argument("--list", action="store_true", help="list what is dismissed, by project")
    options.add_settings(parser)
    parser.set_defaults(masking="secrets")


def run(arguments: Namespace) -> None:
    if arguments.list and (arguments.id or arguments.undo):
        raise InputError("give either ID or --list")
    if arguments.undo and not arguments.id:
        raise InputError("--undo needs an ID; see them with: compactdiff dismiss --list")
    if arguments.undo:
        output.notice(f"No longer dismissed: “{shorten(undo(arguments.id).text, _QUOTED)}”")
    elif arguments.id:
        is_named = arguments.log or arguments.session
        sessions = [options.read_inputs(arguments)] if is_named else project_sessions(Path.cwd(), [])
        line = dismiss(arguments.id, sessions, options.read_settings(arguments))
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
