"""A model's readings, kept on disk: a second run is free, and what calls no model can still use them.

One private file for each, so that threads and processes need no lock. Prompts are not stored.
A cache that cannot be read or written acts as an empty one.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from compactdiff.audit.case import Case
from compactdiff.config.loading import home_folder, private_folder
from compactdiff.context.session import Compaction, Session

_FOLDER = ("cache", "readings")


class Saved(msgspec.Struct, frozen=True, kw_only=True):
    """This is a stored format. Its text is masked."""

    version: Literal[1] = 1
    reader: str
    asked: str
    """A digest of the model and the prompts."""
    replies: list[str]
    in_force: list[str]


def load(case: Case) -> Saved | None:
    return _read(_path(case)) if _folder().is_dir() else None


def save(case: Case, saved: Saved) -> None:
    with suppress(OSError):
        descriptor, draft = tempfile.mkstemp(dir=private_folder(*_FOLDER), suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(msgspec.json.encode(saved))
            Path(draft).replace(_path(case))
        finally:
            Path(draft).unlink(missing_ok=True)


def last_in_force(session: Session) -> list[str]:
    """The statements that a model found at the latest compaction that it read. Some may have ended since."""
    for compaction in reversed(session.compactions if _folder().is_dir() else ()):
        found = map(_read, _folder().glob(f"{_outcome(compaction)}-*.json"))
        if texts := [text for saved in found if saved for text in saved.in_force]:
            return texts
    return []


def last_change() -> float:
    """When a reading was last saved, for whoever keeps reports that may rest on one."""
    with suppress(OSError):
        return _folder().stat().st_mtime
    return 0


def digest(texts: Iterable[object]) -> str:
    return hashlib.sha256("\0".join(map(str, texts)).encode("utf-8", "replace")).hexdigest()[:24]


def _folder() -> Path:
    return home_folder().joinpath(*_FOLDER)


def _path(case: Case) -> Path:
    """By the words on each side, so that it is found with no prompt made, and wherever the log has gone."""
    said = digest(message.user_words for message in case.originals if message.user_words)
    return _folder() / f"{_outcome(case.crossing.compaction)}-{said}.json"


def _outcome(compaction: Compaction) -> str:
    return digest(message.text for message in compaction.after)


def _read(path: Path) -> Saved | None:
    with suppress(OSError, ValueError, msgspec.MsgspecError):
        return msgspec.json.decode(path.read_bytes(), type=Saved)
    return None
