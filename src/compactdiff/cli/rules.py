"""Suggest lines for AGENTS.md or CLAUDE.md: what you said in several sessions, or a compaction lost."""

import sys
from pathlib import Path

from compactdiff.audit.dismissals import project_of
from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.context.errors import InputError
from compactdiff.context.masking import SECRET
from compactdiff.evaluate.rules import Suggestions, add_lines, suggest_rules, usual_file
from compactdiff.formats.discovery import project_sessions, sessions_below
from compactdiff.render import wording
from compactdiff.render.rules import render_rules, rule_lines
from compactdiff.render.terminal import harmless


def configure(parser: Parser) -> None:
    parser.value("place", "DIR|LOG", "logs (default: this project's sessions)", nargs="?", type=Path)
    parser.flag("--write", "add the lines to this project's rules file")
    parser.value(
        "--file", None, "the one to write (default: AGENTS.md, or CLAUDE.md if only that exists)", type=Path
    )
    parser.add_settings()
    parser.add_judge()
    parser.add_format("text", "markdown", "json")
    parser.add_masking()


def run(arguments: Arguments) -> None:
    place, unread = arguments.place, list[str]()
    if place and not place.exists():
        raise InputError(f"{place} does not exist; give a folder of logs, or none for this project's")
    if arguments.file and not arguments.write:
        raise InputError("--file names what --write changes; add --write")
    if arguments.write and arguments.masking != "secrets":
        raise InputError("--write masks secrets and nothing else; leave out --redact and --show-secrets")
    if place:
        sessions = ((project_of(s.cwd) if s.cwd else "", s) for s in sessions_below(place, unread))
    else:
        sessions = ((project_of(None), session) for session in project_sessions(Path.cwd(), unread))
    found = suggest_rules(sessions, arguments.settings, arguments.masking, output.notice)
    output.warn(map(arguments.mask, [*unread, *found.warnings]))
    if arguments.format == "markdown":
        sys.stdout.write(rule_lines(found))
    else:
        sys.stdout.write(arguments.rendered(found, render_rules, is_written=arguments.write))
    if arguments.write:
        sys.stdout.flush()
        _write(found, arguments.file)


def _write(found: Suggestions, path: Path | None) -> None:
    here = project_of(None)
    projects = [project for project in found.projects if project.rules]
    own = [project for project in projects if project.project == here] or projects
    if len(own) > 1 or (own and own[0].project != here and not path):
        raise InputError("those rules are of other projects; run this in one, or give its logs and --file")
    path = path or usual_file(here)
    lines = [harmless(rule.line) for project in own for rule in project.rules if SECRET not in rule.line]
    added = add_lines(path, lines)
    lines_added = wording.count(len(added), "line")
    output.notice(f"Added {lines_added} to {path}." if added else "Nothing was written.")
