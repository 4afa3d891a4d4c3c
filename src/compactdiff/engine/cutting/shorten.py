"""The last resort: cut the middle out of messages that are too large to stay whole."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from compactdiff.context.message import Message, Role, ToolCall
from compactdiff.context.tokens import TokenCounter
from compactdiff.engine.cutting.prune import blocks_of, without, without_media
from compactdiff.engine.job import Job
from compactdiff.engine.markers import has_marker, marker
from compactdiff.formats.providers.attached import attached_text, held
from compactdiff.text.records import parsed, record_lines

_SMALLEST = 30
_STILL_USEFUL = 300
_MOST_CHARACTERS_A_TOKEN = 8
_LINE_SLACK = 120


class _Part(NamedTuple):
    """A part of a message that can be cut."""

    size: Callable[[Job, Message], int]
    cut: Callable[[Job, Message, int], Message]


def shorten_to_fit(job: Job, messages: Sequence[Message], room: int) -> list[Message]:
    """Shorten server tools' blocks, tool results, the assistant's text and arguments, and the user's last.

    Of each sort the largest are cut first, down to one common size. The result may still be too large.
    """
    result = list(messages)
    for floor in (_STILL_USEFUL, _SMALLEST):
        for role, part in _ORDER:
            result = _capped(job, result, room, role, part, floor)
    result = _without_media(job, result, room, ("tool", "assistant"))
    result = _capped(job, result, room, "system", _TEXT, _SMALLEST)
    if job.meter.total(result) - sum(job.meter.attached(m) for m in result if m.role == "user") <= room:
        result = _without_media(job, result, room, ("user",))
    return _without_media(job, _capped(job, result, room, "user", _TEXT, _SMALLEST), room, ("user",))


def with_shorter_calls(job: Job, messages: Sequence[Message], room: int) -> list[Message]:
    """Shorten only the arguments of calls, which the model wrote itself and has seen."""
    return _capped(job, list(messages), room, "assistant", _CALLS, _STILL_USEFUL // 2)


def _capped(
    job: Job, messages: list[Message], room: int, role: Role, part: _Part, floor: int
) -> list[Message]:
    excess = job.meter.total(messages) - room
    if excess <= 0:
        return messages
    sizes = {message: part.size(job, message) for message in messages if _speaker(message) == role}
    cap = _common_cap(list(sizes.values()), excess, floor)
    return [part.cut(job, message, cap) if sizes.get(message, 0) > cap else message for message in messages]


def _speaker(message: Message) -> Role:
    return "tool" if (message.role, message.voice) == ("user", "injected") else message.role


def _without_media(job: Job, messages: list[Message], room: int, roles: Sequence[Role]) -> list[Message]:
    result, excess = list(messages), job.meter.total(messages) - room
    for index, message in enumerate(messages):
        if excess > 0 and message.role in roles:
            result[index] = without_media(job, without(job, message, blocks_of(message)))
            excess -= job.meter.message(message) - job.meter.message(result[index])
    return result


def head_and_tail(text: str, tokens: int, recall_id: str | None, count: TokenCounter) -> str:
    """The start and end of a text with a marker between, in at most `tokens` if the marker alone fits."""
    # Data is cut between whole records, or the start of one would run on into the end of another.
    value = parsed(text)
    ends = _ends if value is None else _whole_lines
    text = text if value is None else "\n".join(line.text for line in record_lines(value))
    low, high = 0, min(len(text), tokens * _MOST_CHARACTERS_A_TOKEN)
    while high - low > max(4, low // 50):
        middle = (low + high) // 2
        if count(ends(text, middle, recall_id)) <= tokens:
            low = middle
        else:
            high = middle
    return ends(text, low, recall_id)


def _whole_lines(text: str, characters: int, recall_id: str | None) -> str:
    head = f"{text}\n"[: characters + 1].rpartition("\n")[0]
    return f"{head}\n{marker(f'{len(text) - len(head):,} characters cut', recall_id)}".strip("\n")


def _ends(text: str, characters: int, recall_id: str | None) -> str:
    head, tail = text[: characters * 2 // 3], text[len(text) - characters // 3 :]
    head, tail = _from_a_break(head[::-1])[::-1], _from_a_break(tail)
    cut = marker(f"{len(text) - len(head) - len(tail):,} characters cut", recall_id)
    return f"{head}\n{cut}\n{tail}".strip("\n")


def _from_a_break(text: str) -> str:
    """From the first line break, or else the first space, if that costs little."""
    for mark in "\n ":
        if 0 <= (start := text.find(mark, 0, _LINE_SLACK)) < len(text) // 2:
            return text[start + 1 :]
    return text


def _common_cap(sizes: list[int], excess: int, floor: int) -> int:
    """The largest size to which all can be held that frees `excess` tokens."""
    low, high = floor, max([floor, *sizes])
    while low < high:
        middle = (low + high + 1) // 2
        if sum(max(size - middle, 0) for size in sizes) >= excess:
            low = middle
        else:
            high = middle - 1
    return low


def _cut_text(job: Job, message: Message, tokens: int) -> Message:
    """A second cut starts from the original, or it could go through the first one's marker."""
    source = job.lineage.source(message) or message
    text = source.text if has_marker(message.text) and len(source.text) > len(message.text) else message.text
    recall_id = job.recall_id(message, of_attached=len(text) > len(source.text))
    return job.lineage.changed(message, text=head_and_tail(text, tokens, recall_id, job.meter.text))


def _blocks_size(job: Job, message: Message) -> int:
    going = blocks_of(message)
    return sum(job.meter.held(part) for part in held(message) if part.attachment in going) if going else 0


def _cut_blocks(job: Job, message: Message, tokens: int) -> Message:
    """They go whole. A result keeps the start and end of their text; elsewhere it would gain a voice."""
    bare = without(job, message, blocks_of(message))
    if message.role != "tool" or not (attached := attached_text(message)):
        return bare
    ends = head_and_tail(attached.text, tokens, job.recall_id(message, of_attached=True), job.meter.text)
    return job.lineage.changed(bare, text="\n".join(filter(None, [message.text, ends])))


def _cut_calls(job: Job, message: Message, tokens: int) -> Message:
    share, recall_id = max(tokens // len(message.calls), _SMALLEST), job.recall_id(message)
    calls = tuple(_cut_call(call, share, recall_id, job.meter.text) for call in message.calls)
    return job.lineage.changed(message, calls=calls)


def _cut_call(call: ToolCall, tokens: int, recall_id: str | None, count: TokenCounter) -> ToolCall:
    """Arguments must stay valid JSON, so the long values inside them are cut."""
    if count(call.arguments) <= tokens:
        return call
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return replace(call, arguments=head_and_tail(call.arguments, tokens, recall_id, count))

    def cut(value: Any, limit: int) -> Any:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return head_and_tail(text, limit, recall_id, count) if count(text) > max(limit, _SMALLEST) else value

    limit = tokens
    while limit and isinstance(arguments, dict):
        limit = limit * 3 // 4
        text = json.dumps({key: cut(value, limit) for key, value in arguments.items()}, ensure_ascii=False)
        if count(text) <= tokens:
            return replace(call, arguments=text)
    return replace(call, arguments=json.dumps({"cut": marker("arguments cut", recall_id)}))


_TEXT = _Part(lambda job, message: job.meter.text(message.text), _cut_text)
_CALLS = _Part(lambda job, message: sum(job.meter.text(call.arguments) for call in message.calls), _cut_calls)
_BLOCKS = _Part(_blocks_size, _cut_blocks)
_ORDER: tuple[tuple[Role, _Part], ...] = (
    *(("assistant", _BLOCKS), ("tool", _BLOCKS)),
    *(("tool", _TEXT), ("assistant", _TEXT), ("assistant", _CALLS)),
)
