"""`filter`, `select` and `peek` as an agent's tools."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta
from msgspec.structs import asdict, replace

from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.message import ID_PATTERN
from compactdiff.context.text import well_formed
from compactdiff.context.tokens import count_text
from compactdiff.curate.code.files import Location
from compactdiff.curate.code.selection import select
from compactdiff.curate.content.base import HtmlMode
from compactdiff.curate.filtering import filter_text
from compactdiff.curate.peeking import DEFAULT_BUDGET, peek
from compactdiff.curate.result import Result, fit, unsaid_warnings, warning_lines
from compactdiff.curate.tool import Answer, Arguments, Roots, Tool
from compactdiff.store import StoreOrPlace, open_store
from compactdiff.store.originals import Original

Fetch = Callable[[str], Original | None]

_FILTER = (
    "Read a local file for its meaning, in few tokens: the main text of saved HTML, JSON without noise, "
    "the notable rows of a table, a log with repeats folded, a PDF or DOCX without running headers, or the "
    "outline of code. The result is not the file's exact text: to quote or edit a file, use peek."
)
_SELECT = (
    "Search a local repository. Gives the few short snippets that best answer a question or define a symbol, "
    "each with its path and lines. Use it before reading whole files, and peek for the lines around one."
)
_PEEK = (
    "Look at a local file without loading it all: PDF, DOCX, XLSX, CSV, JSON, a log, code or an image. "
    "`path` alone gives a short card of its structure, or a folder's files. Then ask for one part: `lines`, "
    "`pages`, `rows`, `sheet` or `region`; the places that hold a `keyword`; or a `summary`."
)
_RANGE = "such as 3, 3-7, 3- or 1-2,9"
_Path = Annotated[str, Meta(description="A local path, or the recall id of a stored result. Never a URL.")]


class _FilterArguments(Arguments, frozen=True, kw_only=True):
    path: _Path
    query: Annotated[str, Meta(description="Rows and lines that match these words are kept first.")] = ""
    fields: Annotated[tuple[str, ...], Meta(description="Only these JSON fields (a.b) or columns.")] = ()
    html: Annotated[
        HtmlMode, Meta(description="The main text, that with its links, or the tree of the page's controls.")
    ] = "text"


class _SelectArguments(Arguments, frozen=True, kw_only=True):
    query: Annotated[str, Meta(description="A question, a few words, or a name such as Session.send.")]
    folder: Annotated[str, Meta(description="Search only this folder.")] = ""
    top: Annotated[int, Meta(ge=1, le=20, description="How many snippets; 3 by default.")] = 3
    tokens: Annotated[int, Meta(ge=20, description="The most tokens in one snippet; 150 by default.")] = 150


class _PeekArguments(Arguments, frozen=True, kw_only=True):
    path: _Path
    lines: Annotated[str, Meta(description=f"Lines of text, from 1, {_RANGE}.")] = ""
    pages: Annotated[str, Meta(description="Pages of a PDF, written as lines are.")] = ""
    rows: Annotated[str, Meta(description="Rows of a table or a JSON array, written as lines are.")] = ""
    sheet: Annotated[str, Meta(description="A sheet's name or number.")] = ""
    region: Annotated[
        str,
        Meta(
            description="Cells (B2:D20), characters of text (1-500), or a picture of an image or a PDF page "
            "(all, or left,top,right,bottom)."
        ),
    ] = ""
    size: Annotated[int, Meta(ge=1, le=2048, description="A picture's longest side, in pixels.")] = 0
    keyword: Annotated[str, Meta(description="Literal text to look for, within the range if any.")] = ""
    summary: Annotated[bool, Meta(description="An outline, or the figures of each column.")] = False


class Shelf(NamedTuple):
    """All that the tools may read: what is below the roots, and the originals that `fetch` finds."""

    roots: Roots
    fetch: Fetch | None = None

    def find(self, path: str) -> Path | bytes:
        if not (self.fetch and re.fullmatch(ID_PATTERN, path)):
            return self.roots.resolve(path)
        if original := self.fetch(path):
            return well_formed(original.message.full_text).encode()
        raise InputError(f"nothing is stored under the id {path}; copy it from its marker, or give a path")


def curation_tools(
    roots: Location | Iterable[Location],
    *,
    budget: int = DEFAULT_BUDGET,
    store: StoreOrPlace = None,
    conversation: str | None = None,
) -> dict[str, Tool[Any]]:
    """The tools by name. They read only below `roots`, and no answer has more than `budget` tokens.

    With a `store` and a `conversation`, `filter` and `peek` also take the recall id of one of its originals.
    """
    if (store is None) != (conversation is None):
        raise InputError("a store and a conversation go together; give both, or neither")
    fetch = partial(open_store(Settings(), store).fetch, conversation) if store else None
    return tools_on(Shelf(Roots(roots), fetch), budget)


def tools_on(shelf: Shelf, budget: int) -> dict[str, Tool[Any]]:
    tools: list[Tool[Any]] = [
        Tool("filter", _FILTER, _FilterArguments, partial(_filter, shelf), budget),
        Tool("select", _SELECT, _SelectArguments, partial(_select, shelf.roots), budget),
        Tool("peek", _PEEK, _PeekArguments, partial(_peek, shelf), budget),
    ]
    return {tool.name: tool for tool in tools}


def _filter(shelf: Shelf, asked: _FilterArguments) -> Answer:
    source, way_back = shelf.find(asked.path), "\n[peek at the same path for the original]"
    read = partial(filter_text, source, name=asked.path, outline=True, explain=True, masking="secrets")
    read = partial(read, query=asked.query or None, fields=asked.fields, html=asked.html)
    result = _warned(read, asked.budget - count_text(way_back))
    return Answer((result.text or "It is empty.") + way_back * bool(result.left_out))


def _select(roots: Roots, asked: _SelectArguments) -> Answer:
    folders = (roots.resolve(asked.folder),) if asked.folder else roots.folders
    share = asked.budget // len(folders)

    def section(folder: Path) -> str:
        heading = f"Below {folder}:\n" if asked.folder or len(folders) > 1 else ""
        room = max(share - count_text(f"\n\n{heading}"), 1)
        return heading + select(asked.query, folder, top=asked.top, tokens=asked.tokens, budget=room).text

    return Answer("\n\n".join(map(section, folders)))


def _peek(shelf: Shelf, asked: _PeekArguments) -> Answer:
    source = shelf.find(asked.path)
    if isinstance(source, Path) and source.is_dir():
        names = sorted(
            path.name + "/" * (path.is_dir() and not path.is_symlink()) for path in source.iterdir()
        )
        return Answer(fit("\n".join(names) or "It is empty.", asked.budget, hint="search with select").text)
    parts = {name: value for name, value in asdict(asked).items() if value and name not in ("path", "budget")}
    result = _warned(partial(peek, source, name=asked.path, masking="secrets", **parts), asked.budget)
    return Answer(result.text, result.image)


def _warned(read: Callable[..., Result], budget: int) -> Result:
    """A model sees only the text, so the warnings open it, and it is read again if they need the room."""
    result = read(budget=budget)
    opening = "".join(f"{line}\n" for line in warning_lines(unsaid_warnings(result)))
    if opening and count_text(opening + result.text) > budget:
        result = read(budget=max(budget - count_text(opening), 1))
    return replace(result, text=opening + result.text)
