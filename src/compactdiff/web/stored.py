"""The conversations in the store, read again only when they are written to."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from compactdiff.audit.changes import preview_of
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.message import Message
from compactdiff.context.report import CompactionReport, MessageText, Report
from compactdiff.context.tokens import count_message
from compactdiff.monitor.observation import Observation
from compactdiff.render.html.story import contexts_of
from compactdiff.store import Store
from compactdiff.store.events import Event, joined_report
from compactdiff.store.originals import Batch
from compactdiff.store.store import Conversation
from compactdiff.web.listing import Address, Entry, Shown, bare_entry, rounded_times, with_report

_NO_REPORT = "Its originals are stored, but no report of what was lost."
_LIMIT = "A stored report shows whole only its summaries and the messages that are in the store."
_Look = tuple[str, str, int]
"""All that a report tells of a message: its role, opening and size."""


class Stored:
    """One thread refreshes it while others read."""

    def __init__(self, store: Store, masking: Masking) -> None:
        self._store, self._masking, self._mask = store, masking, Mask(masking)
        # With the time of the last write, as a name may be deleted and used again between two looks.
        self.entries: dict[Conversation, Entry] = {}
        self.warnings: list[str] = []

    def report(self, conversation: str) -> Shown:
        events, batches = self._store.events(conversation), self._store.batches(conversation)
        if not events and not batches:
            raise InputError("the conversation is no longer in the store; choose another")
        mask = Mask(self._masking, [original.message for batch in batches for original in batch.originals])
        times = [event.time for event in events]
        return _with_originals(self._joined(conversation, events), times, batches, mask)

    def refresh(self) -> bool:
        """Whether anything changed. While the store is down, what was known stays listed."""
        before = self.entries, self.warnings
        try:
            found = [each for each in self._store.conversations() if each.events or each.originals]
        except CompactdiffError as error:
            self.warnings = [self._mask(str(error))]
        else:
            read = {each: entry for each, entry in self.entries.items() if entry.about or not entry.warnings}
            self.entries = {each: read.get(each) or self._entry(each) for each in found}
            self.warnings = []
        return (self.entries, self.warnings) != before

    def _entry(self, conversation: Conversation) -> Entry:
        name, time = conversation.id, conversation.time
        entry = replace(bare_entry(Address(None, name), self._mask, time), version=time)
        try:
            if events := self._store.events(name):
                return self._with_events(entry, events)
            was_compacted = any(batch.reason == "compaction" for batch in self._store.batches(name))
        except CompactdiffError as error:
            return replace(entry, warnings=(self._mask(str(error)),))
        return replace(entry, tone="doubt", headline=_NO_REPORT) if was_compacted else entry

    def _with_events(self, entry: Entry, events: Sequence[Event]) -> Entry:
        report = self._joined(entry.address.session, events)
        observations = [
            Observation.of(each, source=e.source, duration=e.duration, overflow_retries=e.overflow_retries)
            for e, each in zip(events, report.compactions, strict=True)
        ]
        entry = replace(
            entry,
            name=report.title or entry.name,
            place=f"in the store, from the {events[-1].source}",
            updated=events[-1].time,
            times=rounded_times(event.time for event in events),
            version=str(events[0].id),
        )
        return with_report(entry, report, observations)

    def _joined(self, name: str, events: Sequence[Event]) -> Report:
        if events:
            report = joined_report(events)
            compactions = tuple(map(self._masked, report.compactions))
            return self._mask.values(replace(report, compactions=compactions))
        return Report(
            session=name, format="", path=None, title=None, model=None, compactions=(), limits=(), warnings=()
        )

    def _masked(self, compaction: CompactionReport) -> CompactionReport:
        """Its writer masked secrets at most. `Mask.values` takes previews and state to be masked already."""
        mask = self._mask
        messages = (replace(each, preview=mask(each.preview)) for each in compaction.messages)
        state = (replace(s, before=mask(s.before or ""), after=mask(s.after or "")) for s in compaction.state)
        return replace(compaction, messages=tuple(messages), state=tuple(state))


# Give a stored report, which has only the opening of each message, the whole text of those in the store.


def whole(message: Message, mask: Mask) -> MessageText:
    text = mask(message.full_text) or preview_of(message, mask)
    return MessageText(
        role=message.role, voice=message.voice, text=text, tokens=count_message(message), line=message.line
    )


def _with_originals(report: Report, times: Sequence[str], batches: Sequence[Batch], mask: Mask) -> Shown:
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
    filled = replace(report, compactions=tuple(compactions), limits=(*report.limits, _LIMIT))
    return Shown(filled, rest, stored)


def _filled(compaction: CompactionReport, left: dict[_Look, list[str]]) -> CompactionReport:
    """Messages that look alike were saved in their order. If the numbers differ, none can be told apart."""
    contexts = contexts_of(compaction)
    before, leaving = list(contexts.before), defaultdict(list)
    for change in compaction.messages:
        if change.index is not None and change.status != "kept":
            leaving[change.role, change.preview, change.tokens_before].append(change.index)
    for look, places in leaving.items():
        texts = left[look][:1] * len(places) if len(set(left[look])) == 1 else left[look]
        for place, text in zip(places, texts, strict=True) if len(texts) == len(places) else ():
            before[place] = replace(before[place], text=text)
    return replace(compaction, contexts=replace(contexts, before=tuple(before)))


def _as_it_later_left(compaction: CompactionReport, following: CompactionReport) -> CompactionReport:
    """What a compaction kept is stored only once a later one drops it."""
    contexts, later = contexts_of(compaction), contexts_of(following).before
    looks = {each.index: (each.role, each.preview, each.tokens_before) for each in following.messages}
    before, after = list(contexts.before), list(contexts.after)
    for change in compaction.messages:
        place = change.after_index
        if place is None or looks.get(place) != (change.role, change.preview, change.tokens_after):
            continue
        if len(later[place].text) > len(after[place].text):
            after[place] = replace(after[place], text=later[place].text)
            if change.index is not None and change.status == "kept":
                before[change.index] = after[place]
    return replace(compaction, contexts=replace(contexts, before=tuple(before), after=tuple(after)))
