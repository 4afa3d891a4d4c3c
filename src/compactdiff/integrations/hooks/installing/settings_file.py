"""Our entries under "hooks" in an agent's JSON settings, which have one shape in all three agents."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.formats.fields import as_dict, as_list, as_text
from compactdiff.integrations.hooks.agents.base import Agent
from compactdiff.integrations.hooks.installing import jsonc
from compactdiff.integrations.hooks.installing.command import IS_WINDOWS, MODULE, hook_command

_NEW = "{}\n"
_IN_POWERSHELL = re.compile("try { & '(.*)' -E ")


class SettingsFile:
    def __init__(self, path: Path, name: str, agent: Agent) -> None:
        self.path = path
        # Without `|| true`, Gemini CLI takes a missing interpreter as a refusal of every request.
        command = f"{shlex.join(hook_command(name))} || true"
        handler = {"type": "command", "command": command, "timeout": agent.timeout}
        handlers = {"hooks": [handler | agent.on_windows(hook_command(name)) if IS_WINDOWS else handler]}
        self._groups = {
            event: {"matcher": matcher, **handlers} if matcher else handlers
            for event, matcher in agent.events.items()
        }

    def installed(self, text: str | None) -> str:
        hooks = self._hooks(text)
        if text and all(group in as_list(hooks.get(event)) for event, group in self._groups.items()):
            return text
        text = self.uninstalled(text) or ""
        text = text if text.strip() else _NEW
        if "hooks" not in jsonc.parse(text):
            return jsonc.append(text, [], {event: [group] for event, group in self._groups.items()}, "hooks")
        for event, group in self._groups.items():
            if event in self._hooks(text):
                text = jsonc.append(text, ["hooks", event], group)
            else:
                text = jsonc.append(text, ["hooks"], [group], event)
        return text

    def uninstalled(self, text: str | None) -> str | None:
        ours = list(self._ours(text))
        if text is None or not ours:
            return text
        for (event, group, handler), _ in reversed(ours):
            text = jsonc.remove(text, ["hooks", event, group, "hooks", handler])
            if not self._hooks(text)[event][group]["hooks"]:
                text = jsonc.remove(text, ["hooks", event, group])
            if jsonc.is_empty(text, ["hooks", event]):
                text = jsonc.remove(text, ["hooks", event])
        if jsonc.is_empty(text, ["hooks"]):
            text = jsonc.remove(text, ["hooks"])
        return None if "".join(text.split()) == "{}" else text

    def interpreter(self, text: str | None) -> str | None:
        """The Python that the installed hook runs, if there is such a hook."""
        for _, handler in self._ours(text):
            command = as_text(handler.get("command"))
            if "args" in handler:
                return command
            if quoted := _IN_POWERSHELL.match(command):
                return re.sub(r"(['‘’‚‛])\1", r"\1", quoted[1])
            try:
                return shlex.split(command)[0]
            except ValueError:
                return command
        return None

    def _ours(self, text: str | None) -> Iterator[tuple[tuple[str, int, int], dict[str, Any]]]:
        for event, groups in self._hooks(text).items():
            for group_index, group in enumerate(as_list(groups)):
                for index, handler in enumerate(map(as_dict, as_list(as_dict(group).get("hooks")))):
                    words = [handler.get("command"), *as_list(handler.get("args"))]
                    if f" -m {MODULE} " in " ".join(map(as_text, words)):
                        yield (event, group_index, index), handler

    def _hooks(self, text: str | None) -> dict[str, Any]:
        try:
            settings = jsonc.parse(text if text and text.strip() else _NEW)
        except json.JSONDecodeError as error:
            raise self._refusal(f"is not valid JSON at line {error.lineno}") from None
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(hooks, dict):
            raise self._refusal('is not an object whose "hooks" is an object')
        for event in self._groups:
            if not isinstance(hooks.get(event, []), list):
                raise self._refusal(f'has no list under "{event}"')
        return hooks

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{self.path} {problem}, so it was left alone; mend that and run this again")
