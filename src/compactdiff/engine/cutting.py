"""Take content out of messages, and leave a marker where it stood."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, Role, ToolCall
from compactdiff.context.offered_tool import RECALL_TOOL
from compactdiff.context.tokens import TokenCounter
from compactdiff.engine.job import Job, count_images, is_media
from compactdiff.engine.plan import current_request, last_answer, protected_passages
from compactdiff.facts.tools import Step, tool_steps
from compactdiff.formats.providers.attached import attached_text, held
from compactdiff.formats.providers.edits import can_go
from compactdiff.text.records import parsed, record_lines

_PREFIX = "[compactdiff: "
_MARKER = re.compile(r"\[compactdiff: [^\]\n]{1,200}\]")
_RECALL_ID = re.compile(r"; recall id (\w{1,40})\]")


def marker(what: str, recall_id: str | None) -> str:
    """An id is given only where the original is stored, so that no marker outlives its content."""
    return f"{_PREFIX}{what}{f'; recall id {recall_id}' if recall_id else ''}]"


def is_marker(text: str) -> bool:
    return _MARKER.fullmatch(text) is not None


def has_marker(text: str) -> bool:
    return _PREFIX in text


def recall_ids(text: str) -> list[str]:
    return _RECALL_ID.findall(text)


# Clear tool output and images that the model has seen and no longer needs.

_WORTH_CLEARING = 200  # Characters. A marker is not much shorter.
_IMAGES_STILL_NEEDED = 2
_RECALL_STAYS = 12
"""How many messages recalled text is left alone for, or the agent would fetch it again without end."""


def prune(job: Job) -> list[Message]:
    """Clear results that are repeated or outdated, the output of noisy tools, and old images."""
    messages = list(job.messages)
    steps = list(clearable_steps(job))
    clearable = {step.result for step in steps}
    for index, why in _needless_results(job, tool_steps(job.messages)):
        if index in clearable:
            messages[index] = cleared(job, job.messages[index], why)
    for index in _old_media(messages):
        messages[index] = _without_media(job, messages[index])
    return messages


def with_fewer_images(job: Job, messages: Sequence[Message]) -> list[Message]:
    """For messages over the limit. All old images go, so that the next edit is far off.

    Current ones go, oldest first, only if a provider has refused them.
    """
    result = list(messages)
    for index in _old_media(result):
        result[index] = _without_media(job, result[index])
    excess = count_images(result) - job.image_limit if job.max_images is not None else 0
    for index, message in enumerate(result):
        if excess > 0 and _has_media(message):
            result[index] = _without_media(job, message)
            excess -= count_images([message]) - count_images([result[index]])
    return result


def clearable_steps(job: Job) -> Iterator[Step]:
    """The calls whose results may go, oldest first: seen by the model, not fresh from recall, unprotected."""
    messages = job.messages
    seen = last_answer(messages)
    protected = {passage.message for passage in protected_passages(messages, job.settings)}
    for step in tool_steps(messages):
        if step.result is None or step.result > seen or step.result in protected:
            continue
        result = messages[step.result]
        is_recalled = is_recall(step.call) and len(messages) - step.result <= _RECALL_STAYS
        is_large = len(result.text) >= _WORTH_CLEARING or (_blocks_of(result) and attached_text(result))
        if is_large and not (is_recalled or result.typed or is_marker(result.text)):
            yield step


def _has_media(message: Message) -> bool:
    return any(map(is_media, message.attachments))


def is_recall(call: ToolCall) -> bool:
    """An MCP client puts the server's name in front."""
    return call.name.endswith(RECALL_TOOL)


def cleared(job: Job, result: Message, why: str) -> Message:
    text = marker(f"output cleared, {why}", job.recall_id(result, of_attached=not result.text))
    return job.lineage.changed(result, text=text, attachments=())


def _without_media(job: Job, message: Message) -> Message:
    return _without(job, message, [a for a in message.attachments if is_media(a) and can_go(a, message)])


def _blocks_of(message: Message) -> list[Attachment]:
    """Its documents and unread blocks, where a marker may stand for them."""
    return [a for a in message.attachments if a.kind in ("other", "document") and can_go(a, message)]


def _without(job: Job, message: Message, going: Sequence[Attachment]) -> Message:
    """A model's reasoning is signed together with the blocks round it, so it goes with them."""
    if not going:
        return message
    kinds = {item.kind for item in going} | ({"reasoning"} if not all(map(is_media, going)) else set())
    what = f"{len(going)} {going[0].kind if is_media(going[0]) else 'block'}{'s' * (len(going) > 1)} removed"
    text = "\n".join(filter(None, [message.text, marker(what, job.recall_id(message, of_attached=True))]))
    others = tuple(item for item in message.attachments if item.kind not in kinds)
    return job.lineage.changed(message, text=text, attachments=others)


def _old_media(messages: Sequence[Message]) -> list[int]:
    """What the model has seen, but for the current request's and the latest of the current turn's."""
    request = min(current_request(messages), default=-1)
    seen = [index for index in range(last_answer(messages)) if _has_media(messages[index])]
    current = [index for index in seen if index > request]
    return [index for index in seen if index < request] + current[:-_IMAGES_STILL_NEEDED]


def _needless_results(job: Job, steps: Sequence[Step]) -> Iterator[tuple[int, str]]:
    later_texts: set[str] = set()
    later_calls: set[tuple[str, str]] = set()
    edited: set[str] = set()
    for step in reversed(steps):
        if step.result is None:
            continue
        text, call = job.messages[step.result].text, (step.call.name, step.call.arguments)
        if text in later_texts and not job.messages[step.result].attachments:
            yield step.result, "repeated below"
        elif step.use.reads and edited.issuperset(step.use.reads):
            yield step.result, "the file has been edited since"
        elif call in later_calls and (step.use.reads or step.use.command):
            yield step.result, "run again below"
        elif step.call.name in job.settings.noise.tools:
            yield step.result, "stale"
        elif not step.failed:
            # Only a result that stays can stand for an earlier one.
            later_texts.add(text)
        if not step.failed or step.use.command:
            later_calls.add(call)
        if not step.failed:
            edited.update(step.use.edits)


# The last resort: cut the middle out of messages that are too large to stay whole.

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
    result = _stripped(job, result, room, ("tool", "assistant"))
    result = _capped(job, result, room, "system", _TEXT, _SMALLEST)
    if job.meter.total(result) - sum(job.meter.attached(m) for m in result if m.role == "user") <= room:
        result = _stripped(job, result, room, ("user",))
    return _stripped(job, _capped(job, result, room, "user", _TEXT, _SMALLEST), room, ("user",))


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


def _stripped(job: Job, messages: list[Message], room: int, roles: Sequence[Role]) -> list[Message]:
    result, excess = list(messages), job.meter.total(messages) - room
    for index, message in enumerate(messages):
        if excess > 0 and message.role in roles:
            result[index] = _without_media(job, _without(job, message, _blocks_of(message)))
            excess -= job.meter.message(message) - job.meter.message(result[index])
    return result


def _head_and_tail(text: str, tokens: int, recall_id: str | None, count: TokenCounter) -> str:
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
    return job.lineage.changed(message, text=_head_and_tail(text, tokens, recall_id, job.meter.text))


def _blocks_size(job: Job, message: Message) -> int:
    going = _blocks_of(message)
    return sum(job.meter.held(part) for part in held(message) if part.attachment in going) if going else 0


def _cut_blocks(job: Job, message: Message, tokens: int) -> Message:
    """They go whole. A result keeps the start and end of their text; elsewhere it would gain a voice."""
    bare = _without(job, message, _blocks_of(message))
    if message.role != "tool" or not (attached := attached_text(message)):
        return bare
    ends = _head_and_tail(attached.text, tokens, job.recall_id(message, of_attached=True), job.meter.text)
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
        return replace(call, arguments=_head_and_tail(call.arguments, tokens, recall_id, count))

    def cut(value: Any, limit: int) -> Any:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return _head_and_tail(text, limit, recall_id, count) if count(text) > max(limit, _SMALLEST) else value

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
