"""The arguments that several commands share."""

import gc
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.cli import output
from compactdiff.config.checking import judge_names
from compactdiff.config.loading import load_settings
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.session import Session
from compactdiff.formats.inputs import load_one, load_session
from compactdiff.formats.source import Source


def add_inputs(parser: ArgumentParser, default: str = "the newest compacted session of this folder") -> None:
    parser.add_argument(
        "log",
        nargs="?",
        metavar="LOG|BEFORE",
        help=f"an agent's log, or the first of two snapshots; - is standard input (default: {default})",
    )
    parser.add_argument("after", nargs="?", metavar="AFTER", help="the second snapshot")
    parser.add_argument("--session", metavar="ID", help="the id of a session, or its start")


def add_log(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log",
        nargs="?",
        metavar="LOG",
        help="an agent's log, or a list of messages (default: the newest session of this folder)",
    )
    parser.add_argument("--session", metavar="ID", help="the id of a session, or its start")


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="TEXT",
        help="a text that must survive; can be repeated",
    )
    parser.add_argument("--config", metavar="FILE", help="the settings (default: the project's, if any)")
    parser.set_defaults(judge=None)


def add_judge(parser: ArgumentParser) -> None:
    parser.add_argument("--judge", choices=judge_names(), help="(default: lexical, which is offline)")


def add_masking(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    flags = {
        "--redact": ("redact", "also mask e-mail addresses, phone numbers and home paths, for sharing"),
        "--show-secrets": ("none", "do not mask keys and passwords"),
    }
    for flag, (masking, summary) in flags.items():
        group.add_argument(
            flag, dest="masking", action="store_const", const=masking, default="secrets", help=summary
        )


def add_format(parser: ArgumentParser, *formats: str) -> None:
    parser.add_argument("--format", choices=formats, default=formats[0], help=f"(default: {formats[0]})")


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def read_settings(arguments: Namespace) -> Settings:
    settings = load_settings(arguments.config).keeping(arguments.keep)
    return replace(settings, judge=arguments.judge or settings.judge)


@contextmanager
def _without_collections() -> Iterator[None]:
    """A reader holds every record and makes no cycles. The longer the log, the more often each is walked."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collections()
def read_inputs(arguments: Namespace) -> Session:
    """The session that the arguments of `add_inputs` name. Prints which one, and what was skipped."""
    mask = Mask(arguments.masking)
    if arguments.log is None:
        from compactdiff.formats.discovery import newest_session, session_by_id

        session = session_by_id(arguments.session) if arguments.session else newest_session(Path.cwd())
        output.notice(mask(f"Reading session {session.id} from {session.path}"))
    elif arguments.after is None:
        session = load_session(arguments.log, session_id=arguments.session)
    elif arguments.log == arguments.after == "-":
        raise InputError("standard input can be only one of the two snapshots; save the other to a file")
    else:
        session = load_session(Source.open(arguments.log), Source.open(arguments.after), arguments.session)
    output.warn(map(mask, session.warnings))
    return session


@_without_collections()
def read_log(arguments: Namespace) -> Session:
    """The session that the arguments of `add_log` name, compacted or not."""
    from compactdiff.formats.discovery import newest_session, session_by_id

    mask = Mask("secrets")
    if arguments.log is None:
        wanted = arguments.session
        session = session_by_id(wanted) if wanted else newest_session(Path.cwd(), compacted=False)
        output.notice(mask(f"Reading session {session.id} from {session.path}"))
    else:
        session = load_one(arguments.log, arguments.session)
    output.warn(map(mask, session.warnings))
    return session
