"""Print a short card for a file, or only the pages, lines, rows or region that you ask for."""

import sys
from pathlib import Path

from compactdiff.cli import Parser, curated
from compactdiff.cli.arguments import Arguments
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


def configure(parser: Parser) -> None:
    curated.add_file(parser)
    for part, (metavar, summary) in _PARTS.items():
        parser.value(f"--{part}", metavar, summary)
    parser.flag("--summary", "an overview drawn from the text")
    parser.number("--size", "a picture's longest side", "PIXELS")
    parser.value("--output", "FILE", "where to save a picture", type=Path)
    parser.number("--budget", "tokens", default=DEFAULT_BUDGET)


def run(arguments: Arguments) -> str:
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
    source, target = Path(arguments.file), arguments.output
    if result.image:
        if target is None:
            raise InputError("that gives a picture; say where to save it with --output FILE")
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{target} is the file itself; give another --output")
        save_image(result.image, target)
    elif target:
        raise InputError("--output is for pictures; give a --region or a --size, or redirect the text")
    return curated.rendered(result, arguments.format)
