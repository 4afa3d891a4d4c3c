"""A program as the model: it reads a prompt on standard input and prints the reply. No shell runs it."""

import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from compactdiff.context.errors import InputError
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import shorten, well_formed
from compactdiff.models.failures import ModelError, UnusableReplyError

_QUOTED_ERROR = 300


def command_model(command: str | Sequence[str], timeout: float) -> Callable[[str], str]:
    words = _words(command) if isinstance(command, str) else list(command)
    if not words or not words[0]:
        raise InputError("command under [model] names no program; give one that prints a model's reply")
    return partial(_ask, words, timeout)


def _ask(words: Sequence[str], timeout: float, prompt: str) -> str:
    if not (reply := run_program(words, prompt, timeout).strip()):
        raise UnusableReplyError(f"{Path(words[0]).name} printed no reply; check command under [model]")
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
            with suppress(ProcessLookupError, PermissionError):
                if os.name == "posix":  # With its children, which would go on asking the model.
                    os.killpg(process.pid, signal.SIGKILL)
                else:
                    process.kill()
            process.wait()
    if process.returncode:
        said = mask_secrets((errors.strip() or output.strip()).decode(errors="replace"))
        last = "".join(filter(str.isprintable, shorten(said.rpartition("\n")[2], _QUOTED_ERROR)))
        raise ModelError(f"{name} ended with status {process.returncode}: {last or 'no message'}", body=said)
    return output.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # There a backslash parts folders.
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"command under [model] cannot be read ({str(error).lower()}); mend it") from None
