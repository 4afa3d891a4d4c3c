"""Formats in which tool results are blocks of a user turn: Anthropic, Gemini and Bedrock."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar

from msgspec.structs import replace

from compactdiff.context.message import Message, Role, ToolCall
from compactdiff.formats.providers.base import (
    Json,
    Origin,
    Piece,
    Provider,
    as_blocks,
    is_unchanged,
    role_of,
)


class TurnProvider(Provider):
    content_key: ClassVar[str] = "content"
    assistant_role: ClassVar[str] = "assistant"
    merged: ClassVar[frozenset[tuple[Role, Role]]]
    """The roles of neighbouring messages that this provider needs in one turn."""

    @abstractmethod
    def read_apart(self, block: Json, item: Json) -> Message | None:
        """The message of a block that is one by itself, such as a tool result."""

    @abstractmethod
    def result_block(self, result: Message, old: Json, call: ToolCall | None) -> Json:
        """A block for the result that keeps all else of `old`, which is empty for a new result."""

    def read(self, item: Any) -> list[Message]:
        if not isinstance(item, dict):
            return []
        messages: list[Message] = []
        pieces: list[Piece] = []
        for block in as_blocks(item.get(self.content_key)):
            if isinstance(block, str):
                pieces.append((block, block))
            elif isinstance(block, dict):
                if apart := self.read_apart(block, item):
                    messages.append(apart)
                elif (meaning := self.meaning(block)) is None and messages and not pieces:
                    messages[-1].raw.markers += (block,)
                else:
                    pieces.append((block, meaning))
        if pieces or not messages:
            rest = self.read_rest(item, pieces)
            is_tools_own = bool(messages) and rest.role == "user" and not rest.text
            messages.append(replace(rest, voice="injected") if is_tools_own else rest)
        for part, message in enumerate(messages):
            message.raw.part, message.raw.parts = part, len(messages)
        return messages

    def read_rest(self, item: Json, pieces: list[Piece]) -> Message:
        """The message of the blocks that are not read apart."""
        role = role_of(item.get("role"))
        return self.compose("user" if role == "tool" else role, item, pieces)

    def write(self, messages: Sequence[Message], read: Sequence[Message]) -> list[Any]:
        calls: dict[str | None, ToolCall] = {}
        items = []
        for turn in self._turns(messages, read):
            if self._is_intact(turn):
                items.append(turn[0].raw.item)
            elif blocks := self.turn_blocks(turn, calls):
                items.append(self._item(turn, blocks))
            calls.update((call.id, call) for message in turn for call in message.calls)
        return items

    def turn_blocks(self, turn: Sequence[Message], calls: dict[str | None, ToolCall]) -> list[Any]:
        blocks = []
        for message in turn:
            origin = self.origin(message)
            old = origin.block if origin else None
            if old and is_unchanged(message):
                blocks.append(old)
            elif message.role == "tool":
                blocks.append(self.result_block(message, old or {}, calls.get(message.call_id)))
            else:
                blocks += filter(None, self.blocks(message))  # A field of the turn has no block.
            blocks += origin.markers if origin else ()
        return blocks

    def _turns(self, messages: Sequence[Message], read: Sequence[Message]) -> Iterator[list[Message]]:
        next_origin = {first.raw: second.raw for first, second in pairwise(read)}
        turn: list[Message] = []
        for message in filter(self._is_sent, messages):
            if turn and not self._joins(turn[-1], message, next_origin):
                yield turn
                turn = []
            turn.append(message)
        if turn:
            yield turn

    def _is_sent(self, message: Message) -> bool:
        """A message that an edit left empty must go before turns are formed, or two of a role would touch."""
        if message.role == "tool" or (self.origin(message) and is_unchanged(message)):
            return True
        return bool(self.rewrite(message))

    def _joins(self, previous: Message, message: Message, next_origin: dict[Origin, Origin]) -> bool:
        origin, previous_origin = self.origin(message), self.origin(previous)
        if origin and previous_origin:
            if origin.item is previous_origin.item and origin.part > previous_origin.part:
                return True
            if next_origin.get(previous_origin) is origin:  # Turns that the input kept apart stay apart.
                return False
        return (self._speaker(previous), self._speaker(message)) in self.merged

    def _speaker(self, message: Message) -> Role:
        """Only a system turn that the input itself had among its messages is known to be allowed there."""
        return "user" if message.role == "system" and not self._old_item(message) else message.role

    def _old_item(self, message: Message) -> Json:
        origin = self.origin(message)
        return origin.item if origin and isinstance(origin.item, dict) else {}

    def _is_intact(self, turn: Sequence[Message]) -> bool:
        item = self._old_item(turn[0])
        return len(turn) == (turn[0].raw.parts if item else 0) and all(
            self._old_item(message) is item and is_unchanged(message) for message in turn
        )

    def _item(self, turn: Sequence[Message], blocks: list[Any]) -> Json:
        item = {"role": self.assistant_role if turn[0].role == "assistant" else "user"}
        for message in turn:
            item |= self._old_item(message)
        return {**item, self.content_key: self.content(blocks, item.get(self.content_key))}

    def content(self, blocks: list[Any], old: Any) -> Any:
        """The blocks as a turn or a result holds them, in place of `old`."""
        return blocks
