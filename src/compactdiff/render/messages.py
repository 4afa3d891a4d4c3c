"""Messages and search hits for the terminal."""

from collections.abc import Sequence

from compactdiff.context.message import Message, Role
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, harmless


def render_messages(messages: Sequence[Message], screen: Screen) -> str:
    """Each message whole, under a line that gives its index."""
    blocks = []
    for index, message in enumerate(messages):
        about = wording.joined(
            message.voice != "own" and message.voice, message.line and f"line {message.line}"
        )
        heading = screen.paint("accent", f"[{index}] {message.role}") + screen.paint(
            "faint", about and f"  {about}"
        )
        attachments = [screen.paint("faint", f"[{item.kind}]") for item in message.attachments]
        blocks.append(
            "\n".join(filter(None, [heading, harmless(message.full_text).strip("\n"), *attachments]))
        )
    return "".join(f"{block}\n\n" for block in blocks).removesuffix("\n")


def render_passage(role: Role, about: str, text: str, screen: Screen) -> str:
    heading = screen.paragraph([("accent", role), ("faint", f"  {about}")])
    lines = [screen.paragraph([("plain", line)], indent=2) for line in text.strip().splitlines()]
    return "\n".join([heading, *lines]) + "\n"
