"""Results go to standard output; notices, warnings and progress to standard error."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from compactdiff.context.errors import CompactdiffError
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import shorten
from compactdiff.render.terminal import Screen, harmless

_LONGEST = 600


def screen() -> Screen:
    return Screen.of(sys.stdout)


def printable(text: str) -> str:
    """A pipe gets the text exactly; a terminal must not obey it."""
    return harmless(text) if sys.stdout.isatty() else text


def notice(text: str) -> None:
    try:
        print(harmless(shorten(mask_secrets(text), _LONGEST)), file=sys.stderr)
    except OSError:  # A notice that cannot be written must cost neither the result nor the exit status.
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Keep the interpreter from failing again as it flushes on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        notice(f"warning: {warning}")


def progress(done: int, total: int) -> None:
    """A counter that rewrites itself on a terminal, and is silent elsewhere."""
    if sys.stderr.isatty():
        text = f"Reading {done:,} of {total:,} files"
        print(f"\r{text if done < total else ' ' * len(text)}\r", end="", file=sys.stderr, flush=True)


def report_failure(error: Exception) -> None:
    if isinstance(error, CompactdiffError):
        cause = str(error)
    elif isinstance(error, RecursionError):
        cause = "the input is nested too deeply; give an agent's log or a list of messages"
    elif isinstance(error, MemoryError):
        cause = "out of memory; give a smaller log"
    elif isinstance(error, FileNotFoundError) and not error.filename:
        cause = "the current folder no longer exists; change to another"
    elif isinstance(error, OSError):
        cause = f"{error.filename or 'cannot write the output'}: {error.strerror}; mend that and run it again"
    else:
        cause = f"this is a bug ({error!r}); set COMPACTDIFF_DEBUG=1 for a traceback, and please report it"
    notice(f"compactdiff: {cause}")
