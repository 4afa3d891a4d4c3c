"""Give a stored report, which has only the opening of each message, the whole text of those in the store."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from compactdiff.audit.changes import preview_of
from compactdiff.audit.privacy import Mask
from compactdiff.context.message import Message
from compactdiff.context.report import CompactionReport, MessageChange, MessageText, Report
from compactdiff.context.tokens import count_message
from compactdiff.render.html.story import contexts_of
from compactdiff.store.originals import Batch
from compactdiff.web.entries import Shown

_LIMIT = "A stored report shows whole only its summaries and the messages that are in the store."
_Look = tuple[str, str, int]
"""All that a report tells of a message: its role, opening and size."""


def whole(message: Message, mask: Mask) -> MessageText:
    text = mask(message.full_text) or preview_of(message, mask)
    return MessageText(
        role=message.role, voice=message.voice, text=text, tokens=count_message(message), line=message.line
    )


def with_originals(report: Report, times: Sequence[str], batches: Sequence[Batch], mask: Mask) -> Shown:
    """`times` says when each compaction was recorded, which is just after its originals were saved."""
    read = cache(lambda message: whole(message, mask))
    waiting, compactions = deque(batches), []
    for compaction, time in zip(report.compactions, times, strict=True):
        left: defaultdict[_Look, list[str]] = defaultdict(list)
        while waiting and waiting[0].time <= time:
            for message in (original.message for original in waiting.popleft().originals):
                left[message.role, preview_of(message, mask), read(message).tokens].append(read(message).text)
        compactions.append(_filled(compaction, left))
    for number in reversed(range(len(compactions) - 1)):
        compactions[number] = _as_it_later_left(compactions[number], compactions[number + 1])
    placed = {message.text for compaction in compactions for message in contexts_of(compaction).before}
    stored = {original.id: read(original.message) for batch in batches for original in batch.originals}
    rest = [message for message in stored.values() if message.text not in placed]
    return Shown(
        replace(report, compactions=tuple(compactions), limits=(*report.limits, _LIMIT)), rest, stored
    )


def _look(change: MessageChange, tokens: int) -> _Look:
    return change.role, change.preview, tokens


def _filled(compaction: CompactionReport, left: dict[_Look, list[str]]) -> CompactionReport:
    """Messages that look alike were saved in their order. If the numbers differ, none can be told apart."""
    contexts = contexts_of(compaction)
    before, leaving = list(contexts.before), defaultdict(list)
    for change in compaction.messages:
        if change.index is not None and change.status != "kept":
            leaving[_look(change, change.tokens_before)].append(change.index)
    for look, places in leaving.items():
        texts = left[look][:1] * len(places) if len(set(left[look])) == 1 else left[look]
        for place, text in zip(places, texts, strict=True) if len(texts) == len(places) else ():
            before[place] = replace(before[place], text=text)
    return replace(compaction, contexts=replace(contexts, before=tuple(before)))


def _as_it_later_left(compaction: CompactionReport, following: CompactionReport) -> CompactionReport:
    """What a compaction kept is stored only once a later one drops it."""
    contexts, later = contexts_of(compaction), contexts_of(following).before
    looks = {change.index: _look(change, change.tokens_before) for change in following.messages}
    before, after = list(contexts.before), list(contexts.after)
    for change in compaction.messages:
        place = change.after_index
        if place is None or looks.get(place) != _look(change, change.tokens_after):
            continue
        if len(later[place].text) > len(after[place].text):
            after[place] = replace(after[place], text=later[place].text)
            if change.index is not None and change.status == "kept":
                before[change.index] = after[place]
    return replace(compaction, contexts=replace(contexts, before=tuple(before), after=tuple(after)))
