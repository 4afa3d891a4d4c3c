"""One agent's hook in one place: plan a change, make it, or say how things stand."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from compactdiff.config.loading import home_folder
from compactdiff.context.errors import InputError
from compactdiff.formats.fields import as_dict, as_list, as_text
from compactdiff.integrations.hooks import jsonc
from compactdiff.integrations.hooks.agents import AGENTS, Agent
from compactdiff.integrations.hooks.files import read_text, write_text
from compactdiff.integrations.hooks.state import name_for
from compactdiff.render import wording

Status = Literal["absent", "installed", "different", "stale", "unapproved"]

MODES = ("amend", "replace")
IS_WINDOWS = sys.platform == "win32"
_MODULE = "compactdiff.integrations.hooks"
_MARK = "Written by `compactdiff hook install`"
_SHIMS = Path(__file__).with_name("shims")
_INTERPRETER = re.compile(r'= \[("(?:[^"\\]|\\["\\])*+"), "-E"')
_IN_POWERSHELL = re.compile("try { & '(.*)' -E ")
_NEW = "{}\n"


def hook_command(agent: str) -> list[str]:
    """-E and -P keep the project's own PYTHONPATH and modules out of the hook."""
    return [sys.executable, "-E", "-P", "-m", _MODULE, agent]


class Change(NamedTuple):
    """None stands for no file."""

    path: Path
    old: str | None
    new: str | None

    @property
    def is_our_file(self) -> bool:
        """Whether it only adds or removes a whole file of ours."""
        return None in (self.old, self.new) and _MARK in (self.old or self.new or "")


class _PluginFile(NamedTuple):
    """A file of a plug-in, which is ours alone."""

    path: Path
    name: str
    shims: Sequence[str]
    mode: str

    def installed(self, text: str | None) -> str:
        if text is not None and _MARK not in text:
            raise InputError(f"{self.path} is not compactdiff's, so it was left alone; move it away first")
        source = "\n".join((_SHIMS / shim).read_text(encoding="utf-8") for shim in self.shims)
        source = source.replace("@MODE@", self.mode)
        return source.replace('["@COMMAND@"]', json.dumps(hook_command(self.name), ensure_ascii=False))

    def uninstalled(self, text: str | None) -> str | None:
        return None if _MARK in (text or "") else text

    def interpreter(self, text: str | None) -> str | None:
        found = _INTERPRETER.search(text or "")
        return str(json.loads(found[1], strict=False)) if found else None


class _SettingsFile:
    """Our entries under "hooks" in an agent's JSON settings, which have one shape in all three agents."""

    def __init__(self, path: Path, name: str, agent: Agent) -> None:
        self.path, words = path, hook_command(name)
        # Without `|| true`, Gemini CLI takes a missing interpreter as a refusal of every request.
        handler = {"type": "command", "command": f"{shlex.join(words)} || true", "timeout": agent.timeout}
        handlers = {"hooks": [handler | agent.on_windows(words[0], words[1:]) if IS_WINDOWS else handler]}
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
                    if f" -m {_MODULE} " in " ".join(map(as_text, words)):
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


class Installation:
    def __init__(self, name: str, project: Path | None = None, mode: str | None = None) -> None:
        """Without a mode it keeps the one that is installed."""
        self.agent = agent = AGENTS[name]
        if project and not agent.project_folder:
            raise InputError(f"{wording.agent(name)} has no hooks for one project; leave out --project")
        if mode == "replace" and not agent.files:
            raise InputError(f"{wording.agent(name)} lets no hook replace its summary; leave out --mode")
        self._project = project
        folder = project / agent.project_folder if project else agent.folder().absolute()
        plugin = {folder / path: shims for path, shims in agent.files.items()}
        self.mode = mode or _mode_in(next(map(read_text, plugin), None))
        self._files: list[_SettingsFile | _PluginFile] = []
        if agent.events:
            settings = folder / ((project and agent.project_settings) or agent.settings)
            self._files.append(_SettingsFile(settings, name, agent))
        self._files += (_PluginFile(path, name, shims, self.mode) for path, shims in plugin.items())
        self._folder = folder
        self.path = self._files[0].path

    def to_install(self) -> list[Change]:
        texts = ((file, read_text(file.path)) for file in self._files)
        return [Change(file.path, old, new) for file, old in texts if (new := file.installed(old)) != old]

    def to_uninstall(self) -> list[Change]:
        changes = []
        for file in self._files:
            old = read_text(file.path)
            if (new := file.uninstalled(old)) != old:
                changes.append(Change(file.path, old, self._original(file, new)))
        return changes

    def apply(self, change: Change) -> Path | None:
        """Returns the backup, if one was made."""
        backup = self._backup(change.path)
        is_restoring = change.new is not None and change.new == read_text(backup)
        file = next(file for file in self._files if file.path == change.path)
        # The backup from before our first change is the one to go back to.
        is_first = change.old is not None and file.uninstalled(change.old) == change.old
        is_ours = isinstance(file, _PluginFile) or change.old is None or change.new is None
        backs_up = is_first or not (is_ours or backup.exists())
        if backs_up:
            write_text(backup, change.old, like=change.path)
        write_text(change.path, change.new)
        if is_restoring and not backs_up:
            write_text(backup, None)
        if change.new is None:
            self._remove_empty_folders(change.path)
        return backup if backs_up else None

    def status(self) -> Status:
        """Stale if its Python is gone; different if this compactdiff would write something else."""
        interpreter = self._files[0].interpreter(read_text(self.path))
        if interpreter is None:
            return "absent"
        if not Path(interpreter).exists():
            return "stale"
        if self.to_install():
            return "different"
        return "unapproved" if self.steps_left(is_installed=True) else "installed"

    def steps_left(self, *, is_installed: bool) -> list[str]:
        """What the user has yet to do in the agent's own settings, which hooks do not change."""
        steps = []
        for consent in self.agent.consents:
            is_given = re.search(consent.sign, read_text(self.agent.folder() / consent.file) or "")
            is_needed = is_installed and consent.mode in ("", self.mode)
            steps.append(consent.step if is_needed and not is_given else "")
            steps.append(consent.undoing if is_given and not is_needed else "")
        return list(filter(None, steps))

    def _original(self, file: _SettingsFile | _PluginFile, without_ours: str | None) -> str | None:
        """The very bytes from before we came, if nothing else has changed since."""
        with suppress(InputError):
            backup = read_text(self._backup(file.path))
            is_clean = backup is not None and file.uninstalled(backup) == backup
            if is_clean and file.uninstalled(file.installed(backup)) == without_ours:
                return backup
        if without_ours is None and isinstance(file, _SettingsFile) and file.path.is_symlink():
            return "{}\n"  # Removing its target would break the link.
        return without_ours

    def _backup(self, path: Path) -> Path:
        if self._project:  # Beside a file that git ignores, a copy with its secrets would get committed.
            return home_folder() / "backups" / f"{name_for(str(path))}-{path.name}"
        return path.with_name(f"{path.name}.compactdiff.bak")

    def _remove_empty_folders(self, removed: Path) -> None:
        """Those between the agent's folder and a file of ours."""
        with suppress(OSError):
            if removed.parent.name == "compactdiff":
                shutil.rmtree(removed.parent / "__pycache__", ignore_errors=True)
            for folder in removed.relative_to(self._folder).parents[:-1]:
                (self._folder / folder).rmdir()


def _mode_in(text: str | None) -> str:
    return next((mode for mode in MODES if f'MODE = "{mode}"' in (text or "")), MODES[0])
