"""What cannot be read gets one line with the cause and the next step."""

import gzip
import struct

import openpyxl
import pytest
from made_files import make_docx, make_pdf, make_zip
from PIL import Image

import compactdiff
from compactdiff import InputError, peek

ZEROS = bytes(40 * 1024**2)


def written(path, content):
    path.write_bytes(content)
    return path


def halved(path):
    return written(path, path.read_bytes()[: path.stat().st_size // 2])


def understated(folder):
    """A bomb whose directory claims that it is small."""
    data = bytearray(make_zip(folder / "a.xlsx", {"xl/workbook.xml": ZEROS}).read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 100)
    return written(folder / "a.xlsx", data)


def far_cell(folder):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.mark.parametrize("tool", [compactdiff.filter, peek])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: make_pdf(folder / "a.pdf", [["Words"]], password="open"), "is encrypted"),
        (lambda folder: halved(make_pdf(folder / "a.pdf", [["Words"]])), "corrupt or incomplete PDF"),
        (lambda folder: written(folder / "a.pdf", b"Not found"), "corrupt or incomplete PDF"),
        (lambda folder: halved(make_docx(folder / "a.docx")), "corrupt or incomplete zip"),
        (lambda folder: make_zip(folder / "a.docx", {"word/document.xml": "<a"}), "incomplete DOCX"),
        (lambda folder: make_zip(folder / "a.xlsx", {"xl/workbook.xml": "<a"}), "incomplete XLSX"),
        (lambda folder: make_zip(folder / "a.docx", {"word/document.xml": ZEROS}), "zip bomb"),
        (lambda folder: written(folder / "a.log.gz", gzip.compress(b"a\n" * 20 * 1024**2)), "zip bomb"),
        (lambda folder: written(folder / "a.pdf.gz", gzip.compress(b"%PDF-1.4")), "is packed"),
        (understated, "corrupt or incomplete zip"),
        (far_cell, "1,048,576 rows by 16,384 columns"),
        (lambda folder: written(folder / "a.docx", b"\xd0\xcf\x11\xe0" + bytes(99)), "encrypted or pre-2007"),
        (lambda folder: written(folder / "a.json", b"[" * 100_000), "nested over 100 levels"),
        (lambda folder: written(folder / "a.bin", bytes(range(256)) * 9), "binary file"),
        (lambda folder: folder / "absent.txt", "no such file"),
        (lambda folder: folder, "is a folder"),
    ],
)
def test_a_bad_file(tmp_path, tool, make, cause):
    with pytest.raises(InputError, match=f"{cause}[^\n]*; |; .*{cause}"):
        tool(make(tmp_path))


def test_a_scanned_pdf_says_so_everywhere(tmp_path):
    path = make_pdf(tmp_path / "a.pdf", [None, None])
    assert "probably scanned" in peek(path).text
    for read in (
        lambda: compactdiff.filter(path),
        lambda: peek(path, keyword="a"),
        lambda: peek(path, summary=True),
    ):
        with pytest.raises(InputError, match="probably scanned; run OCR"):
            read()


def test_a_bad_image(tmp_path):
    Image.new("1", (10_000, 10_000)).save(tmp_path / "vast.png")
    with pytest.raises(InputError, match="too many pixels"):
        peek(tmp_path / "vast.png", size=10)
    Image.effect_noise((99, 99), 50).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="within 99×99"):
        peek(tmp_path / "a.png", region="100,0,200,50")
    with pytest.raises(InputError, match="corrupt or incomplete image"):
        peek(halved(tmp_path / "a.png"), size=10)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"lines": "0"}, "count from 1"),
        ({"lines": "5-2"}, "not a range"),
        ({"lines": "3"}, "end at 2"),
        ({"pages": 1}, "takes no pages; give lines"),
        ({"lines": 1, "summary": True}, "do not go together"),
        ({"encoding": "rot13"}, "not an encoding"),
    ],
)
def test_a_bad_argument(part, cause):
    with pytest.raises(InputError, match=cause):
        peek(b"one\ntwo\n", **part)
