"""Leave a framework's own compaction in place, and put back what it lost."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, TypedDict

from msgspec.structs import replace

from compactdiff.audit.alignment import content_key
from compactdiff.audit.crossing import cross_all
from compactdiff.config.loading import Config, load_settings
from compactdiff.context.errors import InputError
from compactdiff.context.ids import original_id
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction
from compactdiff.engine.cutting.plan import head_size
from compactdiff.engine.session import folded, put_back
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.integrations.watching.strand import REMINDER_OPENING, Lineage, is_reminder
from compactdiff.integrations.watching.tracker import Tracker
from compactdiff.store import StoreOrPlace, open_store

_LEAST_BUDGET = 50


class RestorerOptions(TypedDict, total=False):
    """The options of `Restorer`, for adapters to pass on."""

    budget: int
    keep: Iterable[str]
    store: StoreOrPlace
    config: Config


class Restorer:
    """Adds one message: the record of the whole conversation, less what the context still says.

    The message takes at most `budget` tokens, and stays the same, byte for byte, until the next compaction.
    Threads may share it. It records no events: watch the agent as well to have those.
    """

    def __init__(
        self,
        *,
        budget: int = 500,
        keep: Iterable[str] = (),
        store: StoreOrPlace = None,
        config: Config = None,
    ) -> None:
        if budget < _LEAST_BUDGET:
            raise InputError(f"a budget of {budget} tokens holds no reminder; give {_LEAST_BUDGET} or more")
        settings = load_settings(config).keeping(keep)
        self._settings = replace(settings, hook=replace(settings.hook, budget=budget))
        self._tracker = Tracker(settings, open_store(settings, store), "restorer", "none")
        self.faults = self._tracker.faults

    def restore(self, view: Any, conversation: str | None = None, *, history: Any = None) -> Any:
        """What to send in place of `view`, in its format. It never raises, and never changes `view`.

        Call it before every request, so that it has seen what later goes missing. The arguments are those
        of `Watch.sent`.
        """
        with self.faults.contained("putting back what was lost"):
            reminder = self.reminder(view, conversation, history=history)
            return with_reminder(view, reminder) if reminder else view
        return view

    def reminder(self, view: Any, conversation: str | None = None, *, history: Any = None) -> str:
        """Only the text, for an adapter that writes its framework's messages itself. This may raise."""
        with self._tracker.strands(conversation) as strands:
            strand, compaction = strands.add(*strands.read(view, history))
            lineage = strand.lineage
            if lineage.missing:
                lineage.originals = [Message("user", missing.text) for missing in lineage.missing]
                lineage.reminder, lineage.missing = self._record(lineage.originals, ()), []
            if compaction:
                self._follow(lineage, compaction)
                if conversation:
                    self._tracker.save(strand.name, self._tracker.states(strand))
            return lineage.reminder

    def _follow(self, lineage: Lineage, compaction: Compaction) -> None:
        before, after = _without_reminder(compaction.before), _without_reminder(compaction.after)
        [crossing] = cross_all([replace(compaction, before=before, after=after)])
        known, originals = Counter(lineage.context), list(lineage.originals)
        for message in before[head_size(before) :]:
            known[digest := _digest(message)] -= 1
            if known[digest] < 0:
                originals.append(replace(message, raw=None))
        originals += (replace(message, raw=None) for message in crossing.following)
        context = (*crossing.sent, *crossing.following)
        if crossing.index:  # Clearing tool results loses none of the record.
            lineage.reminder = self._record(originals, context)
        lineage.originals = folded(originals, context, self._settings)
        lineage.context = list(map(_digest, after))
        lineage.summaries = [
            original_id(message)
            for index, message in enumerate(after)
            if index in crossing.summary_indices or message.voice == "summary"
        ]

    def _record(self, originals: Sequence[Message], context: Sequence[Message]) -> str:
        return put_back(originals, context, self._settings, mark=REMINDER_OPENING).text


def _digest(message: Message) -> str:
    return blake2b(ascii(content_key(message)).encode(), digest_size=8).hexdigest()


def _without_reminder(messages: Sequence[Message]) -> tuple[Message, ...]:
    """A framework may store the reminder. What only that holds is still missing."""
    return tuple(message for message in messages if not is_reminder(message))


def with_reminder(view: Any, text: str) -> Any:
    snapshot = parse_snapshot(view)
    messages = list(_without_reminder(snapshot.messages))
    messages.insert(_place(messages), Message("user", text, voice="injected"))
    return snapshot.write(messages)


def _place(messages: Sequence[Message]) -> int:
    """Ahead of the conversation, so that newer words prevail; but a server ignores all before its summary."""
    summaries = (i + 1 for i, m in enumerate(messages[:-1]) if m.voice == "summary" and not m.calls)
    start = next((i for i, message in enumerate(messages) if message.role != "system"), len(messages))
    return max(summaries, default=start)
