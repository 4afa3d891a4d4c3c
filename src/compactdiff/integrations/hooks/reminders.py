"""Read the session that a hook was called for, and ask the engine what to say to its agent."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from compactdiff.config.loading import load_settings
from compactdiff.config.settings import ModelSettings, Settings
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, Session
from compactdiff.context.tokens import count_text
from compactdiff.engine.session import PutBack, put_back, session_handoff, steering, until, whole_past, within
from compactdiff.facts.reading import originals
from compactdiff.formats.agents.resumption import is_reminder
from compactdiff.formats.logs import log_formats, read_log
from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.agents import AGENTS
from compactdiff.integrations.hooks.state import NOTHING, Added, Call

_BYTES_A_TOKEN = 4


def numbered(session: Session) -> list[Compaction]:
    return [compaction for compaction in session.compactions if compaction.kind != "prune"]


def record_after(
    session: Session, compaction: Compaction, settings: Settings, *, is_unreadable: bool = False
) -> PutBack:
    """What a hook adds to a compaction in the log, whether or not it has done so already."""
    added = _reminders_of(compaction)
    after = [m for m in compaction.after if m not in added and not (is_unreadable and m.voice == "summary")]
    return _record(session, until(session, compaction), after, settings)


class Conversation:
    """Broken settings still leave the session's own record, and a missing log the pinned rules."""

    def __init__(self, call: Call) -> None:
        self._call, self._agent = call, AGENTS[call.agent]
        self._settings = Settings()
        self._session = Session(id="", format=call.agent)
        with suppress(OSError, ValueError):
            os.chdir(call.field("cwd"))
        try:
            # A model would be slow, and nobody asked for one to be called here.
            self._settings = replace(load_settings(), judge="cached", model=ModelSettings())
        except CompactdiffError as error:
            state.note_failure(call.agent, error)
        try:
            self._session = _read_session(call)
        except CompactdiffError as error:
            state.note_failure(call.agent, error)
        self._last = next(reversed(numbered(self._session)), None)
        self.is_compacted = self._last is not None

    def awaits_reminder(self) -> bool:
        """Whether the log ends with a compaction that neither a hook nor the model has answered."""
        if self._last is None or _reminders_of(self._last):
            return False
        return not any((m.role, m.voice) == ("assistant", "own") for m in self._last.following)

    def is_first_to_ask(self) -> bool:
        """A hook can be installed both for the user and in the project."""
        place = f"{len(self._session.compactions)} {len(self._session.messages)}"
        return not self._session.messages or state.create(self._call.state_name(place), "")

    def steering(self) -> str:
        """What to tell the summariser."""
        session, most = self._session, self._agent.most_steering
        return steering(
            originals(session), session.messages, self._settings, most=most, measure=_bytes, cwd=session.cwd
        )

    def reminder(self) -> Added:
        """For the last compaction in the log, unless it has one."""
        if self._last is None:
            return self.amendment()
        self.store_report()
        if _reminders_of(self._last):
            return NOTHING
        return _added(record_after(self._session, self._last, self._settings).text)

    def amendment(self) -> Added:
        """For a compaction that is not yet in the log. The event may tell its summary, and where it cuts."""
        reloaded = [message for message in self._session.messages if message.voice == "reloaded"]
        summary = Message("user", self._call.field("summary"), voice="summary")
        after = [*reloaded, summary, *self._tail()]
        return _added(_record(self._session, originals(self._session), after, self._settings).text)

    def handoff(self) -> Added:
        """To take the place of the agent's summary. Without a log there is none."""
        messages, tail = originals(self._session), set(self._tail())
        if not messages:
            return NOTHING
        kept, focus = sum(message in tail for message in messages), self._call.field("focus") or None

        def write(budget: int) -> PutBack:
            past = whole_past(messages, budget, self._settings, kept=kept, focus=focus, cwd=self._session.cwd)
            label = "查看任何原文：" if past.job.is_chinese else "To read any original, use "
            opening, newline, rest = session_handoff(past).partition("\n")
            return PutBack(f"{opening} {label}{_recall(self._session)}{newline}{rest}")

        budget, most = self._settings.hook.handoff_budget, self._agent.most_handoff
        text = within(write, min(budget, most // _BYTES_A_TOKEN) if most else budget, most, _bytes).text
        return text, f"compactdiff wrote this summary, in {count_text(text):,} tokens."

    def store_report(self) -> None:
        """Of the last compaction, once the reply is out."""
        topic = self._last and f"report {len(numbered(self._session))} {self._last.time}"
        if topic and state.create(self._call.state_name(topic), ""):
            self._call.afterwards = partial(_store_report, self._session, self._settings)

    def _tail(self) -> Sequence[Message]:
        """What follows `last_dropped`, a message in the agent's own shape. In doubt, too little."""
        signs, context = set(_strings(self._call.payload.get("last_dropped"))), self._session.messages
        cuts = (at for at, m in enumerate(context, 1) if (m.call_id or m.text.strip() or None) in signs)
        return context[max(cuts, default=len(context)) :]


def _record(
    session: Session, messages: Sequence[Message], after: Sequence[Message], settings: Settings
) -> PutBack:
    most = AGENTS[session.format].most_added if session.format in AGENTS else None
    return put_back(
        messages, after, settings, recall=_recall(session), most=most, measure=_bytes, session=session
    )


def _bytes(text: str) -> int:
    return len(text.encode())


def _added(text: str) -> Added:
    notice = f"compactdiff put back {count_text(text):,} tokens of what came before the compaction."
    return (text, notice) if text else NOTHING


def _reminders_of(compaction: Compaction) -> set[Message]:
    """The kept tail can hold the reminder of an earlier compaction."""
    return set(filter(is_reminder, compaction.after)).difference(compaction.before)


def _recall(session: Session) -> str:
    """A command that works in the agent's shell. An id finds only a log in its usual place."""
    if not session.path:
        return ""
    program = ["compactdiff"] if shutil.which("compactdiff") else [sys.executable, "-m", "compactdiff"]
    log = Path(session.path).absolute()
    where = [] if log in _places(session.format) else [str(log)]
    return f"`{shlex.join([*program, 'recall', 'WORDS', *where, '--session', session.id])}`"


def _places(agent: str) -> list[Path]:
    return [place for each in log_formats() if each.name == agent for place in each.places(None)]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _read_session(call: Call) -> Session:
    if log := call.field("transcript_path"):
        return read_log(Path(log).expanduser())
    session_id = call.field("session_id")
    # Some agents name no log, or keep all sessions in a database. Files of other sessions are not read.
    for place in _places(call.agent) if session_id else ():
        if session_id in place.name or ".jsonl" not in place.name:
            with suppress(InputError):
                return read_log(place, session_id)
    raise InputError(f"found no log of the session {session_id!r}; check that the agent keeps one")


def _store_report(session: Session, settings: Settings) -> None:
    from compactdiff.audit.report import audit_session
    from compactdiff.store import open_store
    from compactdiff.store.events import Record

    start = time.monotonic()
    report = audit_session(session, settings)
    last = [compaction for compaction in report.compactions if compaction.index][-1:]
    with open_store(settings) as store:
        event = replace(report, compactions=tuple(last))
        store.record(session.id, event, source="hook", duration=time.monotonic() - start)
    if settings.monitor.webhook:
        from compactdiff.monitor.api import alert_from_hook

        alert_from_hook(Record(source="hook", report=event), settings.monitor)
