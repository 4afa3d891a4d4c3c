"""PDF files, a page at a time."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.context.masking import Masking
from compactdiff.context.text import one_line, well_formed
from compactdiff.curate.cuts import Uncut, preview
from compactdiff.curate.extras import library
from compactdiff.curate.files import File
from compactdiff.curate.filters.documents import without_running_lines
from compactdiff.curate.readers.base import Piece, Reader, Span, keyword_pattern
from compactdiff.curate.readers.text import evenly, lead
from compactdiff.curate.result import counted

_PDFIUM = threading.RLock()
"""The library is not safe to call from two threads, even on different files."""
_WRONG_PASSWORD, _UNKNOWN_SECURITY = 4, 5
_BATCH = 16
_BOOKMARKS_SHOWN = 15
_AROUND = 120
_NO_TEXT = (
    "has no text, so it is probably scanned; run OCR on it, or peek at a page as a picture with a region"
)


class PdfReader(Reader):
    options = ("pages", "region", "size", "keyword", "summary")

    def __init__(self, file: File, masking: Masking) -> None:
        super().__init__(file, masking)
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
        bookmarks = self._bookmarks(depth=1)
        lines += bookmarks[:_BOOKMARKS_SHOWN]
        if len(bookmarks) > _BOOKMARKS_SHOWN:
            lines.append(f"and {counted(len(bookmarks) - _BOOKMARKS_SHOWN, 'more bookmark')}")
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
            for match in keyword_pattern(keyword).finditer(page.text):
                if match.end() > end:
                    end = match.end() + _AROUND
                    passage = one_line(page.part(max(match.start() - _AROUND, 0), end))
                    yield Piece(f"page {number}: …{passage}…", f"pages={number}-")
        if keyword and not has_text and span == Span():
            raise self._scanned()

    def summary(self, budget: int | None) -> str:
        most = max(budget // 60, 1) if budget else self.length
        numbers = evenly(range(1, self.length + 1), most)
        pages, _ = without_running_lines([page.part() for page in self._read(numbers)])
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

    def picture(self, number: int, longest: int) -> tuple[Any, float]:
        """A page as an image, and the pixels to a point."""
        library("PIL.Image", "drawing a page")
        if number > self.length:
            raise self.past_the_end(self.length)
        with self._document() as document, closing(document[number - 1]) as page:
            scale = longest / max(page.get_size())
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
        earlier = (number - 1 for number in numbers if self.masks and number > 1)
        needed = sorted({*numbers, *earlier})
        texts = dict(zip(needed, self._texts(needed), strict=True))
        return [Uncut(texts[number], self.masking, texts.get(number - 1, "") + "\n") for number in numbers]

    def _texts(self, numbers: list[int]) -> list[str]:
        texts = []
        with self._document() as document:
            for number in numbers:
                with closing(document[number - 1]) as page, closing(page.get_textpage()) as text:
                    texts.append(text.get_text_range())
        # U+FFFE is the library's mark for a hyphen at the end of a line.
        return [well_formed(text).replace("\r\n", "\n").replace("\ufffe", "-").strip() for text in texts]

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
