"""Measure messages against a budget."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from compactdiff.context.message import Attachment, Message
from compactdiff.context.tokens import TokenCounter, count_message, count_text
from compactdiff.formats.providers.attached import Held, held

# Providers price media by pixels, pages or seconds, never by the size of its base64. These are typical
# sizes; in an agent loop the provider's reported usage corrects them.
_MEDIA_TOKENS = {"image": 1100, "document": 1500, "audio": 500}


class Meter:
    """Counts tokens, and remembers each message's count."""

    def __init__(self, count: TokenCounter = count_text) -> None:
        self.text = count
        self._sizes: dict[Message, int] = {}
        self._attached: dict[Message, int] = {}

    def message(self, message: Message) -> int:
        size = self._sizes.get(message)
        if size is None:
            size = self._sizes[message] = count_message(message, self.text) + self.attached(message)
        return size

    def total(self, messages: Iterable[Message]) -> int:
        return sum(map(self.message, messages))

    def attached(self, message: Message) -> int:
        """The part of its size that is an estimate: media, reasoning, and blocks that we do not read."""
        if message.attachments and message not in self._attached:
            self._attached[message] = sum(map(self.held, held(message)))
        return self._attached.get(message, 0)

    def held(self, part: Held) -> int:
        return max(_MEDIA_TOKENS.get(part.attachment.kind, 1), self.text(part.text) + part.unread_tokens)


def is_media(attachment: Attachment) -> bool:
    return attachment.kind in _MEDIA_TOKENS


def has_media(message: Message) -> bool:
    return any(map(is_media, message.attachments))


def count_images(messages: Iterable[Message]) -> int:
    return sum(attachment.kind == "image" for message in messages for attachment in message.attachments)


def count_tools(tools: Sequence[Any], count: TokenCounter) -> int:
    """Tool definitions count as their JSON."""
    return count(json.dumps(tools, ensure_ascii=False, default=str)) if tools else 0
