"""Where each agent's hook goes: a command in its settings, plug-in files that run that command, or both."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from compactdiff.integrations.hooks.state import TIME_LIMIT

_TIMEOUT = TIME_LIMIT + 10


class Consent(NamedTuple):
    """A step that the agent leaves to the user. It has been taken if the pattern `sign` is in `file`."""

    step: str
    file: str
    sign: str
    undoing: str = ""
    mode: str = ""


class Agent(NamedTuple):
    folder: Callable[[], Path]
    """Its folder for all of the user's projects."""
    project_folder: str = ""
    """Its folder in a project, if it looks for hooks there."""
    files: Mapping[str, tuple[str, ...]] = {}
    """For each path of a plug-in in its folder, the shims that are joined to make it."""
    events: Mapping[str, str | None] = {}
    """Those that run the command from its settings, each with its matcher."""
    settings: str = "settings.json"
    project_settings: str = ""
    """Where a project's have another name."""
    timeout: int = _TIMEOUT
    on_windows: Callable[[str, list[str]], dict[str, object]] = lambda python, words: {
        "command": python,
        "args": words,
    }
    """The fields of a handler in its settings that run the command there."""
    consents: tuple[Consent, ...] = ()
    most_added: int | None = None
    most_steering: int | None = None
    most_handoff: int | None = None
    """The bytes of each text that it passes on uncut."""


def _place(variable: str, default: str | Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default))  # noqa: PTH111


def _hermes_home() -> str | Path:
    return _place("LOCALAPPDATA", "~/AppData/Local") / "hermes" if sys.platform == "win32" else "~/.hermes"


def _in_cmd_or_powershell(python: str, words: list[str]) -> dict[str, object]:
    """Only cmd runs a quoted path, but both run one with a quoted folder."""
    parts = (part if re.fullmatch(r"[\w:.-]*", part) else f'"{part}"' for part in python.split("\\"))
    return {"commandWindows": " ".join(["\\".join(parts), *words])}


def _in_powershell(python: str, words: list[str]) -> dict[str, object]:
    """A curly quotation mark ends a string there too."""
    quoted = re.sub("(['‘’‚‛])", r"\1\1", python)
    return {"command": f"try {{ & '{quoted}' {' '.join(words)} }} catch {{}}; exit 0"}


def _in_openclaw(key: str, mode: str = "") -> Consent:
    step, undoing = f"run: openclaw config set {key} compactdiff", f"run: openclaw config unset {key}"
    return Consent(step, "openclaw.json", rf"{key.rpartition('.')[2]}\W+compactdiff", undoing, mode)


AGENTS = {
    "claude-code": Agent(
        lambda: _place("CLAUDE_CONFIG_DIR", "~/.claude"),
        ".claude",
        files={
            "skills/compactdiff/hooks/mod.js": ("claude.js",),
            "skills/compactdiff/hooks/hooks.json": ("claude.hooks.json",),
            "skills/compactdiff/.claude-plugin/plugin.json": ("claude.plugin.json",),
            "skills/compactdiff/.gitignore": ("claude.gitignore",),
        },
        events={"PreCompact": None, "SessionStart": "compact", "UserPromptSubmit": None, "PostToolUse": None},
        project_settings="settings.local.json",  # The command's path is of no use to others who clone it.
        most_added=10_000,
        most_steering=10_000,
    ),
    "codex": Agent(
        lambda: _place("CODEX_HOME", "~/.codex"),
        ".codex",
        events={"SessionStart": "compact"},
        settings="hooks.json",
        on_windows=_in_cmd_or_powershell,
        consents=(Consent("start Codex and trust it under /hooks", "config.toml", "trusted_hash"),),
        most_added=10_000,  # 2,500 tokens, at its four bytes each. More goes to a file.
    ),
    "gemini-cli": Agent(
        lambda: _place("GEMINI_CLI_HOME", "~") / ".gemini",
        ".gemini",
        events={"BeforeModel": None, "BeforeAgent": None},
        timeout=_TIMEOUT * 1000,
        on_windows=_in_powershell,
    ),
    "hermes": Agent(
        lambda: _place("HERMES_HOME", _hermes_home()),
        files={
            "plugins/compactdiff/__init__.py": ("hermes.py",),
            "plugins/compactdiff/plugin.yaml": ("hermes.yaml",),
        },
        consents=(
            Consent("run: hermes plugins enable compactdiff", "config.yaml", r"(?<!engine: )compactdiff"),
            Consent(
                "run: hermes config set context.engine compactdiff",
                "config.yaml",
                r"engine\W+compactdiff",
                undoing="run: hermes config set context.engine compressor",
            ),
        ),
        most_steering=6000,
    ),
    "openclaw": Agent(
        lambda: _place("OPENCLAW_STATE_DIR", _place("OPENCLAW_HOME", "~") / ".openclaw"),
        files={
            "extensions/compactdiff/index.js": ("ask.js", "openclaw.js"),
            "extensions/compactdiff/openclaw.plugin.json": ("openclaw.plugin.json",),
            "extensions/compactdiff/package.json": ("openclaw.package.json",),
        },
        consents=(
            _in_openclaw("plugins.slots.contextEngine"),
            _in_openclaw("agents.defaults.compaction.provider", "replace"),
        ),
        most_handoff=8000,  # It may cut a summary to this many characters, to make room for its own sections.
    ),
    "opencode": Agent(
        lambda: _place("XDG_CONFIG_HOME", "~/.config") / "opencode",
        ".opencode",
        files={"plugins/compactdiff.js": ("ask.js", "opencode.js")},
    ),
    "pi": Agent(
        lambda: _place("PI_CODING_AGENT_DIR", "~/.pi/agent"),
        ".pi",
        files={"extensions/compactdiff.js": ("ask.js", "pi.js")},
    ),
}
