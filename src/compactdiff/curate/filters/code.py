"""Code: its outline, if that was asked for."""

from compactdiff.curate.code.languages import detect_language
from compactdiff.curate.code.syntax import outline
from compactdiff.curate.filters.request import Filtered, Request


def filter_code(text: str, request: Request) -> Filtered:
    signatures = outline_of(text, request.name) if request.outline else ""
    return Filtered(signatures, ("everything but the signatures",)) if signatures else Filtered(text)


def outline_of(text: str, name: str) -> str:
    """Empty if the language has no grammar, or the text defines nothing."""
    language = detect_language(name, text)
    return outline(text, language) if language else ""
