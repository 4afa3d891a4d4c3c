"""`POST /compactdiff/v1/compact`, `diff` and `recall`, for those who want a plain call."""

import time
from typing import Any, TypeVar

import msgspec

from compactdiff.audit.report import diff
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.engine.api import compact
from compactdiff.engine.recording import record_compaction
from compactdiff.monitor.faults import Faults
from compactdiff.proxy.wire import CONVERSATION_HEADER, Incoming
from compactdiff.store import Store
from compactdiff.store.recall_tool import RecallTool

_Context = list[Any] | dict[str, Any] | str
_Call = TypeVar("_Call")

_faults = Faults()


class _Compact(msgspec.Struct, forbid_unknown_fields=True):
    messages: _Context
    budget: int
    conversation: str | None = None
    strategy: str | None = None
    focus: str | None = None
    keep: list[str] = []


class _Diff(msgspec.Struct, forbid_unknown_fields=True):
    before: _Context
    after: _Context
    keep: list[str] = []


class _Recall(msgspec.Struct, forbid_unknown_fields=True):
    conversation: str | None = None
    query: str = ""
    id: str = ""
    offset: int = 0


def _compact(incoming: Incoming, settings: Settings, store: Store) -> object:
    call, started = _read(incoming, _Compact), time.perf_counter()
    if ":" in (call.strategy or ""):
        raise InputError("a call cannot load a strategy's code; give a name, such as trim")
    key = call.conversation or incoming.key
    result = compact(
        call.messages,
        call.budget,
        store=store if key else None,
        conversation=key and incoming.name(key),
        strategy=call.strategy,
        focus=call.focus,
        keep=call.keep,
        config=settings,
    )
    if key and result.changed:
        about: dict[str, Any] = {"source": "engine", "duration": time.perf_counter() - started}
        with _faults.contained("recording a compaction"):
            record_compaction(store, result.report, result.notice, conversation=result.conversation, **about)
    fields = ("messages", "changed", "tokens_before", "tokens_after", "notice", "warnings")
    return {name: getattr(result, name) for name in fields}


def _diff(incoming: Incoming, settings: Settings, store: Store) -> object:
    call = _read(incoming, _Diff)
    return diff(call.before, call.after, keep=call.keep, config=settings)


def _recall(incoming: Incoming, settings: Settings, store: Store) -> object:
    call = _read(incoming, _Recall)
    if not (key := call.conversation or incoming.key):
        raise InputError(f'recall needs a conversation; give "conversation" or {CONVERSATION_HEADER}')
    if not (call.query + call.id).strip():
        raise InputError('there is nothing to look for; give "query" or "id"')
    recall = RecallTool(store, incoming.name(key))
    return {"text": recall(query=call.query, id=call.id, offset=call.offset)}


def _read(incoming: Incoming, kind: type[_Call]) -> _Call:
    fields = ", ".join(field.name for field in msgspec.structs.fields(kind))  # type: ignore[arg-type]
    try:
        return msgspec.convert(incoming.json, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        cause = "it is not JSON" if incoming.json is None else error
        raise InputError(f"the body cannot be used ({cause}); send an object with {fields}") from None


CALLS = {"compact": _compact, "diff": _diff, "recall": _recall}
"""Each gives a value to send as JSON, or raises an error for the caller to read."""
