"""Find the commands in a script, and the files that they plainly read or edit. Nothing is run or expanded."""

import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile

from compactdiff.context.text import deferred

# shlex is many times slower, and rejects the unbalanced quotes that here-documents hold.
_TOKEN = deferred(
    r"""\#[^\n]*|\d?>[>&]?|<<-?|[|;&\n()<]|(?:[^\s'"|;&<>()\\]++|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?|\\.)++""",
    re.DOTALL,
)
_SEPARATORS = frozenset("|;&\n()")
_TOUCHES_FILES = deferred(r">|\b(?:c(?:d|at|p)|head|tail|nl|less|bat|sed|perl|tee|touch|rm|mv)\b")
_FILE = deferred(
    r"(?!/dev/|/proc/|-)(?:[\w.~@+ /\[\]-]*/)?"
    r"(?:[\w.@+ \[\]-]*\.[A-Za-z]\w{0,9}|[A-Z][a-z]+file|LICENSE|README)"
)
_READERS = frozenset({"cat", "head", "tail", "nl", "less", "bat"})
_EDITORS = frozenset({"tee", "touch", "rm", "mv"})
_ASSIGNMENT = deferred(r"\w+=")
_LONGEST_SCRIPT = 8000
_PREFIXES = frozenset({"sudo", "time", "then", "do", "else"})


def shell_files(command: str, directory: str | None) -> tuple[tuple[str, ...], tuple[str, ...], str | None]:
    """The files read, the files edited, and the folder after any `cd` that comes before them."""
    reads: list[str] = []
    edits: list[str] = []
    if _TOUCHES_FILES.search(command):
        for words, written in _simple_commands(command):
            program, *arguments = words[words[:1] == ["git"] :] or [""]
            if program == "cd" and arguments and not (reads or edits):
                directory = posixpath.join(directory or "", arguments[0])
            read, edited = _operands(program, arguments)
            reads += filter(_is_file, read)
            edits += filter(_is_file, edited + written)
    return tuple(dict.fromkeys(reads)), tuple(dict.fromkeys(edits)), directory


def commands(script: str) -> Iterator[list[str]]:
    """The words of each command in a script, from its program on."""
    for words, _ in _simple_commands(script[:_LONGEST_SCRIPT]):
        if words := list(dropwhile(_ASSIGNMENT.match, words)):
            yield words


def _is_file(word: str) -> bool:
    return len(word) <= 300 and _FILE.fullmatch(word) is not None


def _operands(program: str, arguments: list[str]) -> tuple[list[str], list[str]]:
    """The words that may name a file read, and those that may name a file edited."""
    if program in _READERS:
        return arguments, []
    if program in _EDITORS:
        return [], [] if "--cached" in arguments else arguments
    if program == "cp":
        return [], arguments[-1:]
    if program in ("sed", "perl"):
        after_script = [word for word in arguments if word and word[0] != "-"][1:]
        if any(re.match(r"-[a-zE0]{0,3}i|--in-place", word) for word in arguments):
            return [], after_script
        return after_script if program == "sed" else [], []
    return [], []


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """The words of each command of a script, and the targets of its output."""
    words: list[str] = []
    written: list[str] = []
    previous = ""
    for token in _tokens(command):
        if token in _SEPARATORS:
            yield words, written
            words, written = [], []
        elif previous in (">", ">>", "1>"):
            written.append(token.strip("'\""))
        elif (
            not _is_redirection(previous) and not _is_redirection(token) and (words or token not in _PREFIXES)
        ):
            words.append(token.strip("'\""))
        previous = token
    yield words, written


def _is_redirection(token: str) -> bool:
    return token.endswith((">", ">&", "<<", "<<-"))


def _tokens(command: str) -> Iterator[str]:
    """The words and operators of a script, without comments and the bodies of here-documents."""
    position, previous, delimiter = 0, "", ""
    while match := _TOKEN.search(command, position):
        token, position = match[0], match.end()
        if previous in ("<<", "<<-") and token != "<":
            delimiter = token.strip("'\"\\")
        elif token == "\n" and delimiter:
            end = re.compile(rf"(?m)^\t*{re.escape(delimiter)}$").search(command, position)
            position, delimiter = end.end() if end else len(command), ""
        if token[0] != "#":
            yield token
        previous = token
