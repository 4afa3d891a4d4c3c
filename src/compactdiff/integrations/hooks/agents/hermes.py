"""Hermes Agent, through a plug-in."""

import sys

from compactdiff.integrations.hooks.agents.base import Agent, Consent, place


class Hermes(Agent):
    files = {
        "plugins/compactdiff/__init__.py": ("hermes.py",),
        "plugins/compactdiff/plugin.yaml": ("hermes.yaml",),
    }
    consents = (
        Consent("run: hermes plugins enable compactdiff", "config.yaml", r"(?<!engine: )compactdiff"),
        Consent(
            "run: hermes config set context.engine compactdiff",
            "config.yaml",
            r"engine\W+compactdiff",
            undoing="run: hermes config set context.engine compressor",
        ),
    )
    most_steering = 6000

    def folder(self) -> str:
        on_windows = place("LOCALAPPDATA", "~/AppData/Local", "hermes")
        return place("HERMES_HOME", on_windows if sys.platform == "win32" else "~/.hermes")


AGENT = Hermes()
