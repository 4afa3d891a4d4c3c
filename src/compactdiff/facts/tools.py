"""The one reading of tool calls, in any agent's vocabulary: what each set out to do, and how it went."""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile
from typing import Any, Literal

import msgspec
from msgspec import Struct

from compactdiff.context.message import Message, ToolCall
from compactdiff.context.text import deferred, remembered, well_formed
from compactdiff.text.terms import word_parts

# Read a tool call, whichever agent's vocabulary it is in.


class ToolUse(msgspec.Struct, frozen=True):
    """What a call sets out to do. Paths are as the call wrote them."""

    reads: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()
    """Files that it changes, creates, moves or deletes."""
    command: str | None = None
    directory: str | None = None
    """The folder that relative paths start from, where the call names one."""


class _Arguments(msgspec.Struct):
    """Only these are decoded, so a file's new content is skipped without being copied."""

    file_path: Any = None
    filePath: Any = None
    path: Any = None
    absolute_path: Any = None
    notebook_path: Any = None
    target_file: Any = None
    filename: Any = None
    paths: Any = None
    command: Any = None
    cmd: Any = None
    workdir: Any = None
    cwd: Any = None
    dir_path: Any = None
    input: Any = None
    patch: Any = None
    patchText: Any = None


_Purpose = Literal["shell", "edit", "read"]
_PURPOSES: dict[_Purpose, str] = {
    "shell": "bash shell powershell terminal exec execute command cmd",
    "edit": "edit editor multiedit write replace patch create insert append delete save",
    "read": "read view open cat",
}
_DECODER = msgspec.json.Decoder(_Arguments)
_PATCHED_FILE = deferred(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\r\n\\]|\\(?!n))+)")
_NOTHING = ToolUse()
_SEARCHES = frozenset({"grep", "rg", "ag", "glob", "find", "fd", "ls", "search"})


def tool_use(call: ToolCall) -> ToolUse:
    """The paths that a call reads and edits, and its shell command if it has one."""
    purpose = _purpose(call.name)
    return _use(call.arguments, purpose) if purpose else _NOTHING


@remembered
def _use(written: str, purpose: _Purpose) -> ToolUse:
    try:
        arguments = _DECODER.decode(well_formed(written))
    except (msgspec.DecodeError, RecursionError):
        return ToolUse(edits=_patched(written)) if purpose != "read" else _NOTHING
    if purpose == "shell":
        return _shell_use(arguments)
    if purpose == "read" or arguments.command == "view":
        return ToolUse(reads=_paths(arguments))
    patch = _first_text(arguments.input, arguments.patch, arguments.patchText)
    return ToolUse(edits=_paths(arguments) or _patched(patch or ""))


@lru_cache(maxsize=512)
def name_words(name: str) -> frozenset[str]:
    """The words of a tool's name, so that `Read`, `read_file` and `mcp__fs__readFile` are alike."""
    return frozenset(word_parts(name.rpartition("__")[2]))


def is_search(call: ToolCall, use: ToolUse) -> bool:
    """Whether it only looks for where something is."""
    if use.command is None:
        return not _SEARCHES.isdisjoint(name_words(call.name))
    return next((words[0] for words in commands(use.command) if words[0] != "cd"), "") in _SEARCHES


@lru_cache(maxsize=512)
def _purpose(name: str) -> _Purpose | None:
    words = name_words(name)
    if words & {"dir", "directory", "folder"}:
        return None
    return next((purpose for purpose, signs in _PURPOSES.items() if words & set(signs.split())), None)


def _paths(arguments: _Arguments) -> tuple[str, ...]:
    if isinstance(arguments.paths, list):
        return tuple(path for path in arguments.paths if isinstance(path, str) and path and "*" not in path)
    path = _first_text(
        arguments.file_path,
        arguments.filePath,
        arguments.path,
        arguments.absolute_path,
        arguments.notebook_path,
        arguments.target_file,
        arguments.filename,
    )
    return (path,) if path else ()


def _shell_use(arguments: _Arguments) -> ToolUse:
    command = arguments.command or arguments.cmd
    if isinstance(command, list):
        words = [str(word) for word in command]
        command = words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)
    if not isinstance(command, str) or not command:
        return _NOTHING
    directory = _first_text(arguments.workdir, arguments.cwd, arguments.dir_path)
    reads, edits, directory = shell_files(command, directory)
    if "apply_patch" in command:
        edits += _patched(command)
    return ToolUse(reads, edits, command, directory)


def _patched(patch: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path.strip() for path in _PATCHED_FILE.findall(patch)))


def _first_text(*values: object) -> str | None:
    return next((value for value in values if isinstance(value, str) and value), None)


# Pair each tool call with its result.

_SCRIPT = deferred(r"^```\w*(?:sh|shell|console|bash\w*)\n(.*?)\n```", re.MULTILINE | re.DOTALL)
_THOUGHT = deferred(r"\A\W{0,2}(?:thought|思考)[:：]\W{0,3}?\s*", re.IGNORECASE)
_ACTION = deferred(r"^(?:Action|行动)[:：] *([\w.-]+)\s*(?:Action Input[:：])?(.*)", re.MULTILINE | re.DOTALL)


class Step(Struct, gc=False):
    """A tool call, what it set out to do, and how it went."""

    message: int
    call: ToolCall
    use: ToolUse
    result: int | None = None
    """The index of the message that answers it, if one does."""
    failed: bool = False


def tool_steps(messages: Sequence[Message]) -> list[Step]:
    """Every call, in order. Ids may be used again, so a result answers the latest turn with its id."""
    steps: list[Step] = []
    waiting: dict[str | None, list[Step]] = {}
    for index, message in enumerate(messages):
        if message.voice in ("summary", "reloaded"):
            continue
        if message.calls:
            turn = [Step(index, call, tool_use(call)) for call in message.calls]
            steps += turn
            waiting.update({step.call.id: [] for step in turn})
            for step in reversed(turn):
                waiting[step.call.id].append(step)
        elif message.role == "tool" and waiting.get(message.call_id):
            step = waiting[message.call_id].pop()
            step.result = index
            step.failed = _has_failed(message, shell=step.use.command is not None)
    return steps


def results_of(tools: Collection[str], messages: Sequence[Message]) -> set[int | None]:
    """The indices of what the tools with these names returned."""
    return {step.result for step in tool_steps(messages) if step.call.name in tools} if tools else set()


def action_step(messages: Sequence[Message], output: int) -> Step | None:
    """The call that the message before `output` wrote as text: a shell script, or a ReAct action."""
    text = messages[output - 1].text if output else ""
    if scripts := _SCRIPT.findall(text):
        call = ToolCall("", "bash", json.dumps({"command": scripts[-1]}))
    elif action := _ACTION.search(text):
        call = ToolCall("", action[1], action[2].strip())
    else:
        return None
    use = tool_use(call)
    return Step(output - 1, call, use, output, _has_failed(messages[output], shell=use.command is not None))


def without_action(text: str) -> str:
    return _THOUGHT.sub("", _ACTION.sub("", _SCRIPT.sub("", text)))


# Tell whether a tool call failed, and which line says why.

_FAILED_OPENING = deferred(
    r"""\s{0,8}(?: <tool_use_error> | (?:Error|ERROR)(?::|\ executing|\ invoking) | 错误[:：]
      | apply_patch\ verification\ failed | Traceback\ \(most | The\ user\ doesn't\ want\ to
      | \{\s*"error":\s*["{] | \{\s*"success":\s*false)""",
    re.VERBOSE,
)
_STATUS = deferred(
    r'(?m)(?:^(?:Exit [Cc]ode:?|(?:Process|Command) exited with code)|"exit_code":'
    r"|<returncode>|^exitcode:) ?(-?\d+)"
)
_NO_FAULT = deferred(
    r"(?i)sibling tool call|user (?:doesn't want|rejected|denied|cancel)|by (?:the )?user\b"
    r"|(?:command|operation) aborted"
)
_FRAME = deferred(
    r"(?i)exit code|(?:process|command) exited|command:|chunk id|wall time|original token"
    r"|output:$|\(no output\)|</?(?:returncode|output)>"
)
# From the most telling to the least.
_SIGNS = (
    deferred(r"^(?:[\w.]*(?:Error|Exception)|panic|fatal|error(?:\[\w+\])?): |\berror(?: TS\d+)?: "),
    deferred(r"^(?:--- FAIL|FAILED |FAIL |not ok |✗|×)|^\S{1,200}\.\w{1,4}:\d+:\d+: "),
    deferred(
        r"(?i)\b(?:error|failed|cannot|can't|could not|unable to|not found|no such|denied|refused|timed out"
        r"|invalid|no matches found|conflict)\b|错误|失败|异常|无法|找不到|不存在"
    ),
)
_SAMPLE = 2000
_LONGEST_LINE = 240


def _has_failed(result: Message, *, shell: bool) -> bool:
    """Many formats have no flag for failure, so the text's opening and a shell's exit status count too."""
    text = result.text
    if result.is_error:
        return True
    if shell and (status := _STATUS.search(text, 0, 400) or _STATUS.search(text, max(0, len(text) - 120))):
        return status[1] != "0"
    return _FAILED_OPENING.match(text) is not None


def telling_line(result: Message, *, shell: bool) -> str | None:
    """The line of a failed result that says what went wrong.

    There is none where the user stopped the call, or where a command only set its exit status, as
    `grep` does when it finds nothing.
    """
    if _NO_FAULT.search(result.text, 0, 160):
        return None
    lines = _lines(result.text)
    if not shell and lines and not lines[0].startswith("Traceback"):
        return lines[0]
    return next((line for sign in _SIGNS for line in lines if sign.search(line)), None)


def _lines(text: str) -> list[str]:
    """The lines at both ends, without the agent's own framing."""
    breaks = (
        r'\n|\\n|"(?:output|error)": ?"|", ?"|"\}' if text.startswith("{") else r"[\r\n]|</?tool_use_error>"
    )
    if len(text) > 2 * _SAMPLE:
        lines = re.split(breaks, text[:_SAMPLE]) + re.split(breaks, text[-_SAMPLE:])[1:]
    else:
        lines = re.split(breaks, text)
    stripped = (line.strip() for line in lines)
    return [_clipped(line) for line in stripped if len(line) > 3 and not _FRAME.match(line)]


def _clipped(line: str) -> str:
    """Cut between words, since half a key would no longer be known for a secret."""
    if len(line) <= _LONGEST_LINE:
        return line
    return line[:_LONGEST_LINE].rsplit(" ", 1)[0]


# Find the commands in a script, and the files that they plainly read or edit. Nothing is run or expanded.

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
