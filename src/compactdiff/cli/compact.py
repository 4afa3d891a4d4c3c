"""Make a context fit a budget of tokens, and print it in the format that it came in."""

import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from compactdiff.cli import options, output
from compactdiff.cli.contexts import ContextFile, read_context
from compactdiff.config.settings import Settings
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.engine.api import compact, conversation_name, make_job
from compactdiff.engine.preview import preview
from compactdiff.engine.strategies.choice import choose_strategy
from compactdiff.formats.writing import write_whole
from compactdiff.render.plan import render_plan
from compactdiff.render.terminal import harmless
from compactdiff.store import Store, open_store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="messages, a request, plain text or an agent's log; - is standard input"
    )
    parser.add_argument(
        "--budget", type=options.positive, required=True, metavar="N", help="tokens for the whole result"
    )
    parser.add_argument(
        "--strategy",
        metavar="NAME",
        help="default, clear, trim, prune, summary, importance, hierarchical, importance-local, "
        "summary-local, or FILE.py:CLASS",
    )
    parser.add_argument("--focus", metavar="TEXT", help='what to keep above all, such as "the open TODOs"')
    options.add_settings(parser)
    parser.add_argument("--session", metavar="ID", help="in a log, the id of a session, or its start")
    parser.add_argument(
        "--store",
        nargs="?",
        const=True,
        metavar="PATH|URL",
        help="keep the originals for recall, in the usual store or in this one (default: write nothing)",
    )
    parser.add_argument("--conversation", metavar="ID", help="the name to store the originals under")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write it here, whole or not at all")
    parser.add_argument("--dry-run", action="store_true", help="print the plan; call no model, write nothing")


def run(arguments: Namespace) -> None:
    settings = options.read_settings(arguments)
    context = read_context(arguments.file, arguments.session)
    output.warn(context.warnings)
    (_show_plan if arguments.dry_run else _compact)(arguments, context, settings)


def _show_plan(arguments: Namespace, context: ContextFile, settings: Settings) -> None:
    is_stored = arguments.store is not None
    job = make_job(context.snapshot, arguments.budget, settings, focus=arguments.focus, is_stored=is_stored)
    plan = preview(job, choose_strategy(arguments.strategy, settings))
    sys.stdout.write(render_plan(plan, arguments.strategy or settings.compact.strategy, output.screen()))


def _compact(arguments: Namespace, context: ContextFile, settings: Settings) -> None:
    _check_output(arguments, context)
    store = None if arguments.store is None else _store(arguments.store, settings)
    conversation = arguments.conversation or context.session or conversation_name(context.snapshot.messages)
    started = time.perf_counter()
    result = compact(
        context.snapshot,
        arguments.budget,
        store=store,
        conversation=conversation,
        strategy=arguments.strategy,
        focus=arguments.focus,
        config=settings,
    )
    duration = time.perf_counter() - started
    text = context.text(result.messages)
    if arguments.output:
        write_whole(arguments.output, text.encode("utf-8", "replace"))
    else:
        sys.stdout.write(harmless(text) if sys.stdout.isatty() else text)
    output.notice(result.notice)
    if store is not None and result.changed:
        output.notice(f"Stored as conversation {conversation}.")
        try:
            store.record(conversation, result.report, source="engine", duration=duration)
        except CompactdiffError as error:  # The result is out, and its originals are safe.
            output.warn([f"the compaction's report was not stored: {error}"])


def _store(place: str | bool, settings: Settings) -> Store:
    if isinstance(place, str):
        return Store(place, retention_days=settings.store.retention_days)
    return open_store(settings)


def _check_output(arguments: Namespace, context: ContextFile) -> None:
    """A log, or a file with lines that were skipped, holds more than what would be written over it."""
    path = arguments.output
    is_input = path and arguments.file != "-" and path.exists() and path.samefile(arguments.file)
    if is_input and (context.session or context.warnings):
        what = "is an agent's log" if context.session else "was not read in full"
        raise InputError(f"{path} {what}, so it is not overwritten; give --output another file")
