"""Make a coding agent put back what each compaction lost, or print what it would put back."""

import sys
from pathlib import Path

from compactdiff.audit.sides import check_number
from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.context.errors import InputError
from compactdiff.integrations.hooks.agents import AGENTS
from compactdiff.integrations.hooks.installing import MODES, Installation
from compactdiff.render import wording
from compactdiff.render.doctor import render_change
from compactdiff.render.terminal import clip, harmless

_NAMES = ", ".join(AGENTS)
_SHORT_NAMES = {"claude": "claude-code", "gemini": "gemini-cli"}
_FOR_INSTALLING = ("mode", "project", "dry_run")
_FOR_PREVIEW = ("compaction", "unreadable", "ids", "session", "keep", "config")


class _AgentsOrLog(tuple[str, ...]):
    """The names to offer. For `preview` the word is a path, so `run` checks it."""

    def __contains__(self, word: object) -> bool:
        return True


def configure(parser: Parser) -> None:
    parser.add_argument("action", choices=("install", "uninstall", "preview"))
    log = "for preview, a log (default: the newest compacted session of this folder)"
    parser.value("agent", "AGENT|LOG", f"{_NAMES}; {log}", nargs="?", choices=_AgentsOrLog(AGENTS))
    mode = "add to the agent's summary, or write it in its place (default: as installed, else amend)"
    parser.value("--mode", None, mode, choices=MODES)
    parser.flag("--project", "for this folder only (default: everywhere)")
    parser.flag("--dry-run", "show the change without making it")
    parser.number("--compaction", "the one to preview (default: the last)")
    parser.flag("--unreadable", "preview as if the summary were encrypted")
    parser.flag("--ids", "list the preview's lines by id, for dismiss")
    parser.value("--session", "ID", "the id of the session to preview, or its start")
    parser.add_settings()


def run(arguments: Arguments) -> None:
    is_preview = arguments.action == "preview"
    for name in _FOR_INSTALLING if is_preview else _FOR_PREVIEW:
        if getattr(arguments, name):
            raise InputError(f"hook {arguments.action} takes no --{name.replace('_', '-')}; leave it out")
    if is_preview:
        _preview(arguments)
    elif (name := _SHORT_NAMES.get(arguments.agent, arguments.agent)) in AGENTS:
        _change(name, arguments)
    else:
        problem = f"there is no hook for {name!r}" if name else "no agent is named"
        raise InputError(f"{problem}; give one of {_NAMES}")


def _preview(arguments: Arguments) -> None:
    from compactdiff.integrations.hooks.reminders import numbered, record_after  # Loads the engine.

    settings, arguments.log = arguments.settings, arguments.agent
    compactions = numbered(session := arguments.read_session())
    check_number(number := arguments.compaction or len(compactions), len(compactions))
    record = record_after(session, compactions[number - 1], settings, is_unreadable=arguments.unreadable)
    if not record.text:
        output.notice("The hook would add nothing.")
    elif arguments.ids:
        for line in record.lines:
            print(f"{line.id}  {clip(line.text, output.screen().width - len(line.id) - 2)}")
    elif sys.stdout.isatty():
        print(harmless(record.text), flush=True)
        output.notice("To leave a line out, find its id with --ids, then: compactdiff dismiss ID")
    else:
        print(record.text)


def _change(name: str, arguments: Arguments) -> None:
    installation = Installation(name, Path.cwd() if arguments.project else None, arguments.mode)
    installs, hook = arguments.action == "install", f"The hook for {wording.agent(name)}"
    changes = installation.to_install() if installs else installation.to_uninstall()
    if not changes:
        output.notice(f"{hook} is {'already' if installs else 'not'} installed in {installation.path}.")
        return
    for change in changes:
        if change.is_our_file and not arguments.dry_run:
            print(harmless(f"{'Removing' if change.new is None else 'Writing'} {change.path}"))
        else:
            sys.stdout.write(render_change(change.path, change.old, change.new, output.screen()))
    sys.stdout.flush()
    if arguments.dry_run:
        output.notice("Nothing was changed.")
        return
    for change in changes:
        if backup := installation.apply(change):
            output.notice(f"The file as it was is in {backup}.")
    if steps := installation.steps_left(is_installed=installs):
        state = "installed, but needs your consent" if installs else "removed, but the settings still name it"
        output.notice(f"{hook} is {state}; {'; then '.join(steps)}")
    elif installs:
        output.notice(f"{hook} is installed. It takes effect in the next session.")
    else:
        output.notice(f"{hook} is removed.")
