"""Read the shapes that text takes in agents' tools: numbered lines, search hits, diffs, patches, edits."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from compactdiff.context.text import deferred, shorten
from compactdiff.facts.tools import Step
from compactdiff.text.records import GAP, abridged

_NUMBERED = deferred(r" {0,8}(\d{1,7})(?:→|\t|[:|] ?|-(?=\s|$))(.*)")
_HIT = deferred(r"([\w./@~-]{1,300}\.[A-Za-z]\w{0,7})[:-](\d{1,7})[:-](.*)")
_REMINDER = deferred(r"<system-reminder>.{0,4000}?</system-reminder>", re.DOTALL)
_PREAMBLE = deferred(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process exited|Original token|Total output|Command:).*\n){1,6}"
    r"Output:\n"
)
_COLOUR = deferred(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_FILE_OF_A_DIFF = deferred(r"^(?:diff --git \S+ b/|\*\*\* (?:Add|Update) File: )(.+)\n", re.MULTILINE)
_HUNK = deferred(r"^@@.*\n", re.MULTILINE)
_WRAPPING = deferred(
    r"\A(?:<returncode>-?\d+</returncode>\s*)?<(output|observation)>|</(?:output|observation)>\s*\Z"
)
_PLUMBING = deferred(
    r"(?<=^\$ )cd \S+ ?(?:&&|;) ?| \"\$\(cat <<\S+| 2>(?:&1|/dev/null)"
    r"| \| (?:head|tail)(?: -n)?(?: -?\d+)?(?=$| &&|;)"
)
_KEY = deferred(r'(\{|, )"(\w+)": ')
_VIEWER = r"(?:cat|nl|head|tail|sed -n) [^|;&\n]+"
_ONLY_VIEWS = deferred(rf"(?:cd [^|;&\n]+&& )?{_VIEWER}(?:\| {_VIEWER})*")
_LONGEST_COMMAND, _LONGEST_ARGUMENTS = 220, 160


class Edit(NamedTuple):
    """`old` is None where the whole file is written. `path` is None where it is the call's own."""

    path: str | None
    old: str | None
    new: str


class Hits(NamedTuple):
    """Lines that follow each other in a file, as a search showed them."""

    path: str
    first_line: int
    text: str


def decoded(arguments: str) -> dict[str, Any]:
    """Free text, such as a patch, counts as one argument."""
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"input": arguments}


def without_plumbing(title: str) -> str:
    """The same for runs of a command that differ only in how much of their output they show."""
    return _PLUMBING.sub("", title)


def title(step: Step, mask: Callable[[str], str]) -> str:
    """A call on one line."""
    if command := (step.use.command or "").strip():
        first, _, rest = mask(command).partition("\n")
        return f"$ {shorten(first + f' {GAP}' * bool(rest), _LONGEST_COMMAND)}"
    return call_title(step.call.name, decoded(mask(step.call.arguments)))


def call_title(name: str, arguments: dict[str, Any]) -> str:
    fields = _KEY.sub(r"\1\2=", abridged(arguments, _LONGEST_ARGUMENTS))[1:-1]
    return f"{name.rpartition('__')[2]}({fields})"


def viewed_file(step: Step) -> str | None:
    """The file, if the call's result is that one file's text and nothing else."""
    use = step.use
    only_views = use.command is None or _ONLY_VIEWS.fullmatch(use.command)
    return use.reads[0] if len(use.reads) == 1 and only_views and not step.failed else None


def bare_output(text: str) -> str:
    """Without what the agent program wraps round it."""
    if text.startswith(('{"output"', '{"content"')):
        text = next((value for value in decoded(text).values() if isinstance(value, str)), text)
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :]
    return _COLOUR.sub("", _REMINDER.sub("", _WRAPPING.sub("", text))).replace("\r\n", "\n").strip("\n")


def without_numbers(text: str) -> tuple[str, int | None]:
    """The text without the line numbers that viewers put in front, and the first of them."""
    lines = text.split("\n")
    numbered = list(filter(None, map(_NUMBERED.fullmatch, lines)))
    if len(numbered) * 2 <= len(lines):
        return text, None
    parts, expected = [], int(numbered[0][1])
    for match in numbered:
        parts.append(match[2] if int(match[1]) == expected else f"…\n{match[2]}")
        expected = int(match[1]) + 1
    return "\n".join(parts), int(numbered[0][1])


def search_hits(text: str) -> tuple[list[Hits], str]:
    """The `path:12:line` hits of a search, and the rest of its output."""
    lines = text.split("\n")
    matches = list(map(_HIT.match, lines))
    found = enumerate(filter(None, matches))
    hits = []
    for (path, _), group in groupby(found, key=lambda hit: (hit[1][1], int(hit[1][2]) - hit[0])):
        run = [match for _, match in group]
        hits.append(Hits(path, int(run[0][2]), "\n".join(match[3] for match in run)))
    rest = (line for line, match in zip(lines, matches, strict=True) if not match and line != "--")
    return hits, "\n".join(rest)


def hunks(text: str) -> tuple[list[Edit], str]:
    """The changes in a diff or patch, and the text before the first."""
    before, *files = _FILE_OF_A_DIFF.split(text)
    edits = []
    for path, body in zip(files[::2], files[1::2], strict=True):
        for hunk in _HUNK.split(body)[body.startswith(("index", "new", "deleted", "old", "similarity")) :]:
            lines = hunk.split("\n")
            old = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
            new = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
            edits.append(Edit(path.strip(), old, new))
    return edits, before


def edits_of(arguments: dict[str, Any]) -> Iterator[Edit]:
    """Agents differ in the names of the arguments, but all say "old" and "new", or send a patch."""
    several = arguments.get("edits")
    for edit in several if isinstance(several, list) else [arguments]:
        fields = edit.items() if isinstance(edit, dict) else ()
        texts = {key.lower(): value for key, value in fields if isinstance(value, str)}
        old = next((text for key, text in texts.items() if key.startswith("old")), None)
        new = next((text for key, text in texts.items() if key.startswith(("new", "insert"))), None)
        whole = texts.get("content", texts.get("file_text"))
        if patch := next((text for text in texts.values() if text.startswith("*** Begin Patch")), None):
            yield from hunks(patch)[0]
        elif new is not None:
            yield Edit(None, old or "", new)
        elif whole is not None:
            yield Edit(None, None, whole)
