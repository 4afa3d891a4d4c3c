"""Find the original text of anything that was said, in the store or in a log.

Given neither, it tries the store, and then all of this project's sessions.
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from compactdiff.audit.log_index import LogIndex
from compactdiff.audit.privacy import Mask
from compactdiff.audit.recall import Results, models_of, passages_of, recall_from_log, recall_from_store
from compactdiff.cli import options, output, store_options
from compactdiff.config.loading import load_settings
from compactdiff.config.settings import Settings
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.formats.discovery import project_logs
from compactdiff.render import wording
from compactdiff.render.json import render_json
from compactdiff.render.originals import render_passages
from compactdiff.store import Store
from compactdiff.store.search import Models


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "query", nargs="?", metavar="QUERY", help="a word, a phrase, a question, or a few words in any order"
    )
    options.add_inputs(parser)
    parser.add_argument(
        "--project", action="store_true", help="look in all of this project's sessions, and not in the store"
    )
    parser.add_argument("--conversation", metavar="NAME", help="look in this stored conversation alone")
    parser.add_argument("--id", metavar="ID", help="print the stored original that a marker names")
    store_options.add_store(parser)
    parser.add_argument(
        "--top", type=options.positive, default=5, metavar="K", help="how many matches (default: 5)"
    )
    parser.add_argument("--whole", action="store_true", help="print whole messages, not just the passage")
    options.add_format(parser, "text", "json")
    options.add_masking(parser)


def run(arguments: Namespace) -> None:
    names_store = any(name is not None for name in (arguments.conversation, arguments.id, arguments.store))
    names_log = arguments.log is not None or arguments.session is not None
    if not (arguments.query or "").strip() and arguments.id is None:
        raise InputError("the query is blank; give a word or a phrase to look for, or --id")
    if arguments.query is not None and arguments.id is not None:
        raise InputError("--id names one original and needs no query; leave one of the two out")
    if names_store and names_log:
        raise InputError("--conversation, --id and --store read the store, not a log; leave one side out")
    if arguments.project and (names_store or names_log):
        raise InputError("--project reads all of this project's sessions; leave it out to read one source")
    settings = load_settings(arguments.config)
    models = models_of(settings) if arguments.id is None else None
    if names_log:
        session = options.read_inputs(arguments)
        hits = recall_from_log(
            arguments.query,
            session,
            arguments.top + 1,
            whole=arguments.whole,
            masking=arguments.masking,
            models=models,
        )
        _print(Results(hits[: arguments.top], len(hits)), arguments)
    elif names_store:
        store = store_options.read_store(arguments, settings)
        _print(_from_store(store, arguments, models), arguments, store)
    else:
        _from_store_or_project(settings, arguments, models)


def _from_store(store: Store, arguments: Namespace, models: Models | None) -> Results:
    if arguments.id is not None:
        if original := store.fetch(arguments.conversation, arguments.id):
            return Results(passages_of([original], store, None, arguments.masking), 1)
        raise InputError(f"no original {arguments.id!r} in {store.location}; search for its words instead")
    shown = {"whole": arguments.whole, "masking": arguments.masking}
    results = recall_from_store(
        arguments.query, store, arguments.conversation, arguments.top, models=models, **shown
    )
    if not results.count and arguments.conversation is not None:
        store_options.require_conversation(store, arguments.conversation)
    return results


def _from_store_or_project(settings: Settings, arguments: Namespace, models: Models | None) -> None:
    project, logs = project_logs(Path.cwd())
    if not arguments.project:
        try:
            store = store_options.read_store(arguments, settings)
            results = _from_store(store, arguments, models)
        except CompactdiffError as error:
            output.warn([str(error)])
        else:
            # A weak match must not hide the sessions.
            if results.count and not (results.is_weak and logs):
                _print(results, arguments, store)
                if logs:
                    output.notice("--project looks in this project's sessions instead.")
                return
    if not logs:
        raise InputError(
            f"no agent has a session for {project}; give a log, or list all with: compactdiff scan"
        )
    output.notice(
        Mask(arguments.masking)(f"Reading sessions of {project} from {wording.count(len(logs), 'log')}")
    )
    index = LogIndex(arguments.masking)
    output.warn(index.update(logs, output.progress))
    results = index.recall(arguments.query, [project], arguments.top, whole=arguments.whole, models=models)
    _print(results, arguments, with_sessions=True)


def _print(
    results: Results, arguments: Namespace, store: Store | None = None, *, with_sessions: bool = False
) -> None:
    if store:
        output.notice(Mask(arguments.masking)(f"Reading the store at {store.location}"))
    if arguments.format == "json":
        sys.stdout.write(render_json(results.passages))
    else:
        sys.stdout.write(render_passages(results.passages, output.screen(), with_sessions=with_sessions))
    if not results.count:
        output.notice("Nothing matches; try fewer or other words.")
    elif results.count > len(results.passages):
        output.notice("There are more matches; --top shows more.")
