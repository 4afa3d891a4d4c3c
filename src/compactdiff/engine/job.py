"""One compaction, as a strategy is given it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from compactdiff.audit.privacy import Mask
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.context.text import has_chinese
from compactdiff.engine.lineage import Lineage
from compactdiff.engine.meter import Meter, count_images
from compactdiff.formats.providers.attached import attached_text
from compactdiff.models.chat import ChatModel
from compactdiff.store.originals import original_id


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
    is_recallable: bool = False
    """Whether the originals are stored, so that their ids may be given to the model."""
    tool_tokens: int = 0
    sealed_tokens: int = 0
    """A summary that the provider's server made stays as it is, and is deducted too."""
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
        return Mask("secrets", (message for message in self.messages if message.user_words))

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
