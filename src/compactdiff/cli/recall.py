"""Find the original text of anything that was said, in the store or in a log.

Given neither, it tries the store, and then all of this project's sessions.
"""

from pathlib import Path
from typing import Any

from compactdiff.audit.log_index import LogIndex
from compactdiff.audit.recall import Results, models_of, passages_of, recall_from_log, recall_from_store
from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments, require_conversation
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.formats.discovery import project_logs
from compactdiff.render import wording
from compactdiff.render.originals import render_passages
from compactdiff.store import Store


def configure(parser: Parser) -> None:
    parser.value("query", "QUERY", "a word, a phrase, a question, or a few words in any order", nargs="?")
    parser.add_inputs()
    parser.flag("--project", "look in all of this project's sessions, and not in the store")
    parser.value("--conversation", "NAME", "look in this stored conversation alone")
    parser.value("--id", "ID", "print the stored original that a marker names")
    parser.add_store()
    parser.number("--top", "how many matches", "K", default=5)
    parser.flag("--whole", "print whole messages, not just the passage")
    parser.add_format("text", "json")
    parser.add_masking()


def run(arguments: Arguments) -> None:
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
    settings = arguments.settings
    search = {
        "top": arguments.top,
        "whole": arguments.whole,
        "models": models_of(settings) if arguments.id is None else None,
    }
    if names_log:
        session = arguments.read_session()
        _print(recall_from_log(arguments.query, session, masking=arguments.masking, **search), arguments)
    elif names_store:
        store = arguments.read_store()
        _print(_from_store(store, arguments, search), arguments, store)
    else:
        _from_store_or_project(arguments, search)


def _from_store(store: Store, arguments: Arguments, search: dict[str, Any]) -> Results:
    if arguments.id is not None:
        if original := store.fetch(arguments.conversation, arguments.id):
            return Results(passages_of([original], store, None, arguments.masking), 1)
        raise InputError(f"no original {arguments.id!r} in {store.location}; search for its words instead")
    results = recall_from_store(
        arguments.query, store, arguments.conversation, masking=arguments.masking, **search
    )
    if not results.count and arguments.conversation is not None:
        require_conversation(store, arguments.conversation)
    return results


def _from_store_or_project(arguments: Arguments, search: dict[str, Any]) -> None:
    project, logs = project_logs(Path.cwd())
    if not arguments.project:
        try:
            store = arguments.read_store()
            results = _from_store(store, arguments, search)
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
    output.notice(arguments.mask(f"Reading sessions of {project} from {wording.count(len(logs), 'log')}"))
    index = LogIndex(arguments.masking)
    output.warn(index.update(logs, output.progress))
    _print(index.recall(arguments.query, [project], **search), arguments, with_sessions=True)


def _print(
    results: Results, arguments: Arguments, store: Store | None = None, *, with_sessions: bool = False
) -> None:
    if store:
        output.notice(arguments.mask(f"Reading the store at {store.location}"))
    print(arguments.rendered(results.passages, render_passages, with_sessions=with_sessions), end="")
    if not results.count:
        output.notice("Nothing matches; try fewer or other words.")
    elif results.count > len(results.passages):
        output.notice("There are more matches; --top shows more.")
