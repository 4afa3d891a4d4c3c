"""A report's contexts as one conversation: each message once, in order, with what became of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from compactdiff.context.report import CompactionReport, Contexts, MessageChange, MessageText, Status
from compactdiff.render.html.story import Episode


@dataclass
class Said:
    """`status` is the first thing that befell it, and `by` says which compaction did that."""

    message: MessageText
    status: Status | None = None
    by: str | None = None


def conversation(story: Sequence[Episode], rest: Sequence[MessageText]) -> list[Said | int]:
    """A number stands where that episode happened. `rest` holds messages that are in no context."""
    rows: list[Said | int] = []
    context: list[tuple[MessageText, Said]] = []
    for number, episode in enumerate(story):
        stand_ins: set[str] = set()
        for compaction in episode.compactions:
            contexts = contexts_of(compaction)
            before = _continued(context, contexts.before, rows)
            if compaction is episode.first:
                rows.append(number)
            context = _crossed(compaction, contexts, before, rows, stand_ins)
            following = _continued([], contexts.following, rows)
            context += zip(contexts.following, following, strict=True)
    return rows + [Said(message) for message in rest]


def identity(message: MessageText) -> object:
    """Not its voice, as only the compaction that added a summary may know it for one."""
    return message.role, message.text, message.turn, message.line


def contexts_of(compaction: CompactionReport) -> Contexts:
    """A report without whole messages still has its summary, and the opening of each message."""
    if compaction.contexts:
        return compaction.contexts
    summary = next((m for m in compaction.messages if m.voice == "summary" and m.index is None), None)

    def opening(change: MessageChange, tokens: int) -> MessageText:
        text = (change is summary and compaction.summary) or change.preview
        return MessageText(role=change.role, voice=change.voice, text=text, tokens=tokens)

    after = {m.after_index: m for m in compaction.messages if m.after_index is not None}
    return Contexts(
        before=tuple(opening(m, m.tokens_before) for m in compaction.messages if m.index is not None),
        after=tuple(opening(after[index], after[index].tokens_after) for index in sorted(after)),
    )


def _continued(
    context: Sequence[tuple[MessageText, Said]], messages: Sequence[MessageText], rows: list[Said | int]
) -> list[Said]:
    """The row of each message. Those that the context did not hold yet are added to `rows`."""
    held = defaultdict(list)
    for message, said in reversed(context):
        held[identity(message)].append(said)
    found = []
    for message in messages:
        if not (same := held[identity(message)]):
            same.append(Said(message))
            rows.append(same[0])
        found.append(same.pop())
    return found


def _crossed(
    compaction: CompactionReport,
    contexts: Contexts,
    before: Sequence[Said],
    rows: list[Said | int],
    stand_ins: set[str],
) -> list[tuple[MessageText, Said]]:
    """The context afterwards. New text is added to `rows`, but the same placeholder only once."""
    by = f"compaction {compaction.index}" if compaction.index else "a prune"
    after = []
    for change in compaction.messages:
        old = None if change.index is None else before[change.index]
        if old and change.status != "kept" and old.status in (None, "added"):
            old.status, old.by = change.status, by
        if change.after_index is None:
            continue
        message = contexts.after[change.after_index]
        new = Said(message, "added", by)
        if not old or (message.text not in old.message.text and message.text not in stand_ins):
            rows.append(new)
            stand_ins.add(message.text)
        after.append((message, old or new))
    return after
