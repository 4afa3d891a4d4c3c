"""Run one compaction: shrink, repair, and store the originals before anything is handed back."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from compactdiff.config.settings import ToolSettings
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.message import Message
from compactdiff.context.text import one_line
from compactdiff.engine.cutting.plan import head_size
from compactdiff.engine.handoff.format import is_handoff
from compactdiff.engine.job import Job, Lineage
from compactdiff.engine.repair import filler_voice, is_filler, repair
from compactdiff.engine.result import Compacted
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.facts.speakers import voices
from compactdiff.formats.providers.attached import attached_text
from compactdiff.formats.providers.edits import around_sealed, fit_to_edit, wire_item
from compactdiff.formats.snapshots import Snapshot

if TYPE_CHECKING:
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
    store: "Store | None",
    conversation: str,
    trigger: str = "manual",
) -> Compacted:
    after = shrink(job, strategy)
    if store is not None:
        store.save(conversation, *leaving(job, after))
    return Compacted(snapshot.write(after), job, after, conversation, trigger)


def shrink(job: Job, strategy: BaseCompactor) -> tuple[Message, ...]:
    """A valid context within the budget; the job's own messages if they are that already."""
    fits = job.meter.total(job.messages) <= job.budget
    if fits and job.images <= job.image_limit:
        return job.messages
    sealed, others = around_sealed(job.messages)
    if sealed:
        return _shrink_around(job, strategy, sealed, others)
    editable = tuple(fit_to_edit(job.messages, job.parameters, job.lineage.changed))
    if editable != job.messages:
        job = dataclasses.replace(job, messages=editable)
        fits = job.meter.total(editable) <= job.budget
    return tuple(repair(job, job.messages if fits else _proposal(strategy, job)))


def leaving(job: Job, after: Sequence[Message]) -> tuple[list[Message], list[object]]:
    """The originals to store, and the provider's own item for each that needs one."""
    kept = set(after) - job.cited
    left = [m for m in job.messages if m not in kept and not is_filler(m) and not _is_stored(job, m)]
    originals = [each for message in left for each in (message, attached_text(message)) if each]
    return originals, list(map(wire_item, originals))


def _shrink_around(
    job: Job, strategy: BaseCompactor, sealed: Message, others: tuple[Message, ...]
) -> tuple[Message, ...]:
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


# Run a strategy, and say so plainly when one that is not ours fails.


def _proposal(strategy: BaseCompactor, job: Job) -> Sequence[Message]:
    kind = type(strategy)
    if kind.__module__.startswith("compactdiff."):
        return strategy.shrink(job)
    try:
        proposed = list(strategy.shrink(job))
    except CompactdiffError:
        raise
    except Exception as error:
        cause = one_line(job.mask(f"{type(error).__name__}: {error}"))
        raise InputError(
            f"the strategy {kind.__name__} failed ({cause}); mend it, or choose another"
        ) from error
    if strays := [item for item in proposed if not isinstance(item, Message)]:
        raise InputError(
            f"the strategy {kind.__name__} returned a {type(strays[0]).__name__} among its messages; "
            "have shrink return a list of compactdiff.Message"
        )
    return proposed
