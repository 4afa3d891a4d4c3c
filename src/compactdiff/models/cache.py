"""A chat model's answers, kept on disk so that a second run is free and gives the same verdicts."""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from compactdiff.config.loading import home_folder
from compactdiff.config.settings import ModelSettings
from compactdiff.context.masking import mask_secrets

_VERSION = 1


class AnswerCache:
    """One private file for each answer, so that threads and processes need no lock. Prompts are not stored.

    The caller stores an answer once it has proved usable, so that a bad one is asked for again.
    A cache that cannot be read or written acts as an empty one.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._model = [settings.api, settings.base_url, settings.label, settings.temperature]
        self._folder = home_folder() / "cache" / "answers"

    def get(self, prompt: str) -> str | None:
        try:
            record = json.loads(self._path(prompt).read_bytes())
        except (OSError, ValueError, RecursionError):
            return None
        is_ours = isinstance(record, dict) and record.get("version") == _VERSION
        answer = record.get("answer") if is_ours else None
        return answer if isinstance(answer, str) else None

    def put(self, prompt: str, answer: str) -> None:
        record = json.dumps({"version": _VERSION, "answer": mask_secrets(answer)})
        with suppress(OSError):
            self._folder.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write_whole(self._path(prompt), record)

    def _path(self, prompt: str) -> Path:
        key = hashlib.sha256(json.dumps([*self._model, prompt]).encode()).hexdigest()
        return self._folder / f"{key}.json"


def _write_whole(path: Path, text: str) -> None:
    """A reader sees all of the file or none of it. Only its owner may read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
