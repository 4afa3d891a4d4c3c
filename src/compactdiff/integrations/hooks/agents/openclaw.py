"""OpenClaw, through a plug-in."""

from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.agents.base import Agent, Call, Consent, Reply, answer_plugin, place


def _choice(key: str, mode: str = "") -> Consent:
    step, undoing = f"run: openclaw config set {key} compactdiff", f"run: openclaw config unset {key}"
    return Consent(step, "openclaw.json", rf"{key.rpartition('.')[2]}\W+compactdiff", undoing, mode)


class OpenClaw(Agent):
    files = {
        "extensions/compactdiff/index.js": ("ask.js", "openclaw.js"),
        "extensions/compactdiff/openclaw.plugin.json": ("openclaw.plugin.json",),
        "extensions/compactdiff/package.json": ("openclaw.package.json",),
    }
    consents = (
        _choice("plugins.slots.contextEngine"),
        _choice("agents.defaults.compaction.provider", "replace"),
    )
    most_handoff = 8000  # It may cut a summary to this many characters, to make room for sections of its own.

    def folder(self) -> str:
        return place("OPENCLAW_STATE_DIR", place("OPENCLAW_HOME", "~", ".openclaw"))

    def respond(self, call: Call) -> Reply:
        """The record must stay where it was first sent, so `end`, where the history ended then, is kept."""
        reply = answer_plugin(call)
        if end := call.field("end"):
            name = call.state_name(f"end {call.field('compaction')}")
            reply["end"] = end if state.create(name, end) else state.read(name)
        return reply


AGENT = OpenClaw()
