"""Messages for the terminal."""

from collections.abc import Sequence

from compactdiff.context.message import Message
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, Sheet, harmless


def render_messages(messages: Sequence[Message], screen: Screen) -> str:
    """Each message whole, under a line that gives its index."""
    blocks = []
    for index, message in enumerate(messages):
        about = wording.joined(
            message.voice != "own" and message.voice, message.line and f"line {message.line}"
        )
        sheet = Sheet(screen)
        sheet.line(("accent", f"[{index}] {message.role}"), ("faint", about and f"  {about}"))
        if text := harmless(message.full_text).strip("\n"):
            sheet.line(("plain", text))
        for item in message.attachments:
            sheet.line(("faint", f"[{item.kind}]"))
        blocks.append(str(sheet))
    return "\n".join(blocks)
