"""A program as the model: it reads a prompt on standard input and prints the reply. No shell runs it."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from compactdiff.context.errors import InputError
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import shorten, well_formed
from compactdiff.models.failures import EmptyReplyError, ModelError

_QUOTED_ERROR = 300


class Command:
    def __init__(self, command: str | Sequence[str], timeout: float) -> None:
        self._words = _words(command) if isinstance(command, str) else list(command)
        self._timeout = timeout
        if not self._words or not self._words[0]:
            raise InputError("command under [model] names no program; give one that prints a model's reply")

    def __call__(self, prompt: str) -> str:
        if not (reply := run_program(self._words, prompt, self._timeout).strip()):
            raise EmptyReplyError(
                f"{Path(self._words[0]).name} printed no reply; check command under [model]"
            )
        return reply


def run_program(
    words: Sequence[str],
    prompt: str,
    timeout: float,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """What it prints when given the prompt, secrets masked. Any failure is a ModelError."""
    name, pipe = Path(words[0]).name, subprocess.PIPE
    try:
        process = subprocess.Popen(
            [os.path.expanduser(words[0]), *words[1:]],  # noqa: PTH111 (pathlib would drop a leading ./)
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        raise ModelError(f"cannot run {name}: {cause}; check command under [model]") from None
    try:
        output, errors = process.communicate(mask_secrets(well_formed(prompt)).encode(), timeout)
    except subprocess.TimeoutExpired:
        raise ModelError(f"{name} gave no answer in {timeout:g} s; raise timeout under [model]") from None
    finally:
        if process.returncode is None:
            _end(process)
    if process.returncode:
        said = mask_secrets((errors.strip() or output.strip()).decode(errors="replace"))
        last = "".join(filter(str.isprintable, shorten(said.rpartition("\n")[2], _QUOTED_ERROR)))
        raise ModelError(f"{name} ended with status {process.returncode}: {last or 'no message'}", body=said)
    return output.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """With its children, which would go on asking the model."""
    with suppress(ProcessLookupError, PermissionError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    process.wait()


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # There a backslash parts folders.
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"command under [model] cannot be read ({str(error).lower()}); mend it") from None
