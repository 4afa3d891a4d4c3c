"""Serve diff, recall and the curation tools to any MCP client.

The server is the SDK's low-level class: the tools bring their schemas and check their arguments.
"""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from compactdiff import __version__
from compactdiff.audit.log_index import LogIndex
from compactdiff.audit.privacy import Mask
from compactdiff.audit.recall import Results, models_of, passages_of, recall_from_log, recall_from_store
from compactdiff.audit.report import audit_session
from compactdiff.audit.sides import check_number
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError, MissingExtraError
from compactdiff.context.report import Report
from compactdiff.context.session import Session
from compactdiff.context.text import fenced
from compactdiff.context.tokens import count_text
from compactdiff.curate.result import fit, fits
from compactdiff.curate.tool import Answer, Arguments, Roots, Tool
from compactdiff.curate.tools import Shelf, tools_on
from compactdiff.formats.discovery import newest_session, project_logs, session_by_id
from compactdiff.formats.inputs import load_session
from compactdiff.render.originals import render_passages
from compactdiff.render.prompt import prompt_from, render_prompt
from compactdiff.render.terminal import Screen
from compactdiff.render.text import render_text
from compactdiff.store import Store
from compactdiff.store.recall_tool import speaker
from compactdiff.store.search import DATA, Models

try:
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server
except ImportError:
    raise MissingExtraError("the MCP server", "mcp") from None

_CURATE_EXTRA = ("pathspec", "pypdfium2", "trafilatura", "tree_sitter")
_DIFF = (
    "Show what each compaction of an agent's context lost: the user's rules, decisions, open work and files. "
    "With no arguments it reads this project's newest compacted session, which after a compaction is usually "
    "your own."
)
_RECALL = (
    "Get back the original text of something that a compaction removed, or that was said in an earlier "
    "session. Give `query` to search, by default in all of this project's sessions; or the `id` that a "
    "compactdiff marker shows."
)
_PUT_BACK = (
    "After your context was compacted, get a record of what came before that your summary lacks: the user's "
    "own words, what came of them, and how the work stands. With no arguments it reads this project's newest "
    "compacted session."
)
_SCREEN = Screen(width=2000)  # A model needs no wrapped lines.
_LONGEST_USUAL_TOKEN = 8


class _Source(Arguments, frozen=True, kw_only=True):
    log: Annotated[str, Meta(description="The path of an agent's log.")] = ""
    session: Annotated[str, Meta(description="A session's id, or its start.")] = ""
    conversation: Annotated[str, Meta(description="Instead of a log, a conversation in the store.")] = ""


class _DiffArguments(_Source, frozen=True, kw_only=True):
    after: Annotated[str, Meta(description="If `log` is a snapshot of messages, the later snapshot.")] = ""
    compaction: Annotated[int, Meta(ge=1, description="Only this compaction, counting from 1.")] = 0
    facts: Annotated[bool, Meta(description="List every fact and finding, with its evidence.")] = False


class _RecallArguments(_Source, frozen=True, kw_only=True):
    query: Annotated[str, Meta(max_length=1000, description="A question, a few words or a phrase.")] = ""
    top: Annotated[int, Meta(ge=1, le=50, description="The most matches; 20 by default.")] = 20
    id: Annotated[str, Meta(description="The id of one stored original, such as m3f9a1c07be42.")] = ""
    offset: Annotated[int, Meta(ge=0, description="With `id`: the character to start at.")] = 0


class _HistoryTools:
    """Reads sessions in the agents' default places, logs below the roots, and the store."""

    def __init__(self, roots: Roots, store: Store, settings: Settings) -> None:
        self._roots = roots
        self._store = store
        self._settings = settings
        self._indexing = Lock()

    def tools(self, budget: int) -> dict[str, Tool[Any]]:
        return {
            "diff": Tool("diff", _DIFF, _DiffArguments, self._diff, budget),
            "put_back": Tool("put_back", _PUT_BACK, _Source, self._put_back, budget),
            "recall": Tool("recall", _RECALL, _RecallArguments, self._recall, budget),
        }

    def _diff(self, asked: _DiffArguments) -> Answer:
        if _names_the_store(asked):
            report = self._stored_report(asked.conversation)
        else:
            report = audit_session(self._session(asked, asked.after), self._settings)
        numbered = [compaction for compaction in report.compactions if compaction.index]
        if asked.compaction:
            check_number(asked.compaction, len(numbered))
            numbered = [numbered[asked.compaction - 1]]
            report = replace(report, compactions=tuple(numbered))
        text = _rendered(report, asked.facts)
        if len(numbered) > 1 and not fits(text, asked.budget):
            # Cutting the end would lose the compaction that the agent is living with.
            notice = f"[only the last of {len(numbered)} compactions fits; give `compaction` for another]"
            text = f"{notice}\n{_rendered(replace(report, compactions=(numbered[-1],)), asked.facts)}"
        return Answer(text)

    def _put_back(self, asked: _Source) -> Answer:
        if _names_the_store(asked):
            text, warnings = prompt_from(self._stored_report(asked.conversation)), list[str]()
        else:
            session, hook = self._session(asked), self._settings.hook
            warnings = [f"warning: {Mask('secrets')(warning)}\n" for warning in session.warnings[:1]]
            budget = min(hook.budget, asked.budget - sum(map(count_text, warnings)))
            settings = replace(self._settings, hook=replace(hook, budget=budget))
            text = render_prompt(session, settings, recall="the recall tool")
        return Answer("".join([*warnings, text or "Nothing needs putting back."]))

    def _stored_report(self, conversation: str) -> Report:
        if report := self._store.report(conversation):
            return report
        raise InputError(f"no compaction of {conversation!r} is stored; check the name, or give a log")

    def _recall(self, asked: _RecallArguments) -> Answer:
        if asked.id:
            return Answer(self._original(asked))
        if not asked.query.strip():
            raise InputError("there is nothing to look for; give `query` or `id`")
        if _names_the_store(asked):
            found = recall_from_store(
                asked.query, self._store, asked.conversation, asked.top, models=self._models
            )
        elif asked.log or asked.session:
            found = recall_from_log(asked.query, self._session(asked), asked.top, models=self._models)
        else:
            return self._recall_from_project(asked)
        return _matches(found, asked.budget)

    def _recall_from_project(self, asked: _RecallArguments) -> Answer:
        projects = list(map(project_logs, self._roots.folders))
        logs = [log for _, filed in projects for log in filed]
        if not logs:
            raise InputError(
                f"no agent has a session for {self._roots}; give `log`, `session` or `conversation`"
            )
        with self._indexing:
            warnings = self._index.update(logs)
        found = self._index.recall(
            asked.query, [root for root, _ in projects], asked.top, models=self._models
        )
        return _matches(found, asked.budget, warnings, with_sessions=True)

    @cached_property
    def _index(self) -> LogIndex:
        return LogIndex()

    @cached_property
    def _models(self) -> Models | None:
        return models_of(self._settings)

    def _original(self, asked: _RecallArguments) -> str:
        """An id comes from the text's hash, so whoever has one has seen its marker, in any conversation."""
        original = self._store.fetch(asked.conversation or None, asked.id.strip())
        if original is None:
            raise InputError(f"no original has the id {asked.id!r}; search for its words with `query`")
        [masked] = passages_of([original], self._store, None, "secrets")
        text, start = masked.text, asked.offset
        if start and start >= len(text):
            raise InputError(f"{original.id} has only {len(text)} characters; give a smaller offset")

        def page(end: int) -> str:
            more = f"\n[more follows; go on with offset={end}]" * (end < len(text))
            return f"{DATA}\n[{speaker(original.message)}]\n{fenced(text[start:end])}{more}"

        ends = range(start, min(len(text), start + asked.budget * _LONGEST_USUAL_TOKEN) + 1)
        if fits(page(ends[-1]), asked.budget):
            return page(ends[-1])
        return page(ends[bisect_left(ends, True, key=lambda end: not fits(page(end), asked.budget)) - 1])

    def _session(self, asked: _Source, after: str = "") -> Session:
        if asked.log:
            return load_session(
                self._file(asked.log), self._file(after) if after else None, asked.session or None
            )
        if after:
            raise InputError("`after` has nothing to be compared with; give the earlier snapshot as `log`")
        if asked.session:
            return session_by_id(asked.session)
        for folder in self._roots.folders:
            with suppress(InputError):
                return newest_session(folder)
        raise InputError(
            f"no agent has a compacted session for {self._roots}; give `log`, `session` or `conversation`"
        )

    def _file(self, path: str) -> Path:
        place = self._roots.resolve(path)
        if not place.is_file():  # A pipe would never end.
            raise InputError(f"{path!r} is not a file; give the path of one log")
        return place


def _names_the_store(asked: _Source) -> bool:
    if asked.conversation and (asked.log or asked.session):
        raise InputError("`conversation` reads the store, not a log; leave it out, or `log` and `session`")
    return bool(asked.conversation)


def _rendered(report: Report, facts: bool) -> str:
    warnings = (f"warning: {warning}\n" for warning in report.warnings)
    return "".join([render_text(report, _SCREEN, facts=facts), *warnings])


def _matches(
    found: Results, budget: int, warnings: Sequence[str] = (), *, with_sessions: bool = False
) -> Answer:
    """As many as fit, each whole, so that none is parted from its correction."""
    notes = "".join(f"\nwarning: {warning}" for warning in warnings[:1])
    if not found.count:
        return Answer(f"Nothing matches. Try fewer or other words once, then go on or ask the user.{notes}")

    def text(count: int) -> str:
        more = "\n[there are more matches; other words or a larger `top` show them]" * (found.count > count)
        shown = render_passages(found.passages[:count], _SCREEN, with_sessions=with_sessions)
        return f"{DATA}\n\n{shown}{more}{notes}"

    fitting = bisect_left(range(1, len(found.passages) + 1), True, key=lambda n: not fits(text(n), budget))
    return Answer(fit(text(max(fitting, 1)), budget).text)


def serve(roots: Roots, store: Store, settings: Settings, budget: int) -> None:
    """Answer on standard input and output until the client closes them."""
    tools = _HistoryTools(roots, store, settings).tools(budget)
    if all(map(find_spec, _CURATE_EXTRA)):
        tools |= tools_on(Shelf(roots, partial(store.fetch, None)), budget)

    async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_declared, tools.values())))

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in tools:
            return _result(Answer(f"Error: there is no such tool; call {', '.join(tools)}.", is_error=True))
        return _result(await anyio.to_thread.run_sync(tools[call.name].answer, call.arguments))

    async def run() -> None:
        # While this is open, whatever a library prints goes to standard error.
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    server = Server(
        "compactdiff",
        version=__version__,
        instructions="After your context was compacted, call put_back for a record of what you lost, and "
        f"recall for any original. Paths must be below {roots}.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    anyio.run(run)


def _declared(tool: Tool[Any]) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters,
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )


def _result(answer: Answer) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=answer.text)]
    if answer.image:
        content.append(
            types.ImageContent(type="image", data=answer.image_base64, mime_type=answer.media_type)
        )
    return types.CallToolResult(content=content, is_error=answer.is_error)
