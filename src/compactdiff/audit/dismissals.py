"""The lines that the user wants neither put back nor reported, by project."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from compactdiff.audit.case import Case
from compactdiff.audit.lineage import fact_id
from compactdiff.config.loading import home_folder, private_folder
from compactdiff.context.errors import InputError
from compactdiff.context.fact import Fact, FactKind
from compactdiff.context.report import JudgedFact
from compactdiff.context.text import deferred
from compactdiff.formats.discovery import repository_of
from compactdiff.formats.writing import write_whole
from compactdiff.text.quotations import find_quotation
from compactdiff.text.records import GAP

_STOPS = r"\n.,;:!?。，；：！？…"
_OPENS = deferred(rf"(?:^|[{_STOPS}])[\W_]*$")
_CLOSES = deferred(rf"[^\w{_STOPS}]*(?:$|[{_STOPS}](?![a-zA-Z0-9]))")
_REACH = 20

_log = logging.getLogger("compactdiff")


class Line(msgspec.Struct, frozen=True):
    """A fact, or an entry of a record. Its text is masked."""

    id: str
    text: str
    is_users: bool = False
    """The user's words are known again inside a longer turn, and so are their sentences."""
    project: str = ""


class _File(msgspec.Struct, kw_only=True):
    """This is a stored format."""

    version: Literal[1] = 1
    lines: list[Line]


class Dismissed:
    def __init__(self, lines: Sequence[Line] = ()) -> None:
        self._ids = {line.id for line in lines}
        self._words = [line.text for line in lines if line.is_users]

    def __bool__(self) -> bool:
        return bool(self._ids)

    def has(self, id: str, users_words: str = "") -> bool:
        return id in self._ids or any(_clauses_in(words, users_words) for words in self._words)

    def cut_from(self, users_words: str) -> str:
        for words in self._words:
            while span := _clauses_in(users_words, words):
                users_words = users_words[: span[0]] + GAP + users_words[span[1] :]
        return users_words


def dismissed_in(folder: str | None) -> Dismissed:
    """For a session that ran in this folder, or else in the current one. This never fails."""
    try:
        lines = every_line()
    except InputError as error:
        _log.warning("no line is dismissed: %s", error)
        return Dismissed()
    project = project_of(folder) if lines else ""
    return Dismissed([line for line in lines if line.project == project])


def without_dismissed(cases: list[Case], folder: str | None) -> list[Case]:
    """What is pinned or protected stays, since only its own setting can undo that."""
    if not cases or not (dismissed := dismissed_in(folder)):
        return cases

    def stays(fact: JudgedFact) -> bool:
        return fact.kind == "protected" or not dismissed.has(fact.id, fact.text if is_users(fact) else "")

    return [dataclasses.replace(case, facts=list(filter(stays, case.facts))) for case in cases]


def id_of(text: str, kind: FactKind = "rule") -> str:
    """The id that a report gives these words, if it has them as a fact."""
    return fact_id(Fact(kind=kind, text=text, role="user", message=0))


def is_users(fact: JudgedFact) -> bool:
    return fact.role == "user" and fact.kind in ("rule", "decision", "request")


def project_of(folder: str | None) -> str:
    """The repository that holds the folder, or else the folder."""
    with suppress(OSError, ValueError):
        start = Path(os.path.realpath(folder or os.curdir))
        if start.is_dir():
            return str(repository_of(start))
    return folder or ""


def every_line() -> list[Line]:
    try:
        return msgspec.json.decode(_path().read_bytes(), type=_File).lines
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"cannot read {_path()} ({error}); mend or remove it, or upgrade") from None


def save(lines: Iterable[Line]) -> None:
    with suppress(OSError):  # Writing will say why.
        private_folder()
    write_whole(_path(), msgspec.json.format(msgspec.json.encode(_File(lines=list(lines)))) + b"\n")


def last_dismissal() -> float:
    """When the list last changed, for whoever keeps reports."""
    with suppress(OSError):
        return _path().stat().st_mtime
    return 0


def _path() -> Path:
    return home_folder() / "dismissed.json"


def _clauses_in(text: str, part: str) -> tuple[int, int] | None:
    """Its span, if it is whole clauses there: "push to main" is not what "Never push to main" says."""
    if not (span := find_quotation(text, part)):
        return None
    start, end = span
    is_whole = _OPENS.search(text[max(start - _REACH, 0) : start]) and (
        _CLOSES.match(text, end) or _CLOSES.match(text, end - 1)
    )
    return span if is_whole else None
