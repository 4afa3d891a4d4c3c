"""One compaction, as a strategy is given it: its messages, their sizes, and the originals of their copies."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.config.settings import Settings
from compactdiff.context.masking import Masking
from compactdiff.context.message import Attachment, Message, original_id
from compactdiff.context.text import has_chinese
from compactdiff.context.tokens import TokenCounter, count_message, count_text
from compactdiff.formats.providers.attached import Held, attached_text, held
from compactdiff.models.chat import ChatModel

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


def count_images(messages: Iterable[Message]) -> int:
    return sum(attachment.kind == "image" for message in messages for attachment in message.attachments)


def count_tools(tools: Sequence[Any], count: TokenCounter) -> int:
    """Tool definitions count as their JSON."""
    return count(json.dumps(tools, ensure_ascii=False, default=str)) if tools else 0


class Lineage:
    """Traces a copy to its original: `changed` made it, or the two share a provider's item."""

    def __init__(self, originals: Iterable[Message] = ()) -> None:
        self._sources: dict[Hashable, Message] = {}
        self.add(originals)

    def add(self, messages: Iterable[Message]) -> None:
        """Those that are no copies become originals."""
        for message in messages:
            if self._sources.setdefault(message, message) is message and message.raw is not None:
                self._sources.setdefault(_place(message), message)

    def changed(self, message: Message, **changes: Any) -> Message:
        copy = replace(message, **changes)
        if source := self.source(message):
            self._sources[copy] = source
        return copy

    def source(self, message: Message) -> Message | None:
        """The message itself if it is an original; None if it is new."""
        return self._sources.get(message) or self._sources.get(_place(message))


def _place(message: Message) -> Hashable:
    return id(message.raw), message.role, message.call_id


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    messages: tuple[Message, ...]
    budget: int
    """The tokens that the result may take, system prompt included and tool definitions already deducted."""
    settings: Settings
    meter: Meter = field(default_factory=Meter)
    summarizer: ChatModel | None = None
    focus: str | None = None
    """What the user asked to have kept above all."""
    masking: Masking = "secrets"
    is_recallable: bool = False
    """Whether the originals are stored, so that their ids may be given to the model."""
    tool_tokens: int = 0
    sealed_tokens: int = 0
    """A summary that the provider's server made stays as it is, and is deducted too."""
    turns_before: int = 0
    """The user's turns that the agent's own compactions took away, where a log tells of them."""
    max_images: int | None = None
    """In place of the settings' limit."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The request's fields. Its model decides which edits are allowed."""
    lineage: Lineage = field(default_factory=Lineage)
    cited: set[Message] = field(default_factory=set)
    """The originals whose ids were given out. They are stored even if they stay."""
    warnings: list[str] = field(default_factory=list)
    """A strategy adds a sentence here when it had to fall back on something."""

    def __post_init__(self) -> None:
        self.lineage.add(self.messages)

    @cached_property
    def is_chinese(self) -> bool:
        """The language of the user's own turns; tool output says nothing about it."""
        said = [message.user_words[:200] for message in self.messages if message.user_words]
        if not said:
            return any(has_chinese(m.text[:200]) for m in self.messages if m.voice == "summary")
        return sum(map(has_chinese, said)) * 2 >= len(said)

    @cached_property
    def mask(self) -> Mask:
        """Masks secrets, those too that the user gave once with a label and that recur without it."""
        return Mask(self.masking, (message for message in self.messages if message.user_words))

    @property
    def images(self) -> int:
        return count_images(self.messages)

    @property
    def image_limit(self) -> int:
        return self.settings.compact.max_images if self.max_images is None else self.max_images

    def recall_id(self, message: Message, *, of_attached: bool = False) -> str | None:
        """The id of the original, for a changed copy too; None where that will not be stored."""
        original = self.lineage.source(message) if self.is_recallable else None
        if original is None:
            return None
        self.cited.add(original)
        return original_id((attached_text(original) if of_attached else None) or original)
