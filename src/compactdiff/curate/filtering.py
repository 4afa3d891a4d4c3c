"""`filter`: the meaning of an input, in fewer tokens."""

from collections.abc import Callable, Sequence
from functools import partial
from json import JSONDecodeError
from pathlib import Path

from compactdiff.audit.privacy import Mask
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.masking import Masking
from compactdiff.context.message import Message, original_id
from compactdiff.context.tokens import count_text
from compactdiff.curate.content.base import HtmlMode, Request, relevance
from compactdiff.curate.content.documents import PdfReader, filter_document
from compactdiff.curate.content.json_data import TooDeepError
from compactdiff.curate.content.json_filter import filter_json
from compactdiff.curate.content.logs import filter_log
from compactdiff.curate.content.office import Workbook, docx_markdown
from compactdiff.curate.content.pages import filter_page
from compactdiff.curate.content.tables import filter_csv, filter_workbook, mask_columns
from compactdiff.curate.content.text import filter_code
from compactdiff.curate.files import File
from compactdiff.curate.kinds import TextKind, binary_kind, check_choice, could_be_edited, text_kind
from compactdiff.curate.result import Fitted, Result, check_budget, fit, fit_ranked, fits
from compactdiff.store import StoreOrPlace, open_store

_FILTERS: dict[str, Callable[[str, Request], Fitted]] = {
    "html": filter_page,
    "json": filter_json,
    "csv": filter_csv,
    "log": filter_log,
    "document": filter_document,
    "pdf": filter_document,
    "code": filter_code,
    "xlsx": filter_workbook,
}
_NOTICE_ROOM = 60


def filter_text(
    content: str | bytes | Path,
    *,
    name: str | None = None,
    kind: TextKind | None = None,
    budget: int | None = None,
    query: str | None = None,
    fields: Sequence[str] | None = None,
    html: HtmlMode = "text",
    outline: bool = False,
    safe: bool = False,
    explain: bool = False,
    masking: Masking | None = None,
    encoding: str | None = None,
    store: StoreOrPlace = None,
    conversation: str = "filter",
) -> Result:
    """Filter a text, the bytes of a file, or the file at a `Path`. The result is never larger than its input.

    `name` helps to detect the type, and `kind` settles it. Rows and lines that match `query` are kept first.
    Code and diffs come back whole, unless `outline` is set. `safe` also leaves alone whatever else might
    be a file under edit, and drops no value. `explain` ends the text with a line on what was left out.
    Secrets are masked, unless `safe` or `masking` says otherwise. A `store` gets the original, if it changed.
    """
    if not isinstance(content, str | bytes | Path):
        raise InputError(f"cannot filter a {type(content).__name__}; give text, bytes or a Path")
    check_budget(budget)
    check_choice(kind or "text", TextKind, "a kind of text")
    check_choice(html, HtmlMode, "a way to read HTML")
    file = File.at(content, encoding) if isinstance(content, Path) else File.of(content, name, encoding)
    original, found = (content, None) if isinstance(content, str) else _read(file)
    found = found or kind or text_kind(original, name or file.name)
    if fields and found not in ("json", "csv", "xlsx"):
        raise InputError(f"{file.name} is {found}, which has no fields; give JSON or a table, or no fields")

    masking = masking or ("none" if safe else "secrets")
    mask = Mask(masking) if masking != "none" else str
    # Secrets are known by their labels, which a table takes away. Markup has to go first instead.
    is_raw = found == "html" or masking == "none"
    text = original if is_raw else mask(mask_columns(original, found, file.warnings))
    room = budget and max(budget - _NOTICE_ROOM, budget // 2, 1)
    wanted = [fields] if isinstance(fields, str) else fields or ()
    request = Request(name or file.name, room, query, wanted, html, outline, safe, file.warnings)
    is_spared = safe and not (kind or fields) and could_be_edited(text, found, name)
    filtered = Fitted(text) if is_spared else _apply(found, text, request, insist=kind is not None)
    if found == "html":
        text, filtered = mask(text), filtered._replace(text=mask(filtered.text))

    before = count_text(original)
    key = original_id(Message("tool", original)) if store else None
    shown, left_out, _ = _shortest(text, filtered, budget, query, key, explain)
    if shown.count("[secret]") > original.count("[secret]"):
        left_out += ("secrets, which are masked",)
    if store and shown != original:
        open_store(Settings(), store).save(conversation, [Message("tool", original)], reason="filter")
    after = before if shown == original else count_text(shown)
    stored = key if shown != original else None
    return Result(shown, found, before, after, left_out, stored, warnings=tuple(file.warnings.values()))


filter = filter_text
"""Its public name, which hides a builtin and so is not used inside the package."""


def _read(file: File) -> tuple[str, str | None]:
    """The text of a file, and its kind if it is not a text file."""
    kind = binary_kind(file)
    if kind == "pdf":
        return PdfReader(file, "none").text(), kind
    if kind == "docx":
        return docx_markdown(file), kind
    if kind == "xlsx":
        return Workbook(file).text(), kind
    text = None if kind else file.text()
    if text is None:
        what = {"image": "an image", "zip": "an archive", None: "too large to filter"}[kind]
        raise InputError(f"{file.name} is {what}; use peek for it")
    return text, None


def _apply(kind: str, text: str, request: Request, *, insist: bool) -> Fitted:
    try:
        return _FILTERS[kind](text, request) if kind in _FILTERS else Fitted(text)
    except JSONDecodeError as error:
        if insist or request.fields:
            raise InputError(
                f"{request.name} is not valid JSON at line {error.lineno:,}, column {error.colno:,}; "
                "mend it, or read it as text"
            ) from None
    except TooDeepError:
        if not request.safe:
            raise
    return Fitted(text)


def _shortest(
    text: str, filtered: Fitted, budget: int | None, query: str | None, key: str | None, explain: bool
) -> Fitted:
    """The filtered text with its notice, within the budget; or `text`, if that is no longer."""
    recall = f"recall {key} for the original" if key else ""
    notice = f"\n[Left out: {'; '.join(filtered.left_out)}{'. ' * bool(key)}{recall.capitalize()}]"
    # What a budget took out must show in the text itself.
    is_noted = filtered.left_out and (explain or not fits(text, budget))
    whole = filtered.text + notice if is_noted else filtered.text
    if whole == text or count_text(whole) >= count_text(text):
        whole = text
        if fits(text, budget) or not filtered.ranks:
            filtered = Fitted(text)
    if budget is None or fits(whole, budget):
        return Fitted(whole, filtered.left_out)

    lines = filtered.text.split("\n")
    ranks = filtered.ranks or (_ranks(lines, query) if query else ())
    shorten = partial(fit_ranked, lines, ranks) if ranks else partial(fit, filtered.text)
    cut = shorten(budget, hint=recall)
    if not cut.left_out:  # It fits, but only without the long notice.
        cut = fit(whole, budget, hint=recall)
    return Fitted(cut.text, filtered.left_out + cut.left_out)


def _ranks(lines: list[str], query: str) -> list[float]:
    """Lines that answer the query, then their neighbours and the headings."""
    scores = [0, *relevance(query, lines), 0]
    return [
        max(scores[place], max(scores[place - 1], scores[place + 1]) / 2, 0.3 * line.startswith("#"))
        for place, line in enumerate(lines, 1)
    ]
