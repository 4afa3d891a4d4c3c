"""A file of a plug-in, which is ours alone."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from compactdiff.context.errors import InputError
from compactdiff.integrations.hooks.agents.base import MODES
from compactdiff.integrations.hooks.installing.command import hook_command
from compactdiff.integrations.hooks.installing.files import MARK

_SHIMS = Path(__file__).parent.parent / "shims"
_INTERPRETER = re.compile(r'= \[("(?:[^"\\]|\\["\\])*+"), "-E"')


def installed_mode(text: str | None) -> str:
    return next((mode for mode in MODES if f'MODE = "{mode}"' in (text or "")), MODES[0])


class PluginFile:
    def __init__(self, path: Path, name: str, shims: Sequence[str], mode: str) -> None:
        self.path = path
        self._name, self._shims, self._mode = name, shims, mode

    def installed(self, text: str | None) -> str:
        if text is not None and MARK not in text:
            raise InputError(f"{self.path} is not compactdiff's, so it was left alone; move it away first")
        source = "\n".join((_SHIMS / shim).read_text(encoding="utf-8") for shim in self._shims)
        source = source.replace("@MODE@", self._mode)
        return source.replace('["@COMMAND@"]', json.dumps(hook_command(self._name), ensure_ascii=False))

    def uninstalled(self, text: str | None) -> str | None:
        return None if MARK in (text or "") else text

    def interpreter(self, text: str | None) -> str | None:
        found = _INTERPRETER.search(text or "")
        return str(json.loads(found[1], strict=False)) if found else None
