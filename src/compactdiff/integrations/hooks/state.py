"""One run of a hook, and what hooks remember between runs.

That is a small file for each thing. A home that is read-only costs only the memory.
"""

# pathlib, contextlib and json are slow to import.
# ruff: noqa: PTH103, PTH107, PTH112, PTH118, PTH123, SIM105

import os
import time
import zlib

from compactdiff.config.home import home_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

TIME_LIMIT = 20
"""The seconds after which a hook gives up. The agent is told to wait a little longer."""
Added = tuple[str, str]
"""A text for the model, and one line for the user."""
NOTHING = ("", "")
_KEPT_SECONDS = 30 * 86_400
_FAILURE = "last-failure"


class Call:
    """One run of a hook."""

    def __init__(self, agent: str, payload: object) -> None:
        if not isinstance(payload, dict):
            raise ValueError("the event is not a JSON object")
        self.agent = agent
        self.payload: dict[str, Any] = payload
        self.event = self.field("hook_event_name")
        self.afterwards: Callable[[], None] | None = None
        """Work that may be cut short, since the reply is out."""

    def field(self, name: str) -> str:
        value = self.payload.get(name)
        return value if isinstance(value, str) else ""

    def state_name(self, topic: str) -> str:
        return name_for(self.agent, self.field("session_id") or self.field("transcript_path"), topic)


def name_for(*parts: str) -> str:
    """A file name, whatever the agent's ids hold."""
    data = "\0".join(parts).encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def read(name: str) -> str | None:
    try:
        with open(os.path.join(_folder(), name), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return None


def create(name: str, text: str) -> bool:
    """False if another run got there first."""
    try:
        _write(name, text, os.O_EXCL)
    except FileExistsError:
        return not os.path.isdir(_folder())
    except OSError:
        pass
    return True


def put(name: str, text: str) -> None:
    try:
        _write(name, text, os.O_TRUNC)
    except OSError:
        pass


def take(name: str) -> str | None:
    """Read and remove. Of the runs for parallel tool calls, one gets it."""
    text = read(name)
    try:
        os.remove(os.path.join(_folder(), name))
    except OSError:
        return None
    return text


def note_failure(agent: str, cause: object) -> None:
    import json

    from compactdiff.context.errors import CompactdiffError
    from compactdiff.context.masking import mask_secrets
    from compactdiff.context.text import shorten

    text = str(cause) if isinstance(cause, str | CompactdiffError) else f"{type(cause).__name__}: {cause}"
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    put(_FAILURE, json.dumps({"agent": agent, "time": when, "cause": shorten(mask_secrets(text), 400)}))


def last_failure() -> dict[str, str] | None:
    import json

    try:
        failure = json.loads(read(_FAILURE) or "")
        return {key: str(failure[key]) for key in ("agent", "time", "cause")}
    except (ValueError, TypeError, KeyError):
        return None


def _folder() -> str:
    return os.path.join(home_path(), "hooks", "v1")


def _write(name: str, text: str, flag: int) -> None:
    os.makedirs(home_path(), mode=0o700, exist_ok=True)
    os.makedirs(_folder(), mode=0o700, exist_ok=True)
    descriptor = os.open(os.path.join(_folder(), name), os.O_WRONLY | os.O_CREAT | flag, 0o600)
    with open(descriptor, "w", encoding="utf-8", errors="replace") as file:
        file.write(text)
    for entry in os.scandir(_folder()):
        if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
            os.remove(entry.path)
