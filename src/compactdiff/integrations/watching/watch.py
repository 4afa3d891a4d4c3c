"""Be told of each request, and make each compaction known."""

import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypedDict

from msgspec.structs import replace

from compactdiff.config.loading import Config, load_settings
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction
from compactdiff.engine.cutting import recall_ids
from compactdiff.engine.handoff.format import is_handoff
from compactdiff.engine.recording import record_compaction
from compactdiff.formats.fields import prompt_tokens
from compactdiff.formats.requests.sorter import SideCall
from compactdiff.integrations.watching.notice import headline, render_notice
from compactdiff.integrations.watching.reading import read_request, reply_messages
from compactdiff.integrations.watching.recent import Recent
from compactdiff.integrations.watching.strand import Strand, is_reminder
from compactdiff.integrations.watching.tracker import FORMAT, OvertakenError, Tracker
from compactdiff.monitor.faults import Faults
from compactdiff.render.terminal import Screen
from compactdiff.store import StoreOrPlace, open_store
from compactdiff.store.encoding import encode

_REPORTS_HELD = 50


class WatchOptions(TypedDict, total=False):
    """The options of `Watch`, for adapters to pass on as `**options: Unpack[WatchOptions]`."""

    keep: Iterable[str]
    notice: bool
    on_compaction: Callable[[Report], object] | None
    raise_on_loss: bool
    store: StoreOrPlace
    config: Config


class LossError(CompactdiffError):
    """A compaction lost a protected text. `report` is that compaction's."""

    def __init__(self, text: str, report: Report | None = None) -> None:
        super().__init__(text)
        self.report = report


class Call:
    """A call to a model that is under way. `report` is that of the compaction just before it, if any."""

    def __init__(
        self, faults: Faults, owner: Strand | SideCall | None = None, report: Report | None = None
    ) -> None:
        self.report = report
        self._faults = faults
        self._owner = owner
        self._request = owner and owner.request

    def replied(self, reply: Any = None, usage: Any = None) -> None:
        """Tell of the answer: text, a message, a list of them or a whole response, whose usage is read too.

        It is optional, and never raises. Without it, a reply is known only from the next request.
        """
        owner = self._owner
        with self._faults.contained("watching"):
            if owner and owner.request is self._request:
                owner.reply = () if reply is None else reply_messages(reply)
                if isinstance(owner, Strand):
                    owner.prompt_tokens = prompt_tokens(usage) or prompt_tokens(reply)


class Watch:
    """Finds the compactions in the requests that it is told of. Threads may share it.

    Each compaction gives a record on the "compactdiff" logger, and an event and the originals in the store.

    Args:
        keep: Texts that must survive.
        notice: Show on standard error what each compaction dropped and newly lost.
        on_compaction: Called with the Report of each compaction.
        raise_on_loss: Raise `LossError` when a text in `keep` is lost. Nothing else is ever raised.
        store: A Store, a path or a postgresql:// URL. By default the one that the settings name.
        config: A settings file, or its contents as a dict.
    """

    _source = "watcher"

    def __init__(
        self,
        *,
        keep: Iterable[str] = (),
        notice: bool = False,
        on_compaction: Callable[[Report], object] | None = None,
        raise_on_loss: bool = False,
        store: StoreOrPlace = None,
        config: Config = None,
    ) -> None:
        settings = load_settings(config).keeping(keep)
        self.store = open_store(settings, store)
        self._tracker = Tracker(settings, self.store, "watcher", "secrets")
        self.faults = self._tracker.faults
        """An adapter does its own reading inside `with watch.faults.contained("watching")`."""
        self._shows_notice = notice
        self._on_compaction = on_compaction
        self._raises = raise_on_loss
        self._reports: Recent[str, deque[Report]] = Recent()

    def sent(
        self,
        request: Any,
        conversation: str | None = None,
        *,
        history: Any = None,
        system: Any = None,
        model: str | None = None,
    ) -> Call:
        """Tell of a request just before it goes to the model.

        Args:
            request: What is really sent: a list of messages or a request body, in any supported format.
            conversation: Its key; give a subagent one of its own, such as "thread/researcher". With none,
                requests are sorted into conversations by what they hold.
            history: What the framework holds and made the request from, if that can be seen. It shows a
                compaction on the very first call, and messages that were dropped before they were ever
                sent. If the framework will change it in place, copy it first with `read_request`.
            system: The system prompt, if it is sent apart from `request`.
            model: The model's name, for the report.
        """
        call = Call(self.faults)
        with self.faults.contained("watching"), suppress(OvertakenError):
            with self._tracker.strands(conversation) as strands:
                reading, stored = strands.read(request, history, system)
                if side_call := strands.side_call(reading, stored):
                    return Call(self.faults, side_call)
                strand, compaction = strands.add(reading, stored)
                report = self._audit(strand, compaction, model) if compaction else None
                states = self._tracker.states(strand) if report and conversation else {}
                made = Call(self.faults, strand, report)
            call = made
            if compaction and report:
                self._record(strand.name, report, compaction, states)
        if call.report:
            self._tell(call.report)
        return call

    def summarising(self, request: Any, conversation: str | None = None) -> Call:
        """Tell of a call to the summariser, so that the next compaction's losses get their cause.

        Give an empty list where it is known that a summary was made without one. With no `conversation`,
        the call counts only if it is given its reply.
        """
        with self.faults.contained("watching"), self._tracker.strands(conversation) as strands:
            return Call(self.faults, strands.summarising(read_request(request)))
        return Call(self.faults)

    @property
    def conversations(self) -> list[str]:
        """Those that were seen to compact, the latest last."""
        return list(self._reports.held())

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default, of the one that compacted last."""
        held = self._reports.held()
        name = conversation or next(reversed(held), "")
        reports = list(held.get(name, ()))
        compactions = tuple(report.compactions[0] for report in reports)
        is_whole = 0 < len(reports) < _REPORTS_HELD and compactions[0].index in (None, 1)
        if name and not is_whole:
            with self.faults.contained("reading the store"):
                if stored := self.store.report(name):
                    return stored
        return replace(reports[-1] if reports else empty_report(name), compactions=compactions)

    def _audit(self, strand: Strand, compaction: Compaction, model: str | None) -> Report:
        report = self._tracker.audit(strand, compaction, model)
        self._reports.get(strand.name, lambda: deque(maxlen=_REPORTS_HELD)).append(report)
        return report

    def _record(self, name: str, report: Report, compaction: Compaction, states: dict[str, Any]) -> None:
        changes = report.compactions[0].messages
        changed = [change for change in changes if change.status != "kept"]
        made = [compaction.after[c.after_index] for c in changed if c.after_index is not None]
        if any(is_handoff(message) or recall_ids(message.text) for message in made):
            self._tracker.save(name, states)
            return  # The engine's own work, which it has recorded.
        left = [compaction.before[change.index] for change in changed if change.index is not None]
        left = [message for message in left if not is_reminder(message)]
        items = [getattr(message.raw, "item", None) if message.attachments else None for message in left]
        try:
            encode(items)
        except InputError as error:  # The words and the event are stored all the same.
            self.faults.tell("storing attachments", error)
            items = [None] * len(left)
        record_compaction(
            self.store,
            report,
            headline(report),
            conversation=name,
            source=self._source,
            originals=(left, items),
            states=states,
        )

    def _tell(self, report: Report) -> None:
        if self._shows_notice:
            with self.faults.contained("the notice"):
                print(render_notice(report, Screen.of(sys.stderr)), file=sys.stderr)
        if self._on_compaction:
            with self.faults.contained("on_compaction"):
                self._on_compaction(report)
        lost = [fact for fact in report.compactions[0].facts if fact.kind == "protected" and fact.newly_lost]
        if self._raises and lost:
            texts = ", ".join(f"“{fact.text}”" for fact in lost)
            raise LossError(f"a compaction lost {texts}; protect the agent, or let it keep more", report)


def empty_report(name: str) -> Report:
    return Report(
        session=name, format=FORMAT, path=None, title=None, model=None, compactions=(), limits=(), warnings=()
    )
