"""PDF files, a page at a time, and other text in pages."""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.text import one_line, well_formed
from compactdiff.curate import library
from compactdiff.curate.content.base import Piece, Reader, Request, Span, parse_spans
from compactdiff.curate.content.text import evenly, lead
from compactdiff.curate.cuts import Uncut, preview
from compactdiff.curate.result import Fitted, counted, first_few

_PDFIUM = threading.RLock()
"""The library is not safe to call from two threads, even on different files."""
_WRONG_PASSWORD, _UNKNOWN_SECURITY = 4, 5
_BATCH = 16
_BOOKMARKS_SHOWN = 15
_AROUND = 120
_PAGE_PIXELS = 3000
_NO_TEXT = (
    "has no text, so it is probably scanned; run OCR on it, or peek at a page as a picture with a region"
)


class PdfReader(Reader):
    options = ("pages", "region", "size", "keyword", "summary")

    def __post_init__(self) -> None:
        self._pdfium = library("pypdfium2", "reading PDF")
        with self._document() as document:
            self.length = len(document)

    def card(self) -> list[str]:
        with self._document() as document:
            details = document.get_metadata_dict(skip_empty=True)
            width, height = document.get_page_size(0)
        sample = [page.part() for page in self._read(evenly(range(1, self.length + 1), _BATCH))]
        lines = [f"{counted(self.length, 'page')} of {width:.0f}×{height:.0f} points"]
        lines += (f"{key.lower()}: {preview(details[key])}" for key in ("Title", "Author") if key in details)
        if not any(sample):
            return [*lines, f"it {_NO_TEXT}"]
        if not all(sample):
            lines.append(f"{sample.count('')} of {len(sample)} pages sampled have no text: blank or scanned")
        lines += first_few(self._bookmarks(depth=1), _BOOKMARKS_SHOWN, "bookmark")
        return [*lines, f"begins: {preview(next(filter(None, sample)), 300)}"]

    def pieces(self, span: Span, keyword: str | None) -> Iterator[Piece]:
        has_text = False
        for number, page in self._pages(span):
            has_text |= bool(page.text)
            if not keyword:
                text = page.part() or "[no text: blank or scanned; a region gives it as a picture]"
                yield Piece(f"[page {number}]\n{text}", f"pages={number}-")
                continue
            end = 0
            for match in _keyword_pattern(keyword).finditer(page.text):
                if match.end() > end:
                    end = match.end() + _AROUND
                    passage = one_line(page.part(max(match.start() - _AROUND, 0), end))
                    yield Piece(f"page {number}: …{passage}…", f"pages={number}-")
        if keyword and not has_text and span == Span():
            raise self._scanned()

    def summary(self, budget: int | None) -> str:
        most = max(budget // 60, 1) if budget else self.length
        numbers = evenly(range(1, self.length + 1), most)
        pages, _ = _without_running_lines([page.part() for page in self._read(numbers)])
        if not any(pages):
            raise self._scanned()
        leads = (f"page {number}: {lead(text)}" for number, text in zip(numbers, pages, strict=True) if text)
        return "\n".join([*self._bookmarks(depth=2)[:most], *leads])

    def text(self) -> str:
        """All of it, with a form feed between pages."""
        pages = [page.part() for _, page in self._pages(Span())]
        if not any(pages):
            raise self._scanned()
        return "\f".join(pages)

    def picture(self, pages: str) -> tuple[Any, float]:
        (number, last), *others = parse_spans(pages, "pages")
        if others or last > number:
            raise InputError("a picture shows one page; give one, as in pages=3")
        library("PIL.Image", "drawing a page")
        if number > self.length:
            raise self.past_the_end(self.length)
        with self._document() as document, closing(document[number - 1]) as page:
            scale = _PAGE_PIXELS / max(page.get_size())
            with closing(page.render(scale=scale)) as bitmap:
                return bitmap.to_pil().copy(), scale

    def _pages(self, span: Span) -> Iterator[tuple[int, Uncut]]:
        if span.first > self.length:
            raise self.past_the_end(self.length)
        numbers = range(span.first, min(span.last, self.length) + 1)
        # The library keeps what it has parsed until the file is closed, so it is opened for each batch.
        for start in range(0, len(numbers), _BATCH):
            batch = list(numbers[start : start + _BATCH])
            yield from zip(batch, self._read(batch), strict=True)

    def _read(self, numbers: list[int]) -> list[Uncut]:
        """A private key may have begun on the page before."""
        earlier = (number - 1 for number in numbers if self.masking != "none" and number > 1)
        texts = {}
        with self._document() as document:
            for number in sorted({*numbers, *earlier}):
                with closing(document[number - 1]) as page, closing(page.get_textpage()) as content:
                    text = well_formed(content.get_text_range())
                # U+FFFE is the library's mark for a hyphen at the end of a line.
                texts[number] = text.replace("\r\n", "\n").replace("\ufffe", "-").strip()
        return [Uncut(texts[number], self.masking, texts.get(number - 1, "") + "\n") for number in numbers]

    def _bookmarks(self, depth: int) -> list[str]:
        lines = []
        with self._document() as document:
            for mark in islice((mark for mark in document.get_toc() if mark.level < depth), 2000):
                index = target.get_index() if (target := mark.get_dest()) else None
                place = "" if index is None else f" (page {index + 1})"
                lines.append(f"{'  ' * mark.level}- {preview(mark.get_title(), 80)}{place}")
        return lines

    @contextmanager
    def _document(self) -> Iterator[Any]:
        try:
            with _PDFIUM, closing(self._pdfium.PdfDocument(self.file.source)) as document:
                yield document
        except self._pdfium.PdfiumError as error:
            if getattr(error, "err_code", None) in (_WRONG_PASSWORD, _UNKNOWN_SECURITY):
                raise InputError(
                    f"{self.file.name} is encrypted; open it with its password and save a copy without one"
                ) from None
            raise self.file.damaged("PDF") from None

    def _scanned(self) -> InputError:
        return InputError(f"{self.file.name} {_NO_TEXT}")


def _keyword_pattern(keyword: str) -> re.Pattern[str]:
    """In any case, and across the line breaks that a PDF puts anywhere, even inside a Chinese word."""
    words = (("" if word.isascii() else r"\s?").join(map(re.escape, word)) for word in keyword.split())
    return re.compile(r"\s+".join(words), re.IGNORECASE)


# Filtering: the text without the headers, footers and page numbers that run through it.

_MARGIN = 3
"""How many lines at each end of a page may be running ones."""
_LONGEST = 160
_NUMBER = re.compile(r"\d{1,6}")
_PAGE_NUMBER = re.compile(r"^(.{0,80}(?:\bPage \d+ of \d+\b|第 ?\d+ ?页).{0,40})$\n?", re.MULTILINE)
_SECTION = re.compile(r"(?i:chapter|section|article|part|step|table|figure|slide) \d+|第 ?\d+ ?[章节条]")

_Mark = tuple[bool, str, int, int]


def filter_document(text: str, request: Request) -> Fitted:
    pages = (text if "\f" in text else _PAGE_NUMBER.sub("\\1\n\f", text)).split("\f")
    bare, removed = _without_running_lines(pages)
    notes = (f"{counted(removed, 'line')} of running headers and footers",) if removed else ()
    return Fitted("\n\n".join(filter(None, bare)), notes)


def _without_running_lines(pages: Sequence[str]) -> tuple[list[str], int]:
    """Also says how many lines went. The first of each stays if it has words, as it may be the title."""
    split = [[line.rstrip() for line in page.strip("\r\n").splitlines()] for page in pages]
    margins = [_margins(lines, number) for number, lines in enumerate(split)]
    counts = Counter(mark for margin in margins for mark in {m for marks in margin.values() for m in marks})
    # A book's header changes with the chapter, and from left page to right.
    enough = max(2 if len(list(filter(None, split))) == 2 else 3, min(len(pages) * 0.4, 8))
    seen: set[_Mark] = set()
    bare, removed = [], 0
    for lines, margin in zip(split, margins, strict=True):
        running = set()
        for index, marks in margin.items():
            if mark := next((mark for mark in marks if counts[mark] >= enough), None):
                if mark in seen or mark[2] >= 0:
                    running.add(index)
                seen.add(mark)
        if len(running) == len(list(filter(None, lines))):
            running = {index for index in running if not any(map(str.isalpha, lines[index]))}
        removed += len(running)
        bare.append("\n".join(line for index, line in enumerate(lines) if index not in running).strip("\n"))
    return bare, removed


def _margins(lines: list[str], page: int) -> dict[int, list[_Mark]]:
    """For each line near an end, what it would share with its like on other pages."""
    filled = [index for index, line in enumerate(lines) if line]
    depth = min(_MARGIN, max(1, len(filled) // 2))
    ends = dict.fromkeys(filled[-depth:], False) | dict.fromkeys(filled[:depth], True)
    margins = {}
    for index, is_top in ends.items():
        line = " ".join(lines[index].split())
        if len(line) <= _LONGEST:
            margins[index] = [(is_top, line, -1, 0)]
            # A number may differ only by counting the pages, so that rows of figures are never taken.
            is_label = len(line.split()) <= 2 or index in (filled[0], filled[-1]) or _PAGE_NUMBER.match(line)
            if is_label and not line.endswith((".", "。")):
                section = _SECTION.match(line)
                margins[index] += (
                    (is_top, line[: found.start()] + line[found.end() :], found.start(), int(found[0]) - page)
                    for found in _NUMBER.finditer(line, section.end() if section else 0)
                )
    return margins
