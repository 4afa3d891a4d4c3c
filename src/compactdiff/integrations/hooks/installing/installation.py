"""One agent's hook in one place: plan a change, make it, or say how things stand."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from compactdiff.config.loading import home_folder
from compactdiff.context.errors import InputError
from compactdiff.integrations.hooks.agents import load_agent
from compactdiff.integrations.hooks.installing.files import Change, read_text, write_text
from compactdiff.integrations.hooks.installing.plugin_file import PluginFile, installed_mode
from compactdiff.integrations.hooks.installing.settings_file import SettingsFile
from compactdiff.integrations.hooks.state import name_for
from compactdiff.render import wording

Status = Literal["absent", "installed", "different", "stale", "unapproved"]


class Installation:
    def __init__(self, name: str, project: Path | None = None, mode: str | None = None) -> None:
        """Without a mode it keeps the one that is installed."""
        self.agent = agent = load_agent(name)
        if project and not agent.project_folder:
            raise InputError(f"{wording.agent(name)} has no hooks for one project; leave out --project")
        if mode == "replace" and not agent.files:
            raise InputError(f"{wording.agent(name)} lets no hook replace its summary; leave out --mode")
        self._project = project
        folder = project / agent.project_folder if project else Path(agent.folder()).absolute()
        plugin = {folder / path: shims for path, shims in agent.files.items()}
        self.mode = mode or installed_mode(next(map(read_text, plugin), None))
        self._files: list[SettingsFile | PluginFile] = []
        if agent.events:
            settings = folder / (agent.project_settings if project else agent.settings)
            self._files.append(SettingsFile(settings, name, agent))
        self._files += (PluginFile(path, name, shims, self.mode) for path, shims in plugin.items())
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
        is_ours = isinstance(file, PluginFile) or change.old is None or change.new is None
        backs_up = is_first or not (is_ours or backup.exists())
        if backs_up:
            write_text(backup, change.old, like=change.path)
        write_text(change.path, change.new)
        if is_restoring and not backs_up:
            write_text(backup, None)
        if change.new is None:
            for folder in change.path.relative_to(self._folder).parents:
                if "compactdiff" in folder.parts:
                    _remove_if_empty(self._folder / folder)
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
            is_given = re.search(consent.sign, read_text(Path(self.agent.folder(), consent.file)) or "")
            is_needed = is_installed and consent.mode in ("", self.mode)
            steps.append(consent.step if is_needed and not is_given else "")
            steps.append(consent.undoing if is_given and not is_needed else "")
        return list(filter(None, steps))

    def _original(self, file: SettingsFile | PluginFile, without_ours: str | None) -> str | None:
        """The very bytes from before we came, if nothing else has changed since."""
        with suppress(InputError):
            backup = read_text(self._backup(file.path))
            is_clean = backup is not None and file.uninstalled(backup) == backup
            if is_clean and file.uninstalled(file.installed(backup)) == without_ours:
                return backup
        if without_ours is None and isinstance(file, SettingsFile) and file.path.is_symlink():
            return "{}\n"  # Removing its target would break the link.
        return without_ours

    def _backup(self, path: Path) -> Path:
        if self._project:  # Beside a file that git ignores, a copy with its secrets would get committed.
            return home_folder() / "backups" / f"{name_for(str(path))}-{path.name}"
        return path.with_name(f"{path.name}.compactdiff.bak")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        for compiled in folder.glob("__pycache__/*.pyc"):
            compiled.unlink()
        for empty in (*folder.glob("__pycache__"), folder):
            empty.rmdir()
