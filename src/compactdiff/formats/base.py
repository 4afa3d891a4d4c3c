"""What a log format implements."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

from compactdiff.context.errors import InputError
from compactdiff.context.session import Session
from compactdiff.formats.fields import as_json
from compactdiff.formats.signs import SIGNS
from compactdiff.formats.source import Source


class LogFormat(ABC):
    """A reader for one kind of log. Name a subclass in the entry point group `compactdiff.formats`."""

    name: ClassVar[str]
    """The `format` of its sessions."""
    priority: ClassVar[int] = 0
    """Formats are asked from the highest down, so that a dialect can come before the general case."""

    @abstractmethod
    def recognises(self, source: Source) -> bool:
        """Tell from `source.head`, `source.opening` or `source.tables`, never from the file's name."""

    @abstractmethod
    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        """Yield the sessions one at a time, the newest first.

        The caller fills in `path` and `warnings`, and picks among the sessions. A format with many in
        one file saves work by skipping those whose id does not start with `session_id`.
        """

    def places(self, cwd: Path | None) -> Iterable[Path]:
        """The files in the agent's default place that may hold sessions run in `cwd`, or anywhere."""
        return ()


class AgentLog(LogFormat):
    """A built-in reader of an agent's log."""

    def recognises(self, source: Source) -> bool:
        return SIGNS[self.name](source)


def agent_home(variable: str, default: str) -> Path:
    """The folder that an environment variable names, or else the default one below the user's home."""
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()


def names_folder(log: Path, cwd: Path) -> bool:
    """Whether a log may be of this folder. Its header says so, and if that is damaged, the next records."""
    try:
        opening = Source(str(log), path=log).opening
    except InputError:
        return False
    folder = as_json([str(cwd)])[2:-2]
    return f'"{folder}"' in opening or f" {folder}\\n" in opening
