"""`peek`: a card for a file, then only the part that is asked for."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from pathlib import Path

from compactdiff.audit.privacy import Mask
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.ids import original_id
from compactdiff.context.masking import Masking
from compactdiff.context.message import Message
from compactdiff.context.tokens import count_text
from compactdiff.curate.budget import Fitted, check_budget, fit, fits
from compactdiff.curate.files import File
from compactdiff.curate.kinds import TextKind, binary_kind, check_kind, text_kind
from compactdiff.curate.readers import images
from compactdiff.curate.readers.archives import ArchiveReader
from compactdiff.curate.readers.base import Piece, Reader, Span, parse_spans
from compactdiff.curate.readers.json_data import JsonReader
from compactdiff.curate.readers.logs import LogReader
from compactdiff.curate.readers.pdf import PdfReader
from compactdiff.curate.readers.tables import CsvReader, SheetReader
from compactdiff.curate.readers.text import CodeReader, PageReader, TextReader
from compactdiff.curate.readers.word import docx_markdown
from compactdiff.curate.result import Result, warning_lines
from compactdiff.store import StoreOrPlace, open_store

DEFAULT_BUDGET = 4000
_IMAGE_OPTIONS = ("region", "size")
_PAGE_PIXELS = 3000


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
    check_kind(kind)
    file = File.of(source, name, encoding) if isinstance(source, bytes) else File.at(Path(source), encoding)
    file.name = name or file.name
    found = kind or binary_kind(file) or text_kind(file.opening, file.name)
    given = {"pages": pages, "lines": lines, "rows": rows, "sheet": sheet, "region": region, "size": size}
    given |= {"keyword": (keyword or "").strip(), "summary": summary or None}
    asked = {option: str(value) for option, value in given.items() if value not in (None, "")}
    if masking == "none" and not asked:
        masking = "secrets"
    reader = None if found == "image" else reader_for(file, found, asked.get("sheet"), masking)
    options = reader.options if reader else _IMAGE_OPTIONS
    _check_options(asked, options, f"{file.name} is {found}")

    image = None
    if not asked:
        structure = reader.card() if reader else images.image_card(file)
        shown = _card(file, file.id, found, list(map(Mask(masking), structure)), options, budget)
    elif reader is None or (isinstance(reader, PdfReader) and asked.keys() & {"region", "size"}):
        image, about = _picture(file, reader, asked.get("pages", "1"), asked.get("region"), size)
        shown = fit(about, budget)
    elif summary:
        overview = Mask(masking)(reader.summary(budget))
        shown = fit("\n".join([*warning_lines(file.warnings.values()), overview]), budget)
    else:
        shown = _load(reader, asked, budget, Mask(masking))
    text = Mask(masking)(shown.text)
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
        reader = reader_for(file, kind, None, "secrets")
        structure = reader.card()
    except InputError:  # Whatever a tool gave back still has lines.
        reader = reader_for(file, "text", None, "secrets")
        structure = reader.card()
    if store:
        open_store(Settings(), store).save(conversation, [message], reason="peek")
    key = original_id(message)
    shown = _card(file, key, kind, structure, reader.options, budget)
    return Result(
        shown.text, kind, count_text(text), count_text(shown.text), shown.left_out, key if store else None
    )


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


def _picture(
    file: File, reader: Reader | None, page: str, region: str | None, size: int | None
) -> tuple[bytes, str]:
    if size is not None and size < 1:
        raise InputError(f"a size of {size} shows nothing; give the longest side in pixels")
    if isinstance(reader, PdfReader):
        span, *others = parse_spans(page, "pages")
        if others or span.last > span.first:
            raise InputError("a picture shows one page; give one, as in pages=3")
        image, scale = reader.picture(span.first, _PAGE_PIXELS)
    else:
        image, scale = images.load_image(file), 1
    photo = file.start.startswith(b"\xff\xd8")
    return images.crop(image, region, size or images.DEFAULT_SIZE, scale=scale, photo=photo)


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
    return gather(pieces, budget, mask) or fit(
        f"Nothing matches {keyword!r}." if keyword else "It is empty.", budget
    )


def _rest(spans: list[Span]) -> str:
    """What follows "57-" in a range that goes on from the first span."""
    ends = ["" if span.last == Span().last else str(span.last) for span in spans]
    return ",".join(
        [ends[0], *(f"{span.first}-{end}" for span, end in zip(spans[1:], ends[1:], strict=True))]
    )


# Which reader reads which kind.

_READERS: dict[str, type[Reader]] = {
    "code": CodeReader,
    "csv": CsvReader,
    "html": PageReader,
    "json": JsonReader,
    "log": LogReader,
    "pdf": PdfReader,
    "zip": ArchiveReader,
}


def reader_for(file: File, kind: str, sheet: str | None, masking: Masking) -> Reader:
    if kind == "xlsx":
        return SheetReader(file, sheet, masking)
    if kind == "docx":
        file = File.of(docx_markdown(file), file.name)
    return _READERS.get(kind, TextReader)(file, masking)


# Take as many whole pieces of a file as a budget holds, and say where to go on from.


def gather(pieces: Iterable[Piece], budget: int | None, mask: Callable[[str], str]) -> Fitted | None:
    """None if there are no pieces. The rest of the file is not read."""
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
