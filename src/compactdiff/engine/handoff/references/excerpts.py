"""Cut a file or an output into excerpts that make sense alone."""

import re
from typing import NamedTuple

from compactdiff.text.records import parsed, record_lines

DEFINITION = re.compile(
    r"[ \t]{0,16}(?:(?:export|default|pub|public|private|protected|static|async|abstract) ){0,4}"
    r"(?:func|def|class|function|fn|type|interface|struct|impl|enum|trait) (?:\([^)\n]{0,80}\) )?(\w+)"
)
_OPENS_A_BLOCK = re.compile(r"(?:import|const|var) \($|(?:export )?const \w.{0,200}[{(\[]$|#{2,4} \w")
_SENTENCES = re.compile(r".{1,300}$|.{1,300}(?:\. |。|\\n)|.{1,300}\s|.{1,300}")
_BRACKET = re.compile(r"[{}]|</|\), ")
_FIELD = re.compile(r"""^[ \t]*["']?[\w -]{1,40}["']?: \S""", re.MULTILINE)
_CLOSERS = ("}", ")", "]", "end", "else", "elif", "except")
_COMMENTS = ("//", "#", "*", "/*", "@")
_ENOUGH_LINES = 4
_MOST_LINES = 10
LONGEST_LINE = 400


class Excerpt(NamedTuple):
    """Each ends with the space that followed it.

    `under` is the place of its signature, or of the start of its line.
    """

    text: str
    under: int | None = None

    @property
    def is_lead_in(self) -> bool:
        """It says nothing alone, as `import (` does; a signature has parameters to tell."""
        line = self.text.strip()
        return "\n" not in line and (
            line.startswith("##") or (line.endswith(("{", "(", "[")) and ")" not in line)
        )


def excerpts(text: str) -> list[Excerpt]:
    """Signatures, and whole statements or paragraphs of a few lines. Of data, whole records."""
    if (value := parsed(text)) is not None:
        return [Excerpt(line.text + "\n", line.under) for line in record_lines(value)]
    found: list[Excerpt] = []
    lines: list[str] = []
    signature: tuple[int, int] | None = None

    def close(under: int | None = None) -> None:
        if lines:
            if signature and _indent(lines[0]) > signature[1]:
                under = signature[0]
            elif under is None and found and _continues_a_record(lines[0], found[-1].text):
                under = len(found) - 1
            found.append(Excerpt("".join(lines), under))
            lines.clear()

    for line in _whole_statements(text.split("\n")):
        if DEFINITION.match(line) or _OPENS_A_BLOCK.match(line):
            is_documented = bool(lines) and lines[-1].lstrip().startswith(_COMMENTS)
            close(len(found) + 1 if is_documented else None)
            signature = (len(found), -1 if line.startswith("#") else _indent(line))
            found.append(Excerpt(line[:LONGEST_LINE] + "\n"))
        elif len(line) > LONGEST_LINE:
            close()
            found += _of_a_long_line(line, len(found))
        elif not lines and found and not line.strip():
            found[-1] = found[-1]._replace(text=found[-1].text + "\n")
        else:
            if lines and _starts_afresh(line, lines):
                close()
            lines.append(line + "\n")
    close()
    return found


def _of_a_long_line(line: str, place: int) -> list[Excerpt]:
    if (value := parsed(line)) is not None:
        return [Excerpt(text + "\n", None if at is None else place + at) for text, at in record_lines(value)]
    *parts, last = _SENTENCES.findall(line)
    # Data that cannot be parsed is only ever kept from its start, or a cut could join two of its records.
    is_data = len(_BRACKET.findall(line)) > len(parts)
    places = (None, *(range(place, place + len(parts)) if is_data else [place] * len(parts)))
    return [Excerpt(*pair) for pair in zip([*parts, last + "\n"], places, strict=True)]


def _continues_a_record(line: str, before: str) -> bool:
    """Whether a field follows a field, so that only the lines above say whose it is."""
    return bool(_FIELD.match(line)) and not before.endswith("\n\n") and bool(_FIELD.search(before))


def _whole_statements(lines: list[str]) -> list[str]:
    """Without the loose ends where a window onto a file cut through a block."""
    start, end = 0, len(lines)
    while start < end and not lines[start].strip(" \t})];,"):
        start += 1
    while start < end and lines[end - 1].rstrip()[-1:] in "{(" and not DEFINITION.match(lines[end - 1]):
        end -= 1
    return lines[start:end]


def _starts_afresh(line: str, lines: list[str]) -> bool:
    bare, previous = line.strip(), lines[-1].strip()
    if not bare or (bare.startswith(_CLOSERS) and len(lines) < 2 * _MOST_LINES):
        return False
    if not previous or len(lines) >= _MOST_LINES:
        return True
    is_continued = previous.startswith(_COMMENTS) or _indent(line) > _indent(lines[0])
    return len(lines) >= _ENOUGH_LINES and not is_continued


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
