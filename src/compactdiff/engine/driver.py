"""Run one compaction: shrink, repair, and store the originals before anything is handed back."""

import dataclasses
from collections.abc import Sequence

import msgspec

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message
from compactdiff.engine.cutting.plan import head_size
from compactdiff.engine.handoff.parsing import is_handoff
from compactdiff.engine.job import Job
from compactdiff.engine.lineage import Lineage
from compactdiff.engine.meter import has_media
from compactdiff.engine.repair.fitting import repair
from compactdiff.engine.repair.roles import filler_voice, is_filler
from compactdiff.engine.result import Compacted
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.engine.strategies.running import proposal
from compactdiff.facts.speakers import voices
from compactdiff.formats.providers.anthropic import from_last_compaction
from compactdiff.formats.providers.base import Origin
from compactdiff.formats.providers.openai_responses import encrypted_summary
from compactdiff.formats.snapshots import Snapshot
from compactdiff.store import Store


def with_voices(
    messages: Sequence[Message], tools: ToolSettings | None = None, lineage: Lineage | None = None
) -> tuple[Message, ...]:
    """Mark summaries, notices and tool output, so that they never pass for the user's words."""
    changed, marked = (lineage or Lineage()).changed, list(messages)
    found = voices(messages, tools or ToolSettings())
    for index, message in enumerate(messages[:-1]):
        voice = "summary" if is_handoff(message) else filler_voice(messages, index)
        if voice and message.voice == "own":
            found.setdefault(index, voice)
    for index, voice in found.items():
        marked[index] = changed(messages[index], voice=voice)
    return tuple(marked)


def run(
    job: Job,
    strategy: BaseCompactor,
    snapshot: Snapshot,
    *,
    store: Store | None,
    conversation: str,
    trigger: str = "manual",
) -> Compacted:
    after = shrink(job, strategy)
    if store is not None:
        store_originals(job, after, store, conversation)
    return Compacted(snapshot.write(after), job, after, conversation, trigger)


def shrink(job: Job, strategy: BaseCompactor) -> tuple[Message, ...]:
    """A valid context within the budget; the job's own messages if they are that already."""
    fits = job.meter.total(job.messages) <= job.budget
    if fits and job.images <= job.image_limit:
        return job.messages
    if sealed := next(filter(_is_sealed, reversed(job.messages)), None):
        return _shrink_around(job, strategy, sealed)
    return tuple(repair(job, job.messages if fits else proposal(strategy, job)))


def store_originals(job: Job, after: Sequence[Message], store: Store, conversation: str) -> None:
    kept = set(after) - job.cited
    leaving = [m for m in job.messages if m not in kept and not is_filler(m) and not _is_stored(job, m)]
    store.save(conversation, leaving, [_raw(message) for message in leaving])


def _is_sealed(message: Message) -> bool:
    """A summary that the provider's server made. It is signed or encrypted, and must go back as it came."""
    is_block = isinstance(message.raw, Origin) and message.raw.block is not None
    return message.voice == "summary" and (is_block or bool(encrypted_summary(message)))


def _shrink_around(job: Job, strategy: BaseCompactor, sealed: Message) -> tuple[Message, ...]:
    others = tuple(m for m in from_last_compaction(job.messages) if not _is_sealed(m))
    size = job.meter.message(sealed)
    after = shrink(
        dataclasses.replace(job, messages=others, budget=job.budget - size, sealed_tokens=size), strategy
    )
    earlier = set(job.messages[: job.messages.index(sealed)])
    start = head_size(after)
    place = next((at for at in range(start, len(after)) if after[at] not in earlier), len(after))
    return (*after[:place], sealed, *after[place:])


def _is_stored(job: Job, message: Message) -> bool:
    """A copy that an earlier compaction cut had its original stored then."""
    source = job.lineage.source(message) or message
    return (source.text, source.calls) != (message.text, message.calls)


def _raw(message: Message) -> object:
    """The provider's own item, where it holds more than the text: an image, say."""
    if not (has_media(message) and isinstance(message.raw, Origin)):
        return None
    return msgspec.to_builtins(
        message.raw.item, enc_hook=lambda value: getattr(value, "__dict__", str(value))
    )
