"""Clear tool output and images that the model has seen and no longer needs."""

from collections.abc import Iterator, Sequence

from compactdiff.context.message import Attachment, Message, ToolCall
from compactdiff.context.offered_tool import RECALL_TOOL
from compactdiff.engine.cutting.plan import current_request, last_answer
from compactdiff.engine.job import Job, count_images, has_media, is_media
from compactdiff.engine.markers import is_marker, marker
from compactdiff.engine.protection import protected_passages
from compactdiff.facts.tools import Step, tool_steps
from compactdiff.formats.providers.attached import attached_text
from compactdiff.formats.providers.edits import can_go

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
        messages[index] = without_media(job, messages[index])
    return messages


def with_fewer_images(job: Job, messages: Sequence[Message]) -> list[Message]:
    """Over the limit, all old images go, so that the next edit is far off.

    Current ones go, oldest first, only if a provider has refused them.
    """
    result = list(messages)
    if count_images(result) <= job.image_limit:
        return result
    for index in _old_media(result):
        result[index] = without_media(job, result[index])
    excess = count_images(result) - job.image_limit if job.max_images is not None else 0
    for index, message in enumerate(result):
        if excess > 0 and has_media(message):
            result[index] = without_media(job, message)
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
        is_large = len(result.text) >= _WORTH_CLEARING or (blocks_of(result) and attached_text(result))
        if is_large and not (is_recalled or result.typed or is_marker(result.text)):
            yield step


def is_recall(call: ToolCall) -> bool:
    """An MCP client puts the server's name in front."""
    return call.name.endswith(RECALL_TOOL)


def cleared(job: Job, result: Message, why: str) -> Message:
    text = marker(f"output cleared, {why}", job.recall_id(result, of_attached=not result.text))
    return job.lineage.changed(result, text=text, attachments=())


def without_media(job: Job, message: Message) -> Message:
    return without(job, message, [a for a in message.attachments if is_media(a) and can_go(a, message)])


def blocks_of(message: Message) -> list[Attachment]:
    """Its documents and unread blocks, where a marker may stand for them."""
    return [a for a in message.attachments if a.kind in ("other", "document") and can_go(a, message)]


def without(job: Job, message: Message, going: Sequence[Attachment]) -> Message:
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
    seen = [index for index in range(last_answer(messages)) if has_media(messages[index])]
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
