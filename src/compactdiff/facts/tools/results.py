"""Tell whether a tool call failed, and which line says why."""

import re

from compactdiff.context.message import Message

_FAILED_OPENING = re.compile(
    r"""\s{0,8}(?: <tool_use_error> | (?:Error|ERROR)(?::|\ executing|\ invoking) | 错误[:：]
      | apply_patch\ verification\ failed | Traceback\ \(most | The\ user\ doesn't\ want\ to
      | \{\s*"error":\s*["{] | \{\s*"success":\s*false)""",
    re.VERBOSE,
)
_STATUS = re.compile(
    r'(?m)(?:^(?:Exit [Cc]ode:?|(?:Process|Command) exited with code)|"exit_code":'
    r"|<returncode>|^exitcode:) ?(-?\d+)"
)
_NO_FAULT = re.compile(
    r"(?i)sibling tool call|user (?:doesn't want|rejected|denied|cancel)|by (?:the )?user\b"
    r"|(?:command|operation) aborted"
)
_FRAME = re.compile(
    r"(?i)exit code|(?:process|command) exited|command:|chunk id|wall time|original token"
    r"|output:$|\(no output\)|</?(?:returncode|output)>"
)
# From the most telling to the least.
_SIGNS = (
    re.compile(r"^(?:[\w.]*(?:Error|Exception)|panic|fatal|error(?:\[\w+\])?): |\berror(?: TS\d+)?: "),
    re.compile(r"^(?:--- FAIL|FAILED |FAIL |not ok |✗|×)|^\S{1,200}\.\w{1,4}:\d+:\d+: "),
    re.compile(
        r"(?i)\b(?:error|failed|cannot|can't|could not|unable to|not found|no such|denied|refused|timed out"
        r"|invalid|no matches found|conflict)\b|错误|失败|异常|无法|找不到|不存在"
    ),
)
_SAMPLE = 2000
_LONGEST_LINE = 240


def has_failed(result: Message, *, shell: bool) -> bool:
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
