"""`peek`: a card for a file, then only the part that is asked for."""

from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

from compactdiff.audit.privacy import Mask
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.masking import Masking
from compactdiff.context.message import Message, original_id
from compactdiff.context.tokens import count_text
from compactdiff.curate.content.base import Piece, Reader, Span, parse_spans
from compactdiff.curate.content.documents import PdfReader
from compactdiff.curate.content.images import ImageReader, crop
from compactdiff.curate.content.json_data import JsonReader
from compactdiff.curate.content.logs import LogReader
from compactdiff.curate.content.office import ArchiveReader, docx_markdown
from compactdiff.curate.content.pages import PageReader
from compactdiff.curate.content.tables import CsvReader, SheetReader
from compactdiff.curate.content.text import CodeReader, TextReader
from compactdiff.curate.files import File
from compactdiff.curate.kinds import TextKind, binary_kind, check_choice, text_kind
from compactdiff.curate.result import Fitted, Result, check_budget, fit, fits, warning_lines
from compactdiff.store import StoreOrPlace, open_store

DEFAULT_BUDGET = 4000
_READERS: dict[str, type[Reader]] = {
    "code": CodeReader,
    "csv": CsvReader,
    "html": PageReader,
    "image": ImageReader,
    "json": JsonReader,
    "log": LogReader,
    "pdf": PdfReader,
    "xlsx": SheetReader,
    "zip": ArchiveReader,
}


def peek(
    source: str | Path | bytes,
    *,
    pages: str | int | None = None,
    lines: str | int | None = None,
    rows: str | int | None = None,
    sheet: str | int | None = None,
    region: str | None = None,
    size: int | None = None,
    keyword: str | None = None,
    summary: bool = False,
    budget: int | None = DEFAULT_BUDGET,
    name: str | None = None,
    kind: TextKind | None = None,
    masking: Masking = "none",
    encoding: str | None = None,
) -> Result:
    """The card of a file, or the part of it that the arguments name. `source` is a path, or a file's bytes.

    Ranges count from 1 and include both ends: 3, "3-7", "3-", "1-2,9". A `keyword` searches within them.
    `region` is "B2:D20" in a sheet, a range of characters in text, and "left,top,right,bottom" or "all" in
    an image or a PDF page, which gives `Result.image`, at most `size` pixels a side.
    """
    check_budget(budget)
    check_choice(kind or "text", TextKind, "a kind of text")
    file = File.of(source, name, encoding) if isinstance(source, bytes) else File.at(Path(source), encoding)
    file.name = name or file.name
    found = kind or binary_kind(file) or text_kind(file.opening, file.name)
    given = {"pages": pages, "lines": lines, "rows": rows, "sheet": sheet, "region": region, "size": size}
    given |= {"keyword": (keyword or "").strip(), "summary": summary or None}
    asked = {option: str(value) for option, value in given.items() if value not in (None, "")}
    if masking == "none" and not asked:
        masking = "secrets"
    reader, mask = _reader(file, found, masking, asked.get("sheet")), Mask(masking)
    _check_options(asked, reader.options, f"{file.name} is {found}")

    image = None
    if not asked:
        shown = _card(file, file.id, found, list(map(mask, reader.card())), reader.options, budget)
    elif "size" in reader.options and asked.keys() & {"region", "size"}:
        image, about = crop(reader, asked.get("pages", "1"), asked.get("region", "all"), size)
        shown = fit(about, budget)
    elif summary:
        overview = mask(reader.summary(budget))
        shown = fit("\n".join([*warning_lines(file.warnings.values()), overview]), budget)
    else:
        shown = _load(reader, asked, budget, mask)
    text = mask(shown.text)
    if text != shown.text:
        text = fit(text, budget).text
    warnings = tuple(file.warnings.values())
    return Result(text, found, None, count_text(text), shown.left_out, image=image, warnings=warnings)


def card(
    text: str,
    *,
    name: str | None = None,
    budget: int | None = None,
    store: StoreOrPlace = None,
    conversation: str = "peek",
) -> Result:
    """A card for a text in memory, such as a large tool result. Its id is the one that the store gives it.

    To load a part later, get the text from the store and give its UTF-8 bytes to `peek`.
    """
    message = Message("tool", text)
    file = File.of(text, name)
    kind = text_kind(text, name)
    try:
        reader = _reader(file, kind, "secrets")
        structure = reader.card()
    except InputError:  # Whatever a tool gave back still has lines.
        reader = TextReader(file, "secrets")
        structure = reader.card()
    if store:
        open_store(Settings(), store).save(conversation, [message], reason="peek")
    key = original_id(message)
    shown, left_out, _ = _card(file, key, kind, structure, reader.options, budget)
    return Result(shown, kind, count_text(text), count_text(shown), left_out, key if store else None)


def _check_options(asked: dict[str, str], options: tuple[str, ...], subject: str) -> None:
    if strange := [option for option in asked if option not in options]:
        raise InputError(f"{subject}, which takes no {strange[0]}; give {', '.join(options)}")
    parts = [option for option in asked if option in ("lines", "rows", "region", "summary")]
    if "keyword" in asked and asked.keys() & {"region", "summary", "size"}:
        parts.append("keyword")
    if asked.keys() >= {"pages", "summary"}:
        parts.append("pages")
    if len(parts) > 1:
        raise InputError(f"{parts[0]} and {parts[1]} do not go together; give one of them")


def _card(
    file: File, key: str, kind: str, structure: list[str], options: tuple[str, ...], budget: int | None
) -> Fitted:
    is_text = kind not in ("pdf", "docx", "xlsx", "zip", "image")
    encoding = f", {file.encoding}" if is_text and file.encoding != "utf-8" else ""
    title = f"{file.name} [{key}]: {kind}, {_size(file.size)}{encoding}"
    lines = [title, *warning_lines(file.warnings.values()), *structure, f"peek by: {', '.join(options)}"]
    shown = fit("\n".join(lines), budget)
    return Fitted(shown.text, ("the content", *shown.left_out))


def _size(size: float) -> str:
    if size < 1000:
        return f"{size} bytes"
    unit = next((unit for unit in (1, 2) if size < 1000 ** (unit + 1)), 3)
    return f"{size / 1000**unit:.1f} {' kMG'[unit]}B"


def _load(reader: Reader, asked: dict[str, str], budget: int | None, mask: Mask) -> Fitted:
    keyword = asked.get("keyword")
    unit = next((unit for unit in ("pages", "lines", "rows") if unit in asked), "")
    spans = parse_spans(asked[unit], unit) if unit else [Span()]
    read = reader.rows if unit == "rows" and isinstance(reader, JsonReader) else reader.pieces
    if "region" in asked:
        pieces = reader.region(asked["region"])
    else:
        pieces = (
            piece if "region=" in piece.resume else piece._replace(resume=piece.resume + _rest(spans[place:]))
            for place, span in enumerate(spans)
            for piece in read(span, keyword)
        )
    nothing = f"Nothing matches {keyword!r}." if keyword else "It is empty."
    return _gather(pieces, budget, mask) or fit(nothing, budget)


def _rest(spans: list[Span]) -> str:
    """What follows "57-" in a range that goes on from the first span."""
    ranges = (f"{first}-{'' if last == Span().last else last}" for first, last in spans)
    return ",".join(ranges).partition("-")[2]


def _reader(file: File, kind: str, masking: Masking, sheet: str | None = None) -> Reader:
    source = File.of(docx_markdown(file), file.name) if kind == "docx" else file
    return _READERS.get(kind, TextReader)(source, masking, sheet)


def _gather(pieces: Iterable[Piece], budget: int | None, mask: Mask) -> Fitted | None:
    """As many whole pieces as the budget holds, if there are any, and where to go on. No more is read."""
    taken: list[Piece] = []
    spent, next_check = 0, budget
    for piece in pieces:
        taken.append(piece)
        if next_check and (spent := spent + count_text(piece.text) + 1) > next_check:
            # The sum is only an estimate of what the pieces cost together.
            if not fits(mask(_joined(taken)), budget):
                break
            next_check = spent * 5 // 4
    if not taken:
        return None
    text = mask(_joined(taken))
    if fits(text, budget):
        return Fitted(text)

    def ending_before(place: int) -> str:
        return f"{mask(_joined(taken[:place]))}\n[more follows; go on with {taken[place].resume}]"

    place = bisect_left(range(1, len(taken)), True, key=lambda place: not fits(ending_before(place), budget))
    if not place:
        return fit(text, budget, hint="give a larger budget")
    return Fitted(ending_before(place), (f"the rest, from {taken[place].resume}, to fit the budget",))


def _joined(pieces: list[Piece]) -> str:
    parts: list[str] = []
    heading = ""
    for piece in pieces:
        if piece.heading != heading:
            heading = piece.heading
            parts += "\n", heading
        parts += "" if piece.joined else "\n", piece.text
    return "".join(parts[1:])
