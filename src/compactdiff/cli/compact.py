"""Make a context fit a budget of tokens, and print it in the format that it came in."""

import json
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.session import Session
from compactdiff.engine import api
from compactdiff.engine.preview import preview
from compactdiff.engine.strategies.base import choose_strategy
from compactdiff.formats.inputs import is_log, own_session
from compactdiff.formats.logs import lacking, read_sessions
from compactdiff.formats.providers.envelope import is_message
from compactdiff.formats.providers.openai import write_messages
from compactdiff.formats.snapshots import Snapshot, parse_snapshot, read_snapshot
from compactdiff.formats.source import Source
from compactdiff.formats.writing import write_whole
from compactdiff.render.plan import render_plan
from compactdiff.store import open_store


def configure(parser: Parser) -> None:
    parser.value("file", "FILE", "messages, a request, plain text or an agent's log; - is standard input")
    parser.number("--budget", "tokens for the whole result", required=True)
    parser.value(
        "--strategy",
        "NAME",
        "default, clear, trim, prune, summary, importance, hierarchical, importance-local, "
        "summary-local, or FILE.py:CLASS",
    )
    parser.value("--focus", "TEXT", 'what to keep above all, such as "the open TODOs"')
    parser.add_settings()
    parser.value("--session", "ID", "in a log, the id of a session, or its start")
    store = "keep the originals for recall, in the usual store or in this one (default: write nothing)"
    parser.value("--store", "PATH|URL", store, nargs="?", const=True)
    parser.value("--conversation", "ID", "the name to store the originals under")
    parser.value("--output", "FILE", "write it here, whole or not at all", type=Path)
    parser.flag("--dry-run", "print the plan; call no model, write nothing")


def run(arguments: Arguments) -> None:
    settings, context = arguments.settings, _read_context(arguments.file, arguments.session)
    output.warn(context.warnings)
    is_stored = arguments.store is not None
    strategy = choose_strategy(arguments.strategy, settings)
    job = api.make_job(context.snapshot, arguments.budget, settings, arguments.focus, is_stored=is_stored)
    if context.session and context.session.compactions:
        from compactdiff.engine.session import turns_gone

        job = replace(job, turns_before=turns_gone(context.session, settings))
    if arguments.dry_run:
        plan = preview(job, strategy)
        sys.stdout.write(render_plan(plan, arguments.strategy or settings.compact.strategy, output.screen()))
        return
    _check_output(arguments, context)
    store = open_store(settings, None if arguments.store is True else arguments.store) if is_stored else None
    name = context.session.id if context.session else api.conversation_name(context.snapshot.messages)
    conversation, started = arguments.conversation or name, time.perf_counter()
    result = api.run(job, strategy, context.snapshot, store, conversation)
    duration = time.perf_counter() - started
    text = context.text(result.messages)
    if arguments.output:
        write_whole(arguments.output, text.encode("utf-8", "replace"))
    else:
        sys.stdout.write(output.printable(text))
    output.notice(result.notice)
    if store is not None and result.changed:
        output.notice(f"Stored as conversation {conversation}.")
        try:
            store.record(conversation, result.report, source="engine", duration=duration)
        except CompactdiffError as error:  # The result is out, and its originals are safe.
            output.warn([f"the compaction's report was not stored: {error}"])


def _check_output(arguments: Arguments, context: "_ContextFile") -> None:
    """A log, or a file with lines that were skipped, holds more than what would be written over it."""
    path = arguments.output
    is_input = path and arguments.file != "-" and path.exists() and path.samefile(arguments.file)
    if is_input and (context.session or context.warnings):
        what = "is an agent's log" if context.session else "was not read in full"
        raise InputError(f"{path} {what}, so it is not overwritten; give --output another file")


# Read the one context in a file, and write a context back as that file had it.


@dataclass(frozen=True)
class _ContextFile:
    snapshot: Snapshot
    warnings: tuple[str, ...]
    is_jsonl: bool = False
    session: Session | None = None
    """If the file is a log. Its context is then written as OpenAI chat messages."""

    def text(self, messages: Any) -> str:
        if isinstance(messages, str):
            return messages
        messages = write_messages(messages) if self.session else messages
        values, indent = (messages, None) if self.is_jsonl else ([messages], 2)
        lines = (json.dumps(value, ensure_ascii=False, indent=indent) for value in values)
        # Half an emoji goes back as the escape that it came as.
        return "".join(f"{line}\n" for line in lines).encode("utf-8", "backslashreplace").decode()


def _read_context(location: str, session_id: str | None) -> _ContextFile:
    source = Source.open(location)
    if not is_log(source):
        if session_id:
            raise InputError(f"{source.name} is one snapshot, with no sessions; leave out --session")
        snapshot = read_snapshot(source)
        is_jsonl = snapshot.format != "text" and is_message(next(source.values())[1])
        return _ContextFile(snapshot, source.warnings, is_jsonl)
    sessions = (found for found in read_sessions(source, session_id) if found.messages)
    if (session := own_session(sessions, session_id)) is None:
        raise lacking(source, location, f"session {session_id!r}" if session_id else "current context")
    return _ContextFile(parse_snapshot(session.messages), session.warnings, session=session)
