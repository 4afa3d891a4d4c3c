"""Tell what an input is, by its name and its content."""

import re
from pathlib import PurePath
from typing import Literal, get_args

from compactdiff.context.errors import InputError
from compactdiff.curate.code.syntax import detect_language
from compactdiff.curate.content.grid import is_delimited
from compactdiff.curate.content.logs import is_log
from compactdiff.curate.content.office import archive_kind
from compactdiff.curate.files import File

TextKind = Literal["html", "json", "csv", "log", "document", "code", "diff", "text"]
BinaryKind = Literal["pdf", "docx", "xlsx", "image", "zip"]

_SAMPLE = 64 * 1024
_SUFFIXES: dict[TextKind, str] = {
    "html": ".html .htm .xhtml",
    "json": ".json .jsonl .ndjson .geojson .har",
    "csv": ".csv .tsv",
    "log": ".log",
    "diff": ".diff .patch",
    "text": ".md .rst .yaml .yml .toml .ini .cfg .xml",
    "code": ".c .h .cc .cpp .hpp .cs .kt .swift .rb .php .scala .lua .sh .sql .css .vue .svelte",
}
_BY_SUFFIX = {ending: kind for kind, endings in _SUFFIXES.items() for ending in endings.split()}
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0", re.DOTALL)
_PAGE = re.compile(
    r"\s*+(?:<\?xml[^>]*+>\s*+|<!--.*?-->\s*+)*+<(?:!doctype html|html|head|body)\b", re.I | re.S
)
_JSON = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+(?:[\[{"\]]|(?:-?[\d.]++|true|false|null)\s*+[,\]]))')
_HUNK = re.compile(
    r"^(?:@@ -\d+(?:,\d+)? \+\d+|diff --git |\*\*\* (?:Begin Patch|Update File))", re.MULTILINE
)
_LISTED = re.compile(
    r"^(?: *\d+(?:→|\t| ?\| )|[\w./-]{1,200}\.[a-z]{1,5}[:-]\d++[:-]|\d+[:-](?!\d))", re.MULTILINE
)
_PAGE_BREAK = re.compile(r"\f|\bPage \d+ of \d+\b|第 ?\d+ ?页")


def binary_kind(file: File) -> BinaryKind | None:
    """None for text. Refuses what is neither text nor a known format."""
    start = file.start
    if file.is_packed and (start.startswith((b"%PDF-", b"PK\x03\x04")) or _IMAGE.match(start)):
        raise InputError(f"{file.name} is packed, and only text is read that way; unpack it first")
    if start.lstrip().startswith(b"%PDF-") or (suffix(file.name) == ".pdf" and b"%PDF-" in start[:1024]):
        return "pdf"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return archive_kind(file)
    if _IMAGE.match(start):
        return "image"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{file.name} is an encrypted or pre-2007 Office file; save it as DOCX or XLSX, with no password"
        )
    if isinstance(file.source, PurePath) and suffix(file.name) in (".pdf", ".docx", ".xlsx"):
        raise file.damaged(suffix(file.name)[1:].upper())
    if file.is_binary:
        raise InputError(f"{file.name} is a binary file; give text, a PDF, a DOCX, an XLSX or an image")
    return None


def text_kind(text: str, name: str | None) -> TextKind:
    """When in doubt it is `text`, which no filter changes."""
    sample, named = text[:_SAMPLE], _BY_SUFFIX.get(suffix(name))
    if named in (None, "log") and _JSON.match(sample) and not _is_log_in_brackets(sample):
        return "json"
    if named:
        return named
    if name and detect_language(name, ""):
        return "code"
    if _PAGE.match(sample):
        return "html"
    if _HUNK.search(text):
        return "diff"
    if is_delimited(sample) and not is_log(sample):
        return "csv"
    if len(_LISTED.findall(sample)) > sample.count("\n") / 2:
        return "code"  # A file viewer's or a search's numbered lines.
    if is_log(sample) or is_log(text[-_SAMPLE:]):
        return "log"
    if detect_language(None, sample):
        return "code"
    return "document" if len(_PAGE_BREAK.findall(sample)) > 1 else "text"


def check_choice(given: str, choices: object, what: str) -> None:
    if given not in get_args(choices):
        raise InputError(f"{given!r} is not {what}; choose from: {', '.join(get_args(choices))}")


def could_be_edited(text: str, kind: str, name: str | None) -> bool:
    """Whether it may be a file as it stands on disk, which an edit would have to quote exactly."""
    if "://" in (name or ""):
        return False
    is_laid_out = kind == "json" and "\n " in text[:_SAMPLE].replace("\t", " ")
    return is_laid_out or kind in ("html", "csv", "document")


def _is_log_in_brackets(sample: str) -> bool:
    """Whether it opens as "[12.5] started" does, which only looks like an array."""
    return re.match(r"\s*+\[[\s\d.]++\] *+\S", sample) is not None


def suffix(name: str | None) -> str:
    """Without the marks of packing and of log rotation."""
    return PurePath(re.sub(r"(?:\.\d+)?(?:\.gz|\.zst)?$", "", (name or "").lower()[-100:])).suffix
