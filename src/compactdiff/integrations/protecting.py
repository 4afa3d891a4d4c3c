"""Protect a running agent: `Compactors` in place of its compaction, or a `Restorer` after it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from compactdiff.audit.alignment import content_key
from compactdiff.audit.crossing import cross_all
from compactdiff.audit.recall import recall_tool
from compactdiff.config.loading import Config, load_settings
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message, original_id
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction
from compactdiff.engine.api import Compacted
from compactdiff.engine.loop.compactor import Compactor, Summarizer
from compactdiff.engine.loop.curation import ResultFilter
from compactdiff.engine.plan import head_size
from compactdiff.engine.session import folded, put_back
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.formats.fields import field_of
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.integrations.watching.reading import read_request
from compactdiff.integrations.watching.recent import Recent
from compactdiff.integrations.watching.sorting import Strands
from compactdiff.integrations.watching.strand import REMINDER_OPENING, Lineage, is_reminder
from compactdiff.integrations.watching.tracker import Tracker
from compactdiff.integrations.watching.watch import empty_report
from compactdiff.store import StoreOrPlace, open_store
from compactdiff.store.recall_tool import RecallTool

ASSUMED_WINDOW = 128_000
_WINDOW_NAMES = ("num_ctx", "max_input_tokens", "context_window", "context_window_size")
_MODEL_NAMES = ("model_name", "model", "model_id")
_WINDOW_HOLDERS = ("profile", "model_info")
_LEAST_BUDGET = 50

_log = logging.getLogger("compactdiff")


class CompactorOptions(TypedDict, total=False):
    """The options of `Compactor` that hold for every conversation, for adapters to pass on."""

    store: StoreOrPlace
    strategy: str | BaseCompactor | None
    config: Config
    keep: Iterable[str]
    trigger_share: float | None
    trigger_tokens: int | None
    reserve: int | None
    enabled: bool
    on_compaction: Callable[[Compacted], object] | None
    curate: bool | None
    filter_result: ResultFilter | None


class Compactors:
    """Holds the Compactors that were used last; one that was let go resumes from the store.

    With no `window` or `summarizer`, each takes those of the model given to `get`. Threads may share it.
    """

    def __init__(
        self, window: int | None = None, summarizer: Any = None, **options: Unpack[CompactorOptions]
    ) -> None:
        self._settings = load_settings(options.get("config")).keeping(options.get("keep", ()))
        self.store = open_store(self._settings, options.get("store"))
        self._options: CompactorOptions = {**options, "keep": (), "store": self.store}
        self._window = window
        self._summarizer = summarizer
        self._compactors: Recent[tuple[str, int], Compactor] = Recent()
        self._unnamed = Strands(None)
        self._has_warned = False
        # A bad option fails here, not in mid-run.
        self._make("check", ASSUMED_WINDOW if window is None else window, is_summarised=False)

    def get(
        self,
        conversation: str,
        model: Any = None,
        asking: Callable[[Any], Summarizer] | None = None,
        window: int | None = None,
    ) -> Compactor:
        """For one request: the next may come with another key or model, and its summary is then by those.

        `asking` makes a summariser of one of the framework's models, and `window` is the one that it knows.
        """
        chosen = model if self._summarizer is None else self._summarizer
        summarizer = chosen if callable(chosen) else asking(chosen) if asking and chosen else None
        size = self._window or window or infer_window(model) or self._assumed_window()
        compactor = self._compactors.get(
            (conversation, size), lambda: self._make(conversation, size, is_summarised=bool(summarizer))
        )
        return compactor.with_options(summarizer=summarizer, model=_model_name(model))

    def name_of(self, history: Any) -> str:
        """Name a conversation that has no key: as the sorter places it.

        Going by the opening alone would let two users who both say "hi" recall each other's messages.
        """
        with self._unnamed.lock:
            return self._unnamed.follow(read_request(history), only_grows=True)[0].name

    def recall(self, conversation: str) -> RecallTool:
        """The `recall` tool, which reaches this conversation's originals and no other's."""
        return recall_tool(self.store, conversation, self._settings)

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default, of the one that was used last."""
        name = conversation or next(reversed(self._compactors.held()), ("", 0))[0]
        return (self.store.report(name) if name else None) or empty_report(name)

    def _make(self, conversation: str, window: int, *, is_summarised: bool) -> Compactor:
        settings = self._settings
        if is_summarised:  # It is the agent's own model as a rule, so its prompts must fit that window too.
            settings = replace(
                settings, model=replace(settings.model, window=min(window, settings.model.window))
            )
        options: CompactorOptions = {**self._options, "config": settings}
        return Compactor(window, conversation=conversation, **options)

    def _assumed_window(self) -> int:
        if not self._has_warned:
            self._has_warned = True
            _log.warning(
                "the model does not tell its window, so %d tokens are assumed; give window=", ASSUMED_WINDOW
            )
        return ASSUMED_WINDOW


def infer_window(model: Any) -> int | None:
    """The window that a framework's model object declares, on itself or in its profile."""
    holders = (model, *(field_of(model, name) for name in _WINDOW_HOLDERS))
    sizes = (field_of(holder, name) for holder in holders for name in _WINDOW_NAMES)
    return next((size for size in sizes if isinstance(size, int) and size > 1), None)


def _model_name(model: Any) -> str | None:
    names = (model, *(field_of(model, name) for name in _MODEL_NAMES))
    return next((name for name in names if isinstance(name, str)), None)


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
