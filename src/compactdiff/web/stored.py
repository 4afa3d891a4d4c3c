"""The conversations in the store, read again only when they are written to."""

from collections.abc import Sequence

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask, Masking
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.report import MessageChange, Report
from compactdiff.monitor.observation import Observation
from compactdiff.store import Store
from compactdiff.store.events import Event, joined_report
from compactdiff.store.store import Conversation
from compactdiff.web.entries import Address, Entry, Shown, bare_entry, rounded_times, with_report
from compactdiff.web.originals import with_originals

_NO_REPORT = "Its originals are stored, but no report of what was lost."


class Stored:
    """One thread refreshes it while others read."""

    def __init__(self, store: Store, masking: Masking) -> None:
        self._store, self._masking, self._mask = store, masking, Mask(masking)
        # With the time of the last write, as a name may be deleted and used again between two looks.
        self._entries: dict[Conversation, Entry] = {}
        self._warnings: list[str] = []

    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def warnings(self) -> list[str]:
        return self._warnings

    def report(self, conversation: str) -> Shown:
        events, batches = self._store.events(conversation), self._store.batches(conversation)
        if not events and not batches:
            raise InputError("the conversation is no longer in the store; choose another")
        mask = Mask(self._masking, [original.message for batch in batches for original in batch.originals])
        times = [event.time for event in events]
        return with_originals(self._joined(conversation, events), times, batches, mask)

    def refresh(self) -> bool:
        """Whether anything changed. While the store is down, what was known stays listed."""
        before = self._entries, self._warnings
        try:
            found = [each for each in self._store.conversations() if each.events or each.originals]
        except CompactdiffError as error:
            self._warnings = [self._mask(str(error))]
        else:
            read = {each: entry for each, entry in self._entries.items() if entry.about or not entry.warnings}
            self._entries = {each: read.get(each) or self._entry(each) for each in found}
            self._warnings = []
        return (self._entries, self._warnings) != before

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
            Observation.of(
                compaction, source=e.source, duration=e.duration, overflow_retries=e.overflow_retries
            )
            for e, compaction in zip(events, report.compactions, strict=True)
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
            return self._masked(joined_report(events))
        return Report(
            session=name, format="", path=None, title=None, model=None, compactions=(), limits=(), warnings=()
        )

    def _masked(self, report: Report) -> Report:
        """Its writer masked secrets at most. `Mask.values` takes previews and state to be masked already."""
        mask = self._mask

        def message(change: MessageChange) -> MessageChange:
            return replace(change, preview=mask(change.preview))

        compactions = [
            replace(
                compaction,
                messages=tuple(map(message, compaction.messages)),
                state=tuple(
                    replace(change, before=mask(change.before or ""), after=mask(change.after or ""))
                    for change in compaction.state
                ),
            )
            for compaction in report.compactions
        ]
        return mask.values(replace(report, compactions=tuple(compactions)))
