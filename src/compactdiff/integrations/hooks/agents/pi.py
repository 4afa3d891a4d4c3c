"""pi, through an extension."""

from compactdiff.integrations.hooks.agents.base import Agent, place


class Pi(Agent):
    project_folder = ".pi"
    files = {"extensions/compactdiff.js": ("ask.js", "pi.js")}

    def folder(self) -> str:
        return place("PI_CODING_AGENT_DIR", "~/.pi/agent")


AGENT = Pi()
