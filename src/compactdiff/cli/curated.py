"""What `filter` and `peek` share: how a file is named, and how a result is printed."""

from typing import get_args

from msgspec.structs import asdict

from compactdiff.cli import Parser, output
from compactdiff.curate.kinds import TextKind
from compactdiff.curate.result import Result, unsaid_warnings
from compactdiff.render.json import render_json


def add_file(parser: Parser) -> None:
    parser.value("file", "FILE", "- is standard input")
    parser.value("--kind", None, "(default: detected)", choices=get_args(TextKind))
    parser.value("--encoding", "NAME", "(default: detected)")
    parser.add_format("text", "json")
    parser.add_masking()


def rendered(result: Result, form: str) -> str:
    if form == "json":
        return render_json({key: value for key, value in asdict(result).items() if key != "image"})
    output.warn(unsaid_warnings(result))
    text = output.printable(result.text)
    return text if text.endswith("\n") or not text else f"{text}\n"
