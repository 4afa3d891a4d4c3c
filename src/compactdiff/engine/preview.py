"""What a compaction would do, worked out with no model and no store."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal

from msgspec import Struct, structs

from compactdiff.config.settings import ModelSettings
from compactdiff.context.message import Message
from compactdiff.engine.driver import run
from compactdiff.engine.handoff.format import is_handoff
from compactdiff.engine.job import Job
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.formats.snapshots import parse_snapshot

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
    result = run(job, strategy.without_model(), parse_snapshot(job.messages), store=None, conversation="")
    successors = {job.lineage.source(message): message for message in result.messages}
    added: list[Message] = [message for message in result.messages if job.lineage.source(message) is None]
    fates: dict[Fate, list[int]] = defaultdict(list)
    for index, message in enumerate(job.messages):
        successor = successors.get(message)
        fates["dropped" if successor is None else "kept" if successor is message else "shortened"].append(
            index
        )
    parts = []
    for fate, indices in fates.items():
        before = [job.messages[index] for index in indices]
        after = [successors[message] for message in before if message in successors]
        parts.append(
            Part(fate, len(indices), tuple(indices), job.meter.total(before), job.meter.total(after))
        )
    if added:
        parts.append(Part("added", len(added), (), 0, job.meter.total(added)))
    return Preview(
        budget=job.budget + job.tool_tokens,
        tokens_before=result.tokens_before,
        tokens_after=result.tokens_after,
        tool_tokens=job.tool_tokens,
        parts=tuple(parts),
        has_handoff=any(map(is_handoff, added)),
    )
