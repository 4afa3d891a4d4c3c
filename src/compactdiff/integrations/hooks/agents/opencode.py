"""OpenCode, through a plug-in."""

from compactdiff.integrations.hooks.agents.base import Agent, place


class OpenCode(Agent):
    project_folder = ".opencode"
    files = {"plugins/compactdiff.js": ("ask.js", "opencode.js")}

    def folder(self) -> str:
        return place("XDG_CONFIG_HOME", "~/.config", "opencode")


AGENT = OpenCode()
