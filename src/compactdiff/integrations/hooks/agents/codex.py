"""Codex. Of its events only SessionStart can add to a compacted context; PostCompact fails if it tries."""

from compactdiff.integrations.hooks.agents.base import Agent, Call, Consent, Reply, added_context, place


class Codex(Agent):
    project_folder = ".codex"
    settings = project_settings = "hooks.json"
    events = {"SessionStart": "compact"}
    consents = (Consent("start Codex and trust it under /hooks", "config.toml", "trusted_hash"),)
    most_added = 10_000  # 2,500 tokens, at its four bytes each. More goes to a file.

    def folder(self) -> str:
        return place("CODEX_HOME", "~/.codex")

    def on_windows(self, words: list[str]) -> dict[str, object]:
        """It runs cmd or PowerShell. Only cmd runs a quoted path, but both run one with a quoted folder."""
        parts = (part if _is_plain(part) else f'"{part}"' for part in words[0].split("\\"))
        return {"commandWindows": " ".join(["\\".join(parts), *words[1:]])}

    def respond(self, call: Call) -> Reply:
        if (call.event, call.field("source")) != ("SessionStart", "compact"):
            return None
        conversation = call.conversation()
        return added_context(call, *conversation.reminder()) if conversation.is_first_to_ask() else None


def _is_plain(name: str) -> bool:
    return all(character.isalnum() or character in ":._-" for character in name)


AGENT = Codex()
