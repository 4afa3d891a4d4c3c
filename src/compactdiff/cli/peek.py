"""Print a short card for a file, or only the pages, lines, rows or region that you ask for."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from compactdiff.cli import curated, options
from compactdiff.context.errors import InputError
from compactdiff.curate.content.images import save_image
from compactdiff.curate.peeking import DEFAULT_BUDGET, peek
from compactdiff.formats.decoding import read_stream

_PARTS = {
    "pages": ("RANGE", "of a PDF, from 1: 3, 3-7, 3- or 1-2,9"),
    "lines": ("RANGE", "of text, a log or a DOCX"),
    "rows": ("RANGE", "of a table or of JSON"),
    "sheet": ("NAME", "of an XLSX, by name or number"),
    "region": ("REGION", "B2:D20 of a sheet; characters of text; left,top,right,bottom or all of a picture"),
    "keyword": ("TEXT", "only what holds this text, in any case"),
}


def configure(parser: ArgumentParser) -> None:
    curated.add_file(parser)
    for part, (metavar, summary) in _PARTS.items():
        parser.add_argument(f"--{part}", metavar=metavar, help=summary)
    parser.add_argument("--summary", action="store_true", help="an overview drawn from the text")
    parser.add_argument("--size", type=options.positive, metavar="PIXELS", help="a picture's longest side")
    parser.add_argument("--output", type=Path, metavar="FILE", help="where to save a picture")
    parser.add_argument(
        "--budget",
        type=options.positive,
        default=DEFAULT_BUDGET,
        metavar="N",
        help=f"tokens (default: {DEFAULT_BUDGET})",
    )


def run(arguments: Namespace) -> None:
    result = peek(
        read_stream(sys.stdin.buffer, "standard input") if arguments.file == "-" else arguments.file,
        name="standard input" if arguments.file == "-" else None,
        **{part: getattr(arguments, part) for part in _PARTS},
        summary=arguments.summary,
        size=arguments.size,
        budget=arguments.budget,
        kind=arguments.kind,
        masking=arguments.masking,
        encoding=arguments.encoding,
    )
    if result.image:
        _save(result.image, arguments.output, Path(arguments.file))
    elif arguments.output:
        raise InputError("--output is for pictures; give a --region or a --size, or redirect the text")
    curated.write(result, arguments.format)


def _save(image: bytes, path: Path | None, source: Path) -> None:
    if path is None:
        raise InputError("that gives a picture; say where to save it with --output FILE")
    if path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the file itself; give another --output")
    save_image(image, path)
