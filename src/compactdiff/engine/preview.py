"""What a compaction would do, worked out with no model and no store."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal

from msgspec import Struct, structs

from compactdiff.config.settings import ModelSettings
from compactdiff.engine.api import shrink
from compactdiff.engine.handoff.format import is_handoff
from compactdiff.engine.job import Job
from compactdiff.engine.strategies.base import BaseCompactor

Fate = Literal["kept", "shortened", "dropped", "added"]


class Part(Struct, frozen=True):
    """The messages that share a fate. `indices` are those of the input; what is added has none."""

    fate: Fate
    count: int
    indices: tuple[int, ...]
    tokens_before: int
    tokens_after: int


class Preview(Struct, frozen=True, kw_only=True):
    budget: int
    tokens_before: int
    tokens_after: int
    tool_tokens: int
    parts: tuple[Part, ...]
    has_handoff: bool


def preview(job: Job, strategy: BaseCompactor) -> Preview:
    job = replace(job, summarizer=None, settings=structs.replace(job.settings, model=ModelSettings()))
    after, size, source = shrink(job, strategy.without_model()), job.meter.total, job.lineage.source
    successors = {source(message): message for message in after}
    fates: dict[Fate, list[int]] = defaultdict(list)
    for index, message in enumerate(job.messages):
        successor = successors.get(message)
        fate: Fate = "dropped" if successor is None else "kept" if successor is message else "shortened"
        fates[fate].append(index)
    parts = []
    for fate, indices in fates.items():
        before = [job.messages[index] for index in indices]
        left = size(successors[message] for message in before if message in successors)
        parts.append(Part(fate, len(indices), tuple(indices), size(before), left))
    if added := [message for message in after if source(message) is None]:
        parts.append(Part("added", len(added), (), 0, size(added)))
    return Preview(
        budget=job.budget + job.tool_tokens,
        tokens_before=size(job.messages) + job.tool_tokens,
        tokens_after=size(after) + job.tool_tokens,
        tool_tokens=job.tool_tokens,
        parts=tuple(parts),
        has_handoff=any(map(is_handoff, added)),
    )
